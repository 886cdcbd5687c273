//! Runs a command, and keeps of its output what a script may rely on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const ABOUT_ITSELF: [&str; 6] = ["completions", "help", "--help", "-h", "--version", "-V"];

pub(crate) fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(name)
}

/// A binary, and a folder of inputs to run it in.
pub(crate) struct Replay {
    binary: PathBuf,
    folder: TempDir,
}

impl Replay {
    pub(crate) fn new(binary: &Path) -> Self {
        let folder = TempDir::new().unwrap();
        copy_folder(&stored("inputs"), folder.path());
        for name in ["resnet18.safetensors", "minilm.safetensors"] {
            fs::copy(stored("../../../../samples").join(name), folder.path().join(name)).unwrap();
        }
        Self { binary: binary.into(), folder }
    }

    /// `line` is split at spaces.
    pub(crate) fn run(&self, line: &str) -> Value {
        let words: Vec<&str> = line.split(' ').collect();
        let mut command = Command::new(&self.binary);
        let output = command.current_dir(self.folder.path()).args(&words).output().unwrap();
        let mut result = json!({"command": line, "status": output.status.code()});
        if !output.status.success() {
            eprintln!("`{line}`: {}", String::from_utf8_lossy(&output.stderr));
        }
        // Help, the version and completion scripts change with each release.
        let is_job = !words.iter().any(|word| ABOUT_ITSELF.contains(word));
        result["stdout"] =
            if is_job { text(&output.stdout) } else { json!({"empty": output.stdout.is_empty()}) };
        for pair in words.windows(2) {
            let field = match pair[0] {
                "-o" | "--output" => "file",
                "--report" => "report",
                _ => continue,
            };
            if let Ok(bytes) = fs::read(self.folder.path().join(pair[1])) {
                result[field] = match pair[1].rsplit('.').next() {
                    Some("safetensors") => tensors(&bytes),
                    // Later commands read these.
                    Some("qcal") => json!({}),
                    Some("html") => {
                        json!({"plots": String::from_utf8_lossy(&bytes).contains("<svg")})
                    }
                    _ => text(&bytes),
                };
            }
        }
        result
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_folder(&from, &to);
        } else {
            fs::copy(from, to).unwrap();
        }
    }
}

/// JSON and TensorRT's caches whole. A table is for people, so of that only the order of its rows.
fn text(bytes: &[u8]) -> Value {
    let text = str::from_utf8(bytes).unwrap();
    serde_json::from_str(text).unwrap_or_else(|_| {
        if text.starts_with("TRT-") {
            return text.into();
        }
        let rows = text.lines().map_while(|line| line.split_whitespace().next());
        json!({"rows": Vec::from_iter(rows)})
    })
}

/// A safetensors file's metadata, and each tensor's type, shape and FNV-1a hash.
pub(crate) fn tensors(file: &[u8]) -> Value {
    let (length, rest) = file.split_first_chunk().unwrap();
    let (header, data) = rest.split_at(u64::from_le_bytes(*length) as usize);
    let mut header: serde_json::Map<String, Value> = serde_json::from_slice(header).unwrap();
    let metadata = header.remove("__metadata__");
    for tensor in header.values_mut() {
        let [start, end] = [0, 1].map(|i| tensor["data_offsets"][i].as_u64().unwrap() as usize);
        let step = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let hash = data[start..end].iter().fold(0x811c_9dc5, step);
        *tensor = json!({"dtype": tensor["dtype"], "shape": tensor["shape"], "hash": hash});
    }
    json!({"metadata": metadata, "tensors": header})
}
