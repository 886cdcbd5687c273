//! What every job that runs a model needs: to read it, and to say which model a fault is in.

use std::path::{Path, PathBuf};

use qcalib_onnx::Model;

use crate::error::{Context, Error, Result};
use crate::feeds::FeedOptions;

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

impl FeedOptions {
    /// The feeds to calibrate on and those to check on, where `check` is prepared as these are.
    /// Either is `None` if no file is named for it.
    #[doc(hidden)]
    pub fn with_check(self, check: Vec<PathBuf>) -> Result<(Option<Self>, Option<Self>)> {
        let check = (!check.is_empty()).then(|| self.with_data(check));
        let has_files = !self.data.is_empty() || self.inputs.iter().any(|(_, path)| path.exists());
        if let (false, None, Some((name, source))) = (has_files, &check, self.inputs.first()) {
            return Err(Error::Input(format!(
                "--input {name}={}: there is no such file, and no --data to hold such an array",
                source.display()
            )));
        }
        Ok((has_files.then_some(self), check))
    }
}
