//! The files that come with a checkpoint.

use std::fs;
use std::path::{Path, PathBuf};

use qcalib_llm::checkpoint::{Config, locate};

pub(crate) fn is_safetensors(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("safetensors"))
}

/// If `input` comes with a `config.json`, that and the files beside it, such as the tokenizer's.
/// No output may replace one. Other safetensors files are not among them: an earlier output is one.
pub(crate) fn files_beside_config(input: &Path) -> Vec<PathBuf> {
    let (folder, _) = locate(input);
    let entries = fs::read_dir(folder).ok().filter(|_| folder.join(Config::FILE).is_file());
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.is_file() && !is_safetensors(path)).collect()
}
