//! Temporary folders, which a process can still remove when a signal is about to end it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs, io};

/// A thread may still be adding files while its folder is removed.
const REMOVAL_ATTEMPTS: usize = 16;

static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A temporary folder, which is removed when this is dropped.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    /// An empty one, in the system's temporary folder.
    pub fn new() -> io::Result<Self> {
        Self::create(&env::temp_dir(), "qcalib-")
    }

    /// An empty, hidden one in `folder`, from where its files can be renamed into place.
    pub fn hidden_in(folder: &Path) -> io::Result<Self> {
        Self::create(folder, ".qcalib-")
    }

    fn create(folder: &Path, prefix: &str) -> io::Result<Self> {
        let mut live = live();
        let path = tempfile::Builder::new().prefix(prefix).tempdir_in(folder)?.keep();
        live.push(path.clone());
        Ok(Self(path))
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Removes every such folder of this process, and calls `exit` before another can be made.
    pub fn remove_all_and(exit: impl FnOnce()) {
        let live = live();
        live.iter().for_each(|path| remove(path));
        exit();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.0);
        live().retain(|path| *path != self.0);
    }
}

fn live() -> MutexGuard<'static, Vec<PathBuf>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove(folder: &Path) {
    for _ in 0..REMOVAL_ATTEMPTS {
        if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_that_are_still_in_use_can_be_removed() {
        let scratch = Scratch::new().unwrap();
        fs::write(scratch.path().join("half"), "written").unwrap();
        let mut existed_at_exit = None;
        Scratch::remove_all_and(|| existed_at_exit = Some(scratch.path().exists()));
        assert_eq!(existed_at_exit, Some(false));
    }
}
