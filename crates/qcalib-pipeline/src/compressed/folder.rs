//! The folder that a checkpoint is read from, and the one that it is written to.

use std::fs;
use std::path::{Path, PathBuf};

use super::config;
use crate::error::{Error, Result};
use crate::folders::{Staged, parent};

pub(super) const SINGLE: &str = "model.safetensors";
pub(super) const INDEX: &str = "model.safetensors.index.json";

/// The folder that holds `input`, and the path of the weights that `transformers` would load.
pub(super) fn locate(input: &Path) -> (&Path, PathBuf) {
    if !input.is_dir() {
        return (parent(input), input.into());
    }
    let usual = [SINGLE, INDEX].into_iter().map(|name| input.join(name)).find(|path| path.exists());
    (input, usual.unwrap_or_else(|| input.into()))
}

pub(super) fn is_safetensors(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("safetensors"))
}

/// If `input` comes with a `config.json`, that and the files beside it, such as the tokenizer's.
/// No output may replace one. Other safetensors files are not among them: an earlier output is one.
pub(crate) fn files_beside_config(input: &Path) -> Vec<PathBuf> {
    let (folder, _) = locate(input);
    let entries = fs::read_dir(folder).ok().filter(|_| folder.join(config::FILE).is_file());
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.is_file() && !is_safetensors(path)).collect()
}

/// Where to write the checkpoint.
pub(super) fn stage(path: &Path) -> Result<Staged> {
    if is_safetensors(path) {
        return Err(Error::Usage(format!(
            "cannot write {}: a checkpoint for transformers is a folder. For one file of bare \
             codes and scales, pass --layout plain",
            path.display()
        )));
    }
    Staged::new(path)
}
