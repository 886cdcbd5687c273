//! The folder that a checkpoint is read from, and the one that it is written to.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use qcalib_io::Scratch;

use super::companions::Companions;
use super::config;
use crate::error::{Context, Error, Result, ensure};
use crate::job::Job;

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

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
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

/// A hidden folder whose files get their place only when all are complete, and are otherwise removed.
pub(super) struct Staged {
    hidden: Scratch,
    path: PathBuf,
    /// An empty folder is filled, not replaced: a shell may stand in it, or a disk be mounted on it.
    fills: bool,
}

impl Staged {
    pub(super) fn new(path: &Path) -> Result<Self> {
        let place = || format!("cannot write {}", path.display());
        if is_safetensors(path) {
            return Err(Error::Usage(format!(
                "{}: a checkpoint for transformers is a folder. For one file of bare codes and \
                 scales, pass --layout plain",
                place()
            )));
        }
        let fills = path.symlink_metadata().is_ok();
        let is_free = !fills || fs::read_dir(path).is_ok_and(|mut old| old.next().is_none());
        ensure!(is_free, "{}: it exists, and is not an empty folder: choose another name", place());
        let hidden = Scratch::hidden_in(if fills { path } else { parent(path) }).at(place)?;
        Ok(Self { hidden, path: path.into(), fills })
    }

    /// Where to write a file, and where it will be.
    pub(super) fn file(&self, name: impl AsRef<Path>) -> (PathBuf, PathBuf) {
        (self.hidden.path().join(&name), self.path.join(name))
    }

    pub(super) fn write(&self, name: &str, text: &str) -> Result<()> {
        let (now, later) = self.file(name);
        fs::write(now, text).at(|| format!("cannot write {}", later.display()))
    }

    pub(super) fn copy(&self, job: Job, from: &Path, companions: &Companions) -> Result<()> {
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

    pub(super) fn commit(self) -> Result<()> {
        let moved =
            if self.fills { self.move_up() } else { fs::rename(self.hidden.path(), &self.path) };
        moved.at(|| format!("cannot write {}", self.path.display()))
    }

    fn move_up(&self) -> io::Result<()> {
        let entries = fs::read_dir(self.hidden.path())?.map(|entry| Ok(entry?.file_name()));
        let mut names = entries.collect::<io::Result<Vec<_>>>()?;
        // Nothing loads until the configuration is there.
        names.sort_by_key(|name| name == config::FILE);
        names.iter().map(|name| self.file(name)).try_for_each(|(now, later)| fs::rename(now, later))
    }
}
