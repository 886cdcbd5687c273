//! What every job that runs a model needs: to read it, and to say which model a fault is in.

use std::path::{Path, PathBuf};

use qcalib_onnx::Model;

use crate::error::{Context, Result};

/// [`Model::read`], with the path in the error.
pub fn read_model(path: impl AsRef<Path>) -> Result<Model> {
    Model::read(&path).at(|| path.as_ref().display())
}

/// How messages speak of a model.
pub(crate) fn model_name(model: &Model) -> String {
    model.files().first().map_or("the model".into(), |path| path.display().to_string())
}

/// The size of a model's files, or of the one that it would be.
pub(crate) fn stored_bytes(model: &Model) -> Result<u64> {
    let size = |path: &PathBuf| Ok(path.metadata().at(|| path.display())?.len());
    if model.files().is_empty() {
        Ok(model.byte_len())
    } else {
        model.files().iter().map(size).sum()
    }
}

/// The start of a message about a run that failed.
pub(crate) fn failed_on(model: &Model, feed: &Path) -> String {
    format!("{}: {} failed on this feed", feed.display(), model_name(model))
}

/// Each run frees its activations and the next allocates them again. glibc would hand that memory
/// back to the system in between, and faulting it in anew takes a quarter of the job. It keeps up
/// to twice the largest block that it has seen freed, if that is under 32 MiB (see `mallopt(3)`).
pub(crate) fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
}
