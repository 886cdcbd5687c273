//! Finds the files that come with a model, such as its tokenizer.

use std::path::{self, Path, PathBuf};

use qcalib_onnx::Port;

use crate::job::Job;

/// The model that is fed.
#[derive(Clone, Copy)]
pub(super) struct Fed<'a> {
    /// `None` for one that was made in memory.
    pub(super) file: Option<&'a Path>,
    pub(super) ports: &'a [Port],
}

impl Fed<'_> {
    /// The first of `names` in the model's folder, or else in the one above, where a model of the
    /// Hub that lies in `onnx/` has them. `flag` names another.
    pub(super) fn find(self, job: Job, names: &[&str], flag: &str) -> Option<PathBuf> {
        // Links are not followed: in a download cache they lead to files named by their hash.
        let file = path::absolute(self.file?).ok()?;
        let folder = file.parent()?;
        let found = [folder, &above(folder)].into_iter().find_map(|at| in_folder(at, names))?;
        job.note(format_args!("used {}: {flag} names another", found.display()));
        Some(found)
    }
}

/// `given` itself or, if it is a folder, the first of `names` in it.
pub(crate) fn file_or_folder(given: &Path, names: &[&str]) -> PathBuf {
    match given.is_dir() {
        true => in_folder(given, names).unwrap_or_else(|| given.join(names[0])),
        false => given.into(),
    }
}

fn above(folder: &Path) -> PathBuf {
    folder.file_name().and(folder.parent()).map_or_else(|| folder.join(".."), Into::into)
}

fn in_folder(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    names.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}
