//! The folder that a checkpoint is read from, and the one that it is written to.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::config;
use crate::error::{Context, Result, ensure};
use crate::job::Skipped;

pub(super) const SINGLE: &str = "model.safetensors";
pub(super) const INDEX: &str = "model.safetensors.index.json";

/// The endings of files that hold the float weights, in this form or another.
const WEIGHTS: [&str; 15] = [
    ".safetensors",
    ".index.json",
    ".bin",
    ".pt",
    ".pth",
    ".ckpt",
    ".h5",
    ".msgpack",
    ".ot",
    ".onnx",
    ".onnx_data",
    ".gguf",
    ".tflite",
    ".npy",
    ".npz",
];

/// The folder that holds `input`, and the path of the weights that `transformers` would load.
pub(super) fn locate(input: &Path) -> (&Path, PathBuf) {
    if !input.is_dir() {
        return (parent(input), input.into());
    }
    let usual = [SINGLE, INDEX].into_iter().map(|name| input.join(name)).find(|path| path.exists());
    (input, usual.unwrap_or_else(|| input.into()))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A hidden folder that gets its name only when it is complete, and is otherwise removed.
pub(super) struct Staged {
    hidden: TempDir,
    path: PathBuf,
}

impl Staged {
    pub(super) fn new(path: &Path) -> Result<Self> {
        let place = || format!("cannot write {}", path.display());
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let is_free =
            !path.exists() || fs::read_dir(&path).is_ok_and(|mut old| old.next().is_none());
        ensure!(is_free, "{}: it exists, and is not an empty folder: choose another name", place());
        let hidden = tempfile::Builder::new().prefix(".qcalib-").tempdir_in(parent(&path));
        Ok(Self { hidden: hidden.at(place)?, path })
    }

    /// Where to write a file, and where it will be.
    pub(super) fn file(&self, name: impl AsRef<Path>) -> (PathBuf, PathBuf) {
        (self.hidden.path().join(&name), self.path.join(name))
    }

    pub(super) fn write(&self, name: &str, text: &str) -> Result<()> {
        let (now, later) = self.file(name);
        fs::write(now, text).at(|| format!("cannot write {}", later.display()))
    }

    /// Copies the tokenizer and whatever else lies beside the weights, and returns what it did not.
    pub(super) fn copy_companions(&self, folder: &Path, read: &[&Path]) -> Result<Skipped> {
        let mut left = Skipped::new();
        for entry in fs::read_dir(folder).at(|| folder.display())? {
            let name = entry.at(|| folder.display())?.file_name();
            let (path, text) = (folder.join(&name), name.to_string_lossy());
            let was_read = read.iter().any(|file| file.file_name() == Some(&name));
            if was_read || text == config::FILE || text.starts_with('.') {
                continue;
            } else if WEIGHTS.iter().any(|ending| text.to_lowercase().ends_with(ending)) {
                left.insert(text.into(), "holds other weights".into());
            } else if !path.is_file() {
                left.insert(text.into(), "is not a file".into());
            } else {
                // Not `fs::copy`: the files of a download cache may be read-only.
                let copy =
                    || io::copy(&mut File::open(&path)?, &mut File::create(self.file(&name).0)?);
                copy().at(|| format!("cannot copy {}", path.display()))?;
            }
        }
        Ok(left)
    }

    pub(super) fn commit(mut self) -> Result<()> {
        // Not every system renames a folder onto an empty one.
        let _ = fs::remove_dir(&self.path);
        fs::rename(&self.hidden, &self.path)
            .at(|| format!("cannot write {}", self.path.display()))?;
        self.hidden.disable_cleanup(true);
        Ok(())
    }
}
