//! What a model's folder holds besides its weights: a tokenizer, a pooling module, a licence.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::job::Skipped;

/// The endings of files in which a PyTorch module is saved.
const MODULES: [&str; 3] = [".safetensors", ".index.json", "pytorch_model.bin"];
/// Those of other forms of weights.
const EXPORTS: [&str; 13] = [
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

/// The paths start at the model's folder.
#[derive(Default)]
pub(crate) struct Companions {
    /// Each before those within it.
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) files: Vec<PathBuf>,
    /// What is not to be copied.
    pub(crate) left: Skipped,
}

struct Search<'a> {
    root: &'a Path,
    /// The files that the job writes anew.
    read: &'a [&'a Path],
    /// Resolved paths that are not entered: the output, and the folders that the search is in.
    barred: Vec<PathBuf>,
}

impl Companions {
    pub(crate) fn find(root: &Path, read: &[&Path], output: &Path) -> Result<Self> {
        let barred = [root, output].iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut companions = Self::default();
        companions.add(&mut Search { root, read, barred }, Path::new(""))?;
        Ok(companions)
    }

    fn add(&mut self, search: &mut Search, folder: &Path) -> Result<()> {
        let is_top = folder.as_os_str().is_empty();
        for name in names(&search.root.join(folder))? {
            let relative = folder.join(&name);
            let path = search.root.join(&relative);
            let was_read = search
                .read
                .iter()
                .any(|file| file.file_name() == path.file_name() && (is_top || *file == path));
            let reason = match () {
                _ if was_read => continue,
                _ if path.is_dir() && !is_export(&path)? => {
                    self.enter(search, relative)?;
                    continue;
                }
                _ if path.is_dir() || holds_export(&name) => "holds other weights",
                _ if is_top && ends_with(&name, &MODULES) => "holds other weights",
                _ if !path.is_file() => "is not a file",
                _ => {
                    self.files.push(relative);
                    continue;
                }
            };
            self.left.insert(relative.display().to_string(), reason.into());
        }
        Ok(())
    }

    fn enter(&mut self, search: &mut Search, folder: PathBuf) -> Result<()> {
        let path = search.root.join(&folder);
        let resolved = path.canonicalize().at(|| path.display())?;
        if !search.barred.iter().any(|barred| barred.starts_with(&resolved)) {
            search.barred.push(resolved);
            self.folders.push(folder.clone());
            self.add(search, &folder)?;
            search.barred.pop();
        }
        Ok(())
    }
}

/// Whether a folder holds the model in another form, as `onnx/` and a trainer's `checkpoint-500/` do.
/// The modules of sentence-transformers, such as `2_Dense/`, are needed whatever else they hold.
fn is_export(folder: &Path) -> Result<bool> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_module = name.starts_with(|first: char| first.is_ascii_digit());
    Ok(!is_module && names(folder)?.iter().any(|name| holds_export(name)))
}

fn holds_export(name: &Path) -> bool {
    ends_with(name, &EXPORTS) && !ends_with(name, &MODULES)
}

fn ends_with(name: &Path, endings: &[&str]) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Without the hidden ones, or what Python leaves beside a model's code.
fn names(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).at(|| folder.display())? {
        let name = entry.at(|| folder.display())?.file_name();
        if !name.as_encoded_bytes().starts_with(b".") && name != "__pycache__" {
            names.push(name.into());
        }
    }
    Ok(names)
}
