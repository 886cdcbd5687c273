//! A folder that appears whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use qcalib_io::Scratch;

use super::companions::Companions;
use crate::error::{Context, Result, ensure};
use crate::job::Job;

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A hidden folder whose files get their place only when all are complete, and are otherwise removed.
pub(crate) struct Staged {
    hidden: Scratch,
    path: PathBuf,
    /// An empty folder is filled, not replaced: a shell may stand in it, or a disk be mounted on it.
    fills: bool,
}

impl Staged {
    pub(crate) fn new(path: &Path) -> Result<Self> {
        let place = || format!("cannot write {}", path.display());
        let fills = path.symlink_metadata().is_ok();
        let is_free = !fills || fs::read_dir(path).is_ok_and(|mut old| old.next().is_none());
        ensure!(is_free, "{}: it exists, and is not an empty folder: choose another name", place());
        let hidden = Scratch::hidden_in(if fills { path } else { parent(path) }).at(place)?;
        Ok(Self { hidden, path: path.into(), fills })
    }

    /// Where to write a file, and where it will be.
    pub(crate) fn file(&self, name: impl AsRef<Path>) -> (PathBuf, PathBuf) {
        (self.hidden.path().join(&name), self.path.join(name))
    }

    /// Where the files are until then.
    pub(crate) fn folder(&self) -> &Path {
        self.hidden.path()
    }

    pub(crate) fn copy(&self, job: Job, from: &Path, companions: &Companions) -> Result<()> {
        for (now, later) in companions.folders.iter().map(|folder| self.file(folder)) {
            fs::create_dir(now).at(|| format!("cannot write {}", later.display()))?;
        }
        for name in &companions.files {
            let path = from.join(name);
            // Not `fs::copy`: the files of a download cache may be read-only.
            let copy = || io::copy(&mut File::open(&path)?, &mut File::create(self.file(name).0)?);
            copy().at(|| format!("cannot copy {}", path.display()))?;
            job.check_cancelled()?;
        }
        Ok(())
    }

    pub(crate) fn commit(self) -> Result<()> {
        let moved =
            if self.fills { self.move_up() } else { fs::rename(self.hidden.path(), &self.path) };
        moved.at(|| format!("cannot write {}", self.path.display()))
    }

    fn move_up(&self) -> io::Result<()> {
        let entries = fs::read_dir(self.hidden.path())?.map(|entry| Ok(entry?.file_name()));
        let mut names = entries.collect::<io::Result<Vec<_>>>()?;
        // Nothing loads until the configuration is there.
        names.sort_by_key(|name| name == "config.json");
        names.iter().map(|name| self.file(name)).try_for_each(|(now, later)| fs::rename(now, later))
    }
}
