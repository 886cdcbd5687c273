//! Standard output, or a file that appears whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

pub(crate) struct Sink {
    writer: BufWriter<Target>,
    name: String,
    /// The file to be replaced, with links resolved.
    path: Option<PathBuf>,
}

enum Target {
    Replace(AtomicWriteFile),
    /// Standard output, a pipe or a device.
    Stream(Box<dyn Write>),
}

impl Sink {
    /// Call it before the work, so that a bad path is reported at once.
    pub(crate) fn open(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        let (name, opened) = match path {
            Some(path) => (path.display().to_string(), open_file(path, inputs)),
            None => ("standard output".into(), Ok((Target::Stream(Box::new(io::stdout())), None))),
        };
        let (target, path) = opened.with_context(|| format!("cannot write {name}"))?;
        Ok(Self { writer: BufWriter::with_capacity(1 << 16, target), name, path })
    }

    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        self.path.is_some() && self.path == other.path
    }

    /// Writes and flushes, so that a full disk shows before any output is committed.
    pub(crate) fn write(
        &mut self,
        put: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        (put(&mut self.writer).and_then(|()| self.writer.flush()))
            .with_context(|| format!("cannot write {}", self.name))
    }

    /// Puts the file in place. Without this, the old one stays.
    pub(crate) fn commit(self) -> Result<()> {
        match self.writer.into_parts().0 {
            Target::Replace(file) => file.commit().context(format!("cannot write {}", self.name)),
            Target::Stream(_) => Ok(()),
        }
    }
}

fn open_file(path: &Path, inputs: &[&Path]) -> Result<(Target, Option<PathBuf>)> {
    let resolved = match path.metadata() {
        Ok(old) if old.is_file() => {
            let output = Handle::from_path(path)?;
            for input in inputs {
                let is_input = Handle::from_path(input).is_ok_and(|input| input == output);
                ensure!(!is_input, "it is the input {}: choose another name", input.display());
            }
            ensure!(!old.permissions().readonly(), "the file is read-only");
            path.canonicalize()?
        }
        // A rename would put a plain file in the place of `/dev/null`.
        Ok(_) => return Ok((Target::Stream(Box::new(File::create(path)?)), None)),
        Err(_) => {
            let is_folder = path.to_string_lossy().ends_with(std::path::is_separator);
            let name = path.file_name().filter(|_| !is_folder).context("not a file name")?;
            path.with_file_name(".").canonicalize()?.join(name)
        }
    };
    Ok((Target::Replace(AtomicWriteFile::open(&resolved)?), Some(resolved)))
}

impl Target {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Replace(file) => file,
            Self::Stream(stream) => stream,
        }
    }
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
