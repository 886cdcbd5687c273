//! A standard stream, or a file that appears whole or not at all.

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

use crate::error::{Context, Result, bail, ensure};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Where a result goes. A file is written beside its destination, and [`commit`](Self::commit)
/// renames it into place.
pub struct Sink {
    writer: BufWriter<Target>,
    name: String,
    /// The file to be replaced, with links resolved.
    path: Option<PathBuf>,
}

enum Target {
    Replace(AtomicWriteFile),
    Output(io::Stdout),
    Error(io::Stderr),
    /// A pipe, a device, or a descriptor that the shell opened.
    Stream(File),
    Memory(Vec<u8>),
}

impl Sink {
    /// Opens `path`, unless it is read-only or one of `inputs` under any name. A link is written
    /// through. Call it before the work, so that a bad path is reported at once.
    pub fn open(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let name = path.display().to_string();
        let (target, path) = open_file(path, inputs).at(|| format!("cannot write {name}"))?;
        Ok(Self::new(target, name, path))
    }

    /// Standard output.
    pub fn standard_output() -> Self {
        Self::new(Target::Output(io::stdout()), "standard output".into(), None)
    }

    /// Standard error.
    pub fn standard_error() -> Self {
        Self::new(Target::Error(io::stderr()), "standard error".into(), None)
    }

    /// The bytes that `write` puts into a sink.
    #[doc(hidden)]
    pub fn capture<E>(
        write: impl FnOnce(&mut Self) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<u8>, E> {
        let mut sink = Self::new(Target::Memory(Vec::new()), "memory".into(), None);
        write(&mut sink)?;
        let Target::Memory(bytes) = sink.writer.get_mut() else { return Ok(Vec::new()) };
        Ok(std::mem::take(bytes))
    }

    fn new(target: Target, name: String, path: Option<PathBuf>) -> Self {
        Self { writer: BufWriter::with_capacity(1 << 16, target), name, path }
    }

    /// Whether `path` is a name of standard output, such as `/dev/stdout`.
    pub fn names_standard_output(path: &Path) -> bool {
        resolve(path).is_ok_and(|path| descriptor(&path) == Some(1))
    }

    /// Whether both would write to one file, or both to standard output.
    pub fn collides_with(&self, other: &Self) -> bool {
        let targets = [self, other].map(|sink| sink.writer.get_ref());
        matches!(targets, [Target::Output(_), Target::Output(_)])
            || self.path.is_some() && self.path == other.path
    }

    /// Whether a person is reading along.
    pub fn is_terminal(&self) -> bool {
        match self.writer.get_ref() {
            Target::Replace(_) | Target::Memory(_) => false,
            Target::Output(stream) => stream.is_terminal(),
            Target::Error(stream) => stream.is_terminal(),
            Target::Stream(stream) => stream.is_terminal(),
        }
    }

    /// Writes and flushes, so that a full disk shows before any output is committed.
    pub fn write(&mut self, put: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        (put(&mut self.writer).and_then(|()| self.writer.flush()))
            .at(|| format!("cannot write {}", self.name))
    }

    /// The file that is being written, to read it back before it is committed. It shares its
    /// position with the sink. `None` for a stream.
    #[doc(hidden)]
    pub fn draft(&self) -> Result<Option<File>> {
        let Target::Replace(file) = self.writer.get_ref() else { return Ok(None) };
        file.as_file().try_clone().map(Some).at(|| format!("cannot write {}", self.name))
    }

    /// Puts the file in place. Without this, the old one stays.
    pub fn commit(self) -> Result<()> {
        match self.writer.into_parts().0 {
            Target::Replace(file) => file.commit().at(|| format!("cannot write {}", self.name)),
            _ => Ok(()),
        }
    }
}

fn open_file(path: &Path, inputs: &[&Path]) -> Result<(Target, Option<PathBuf>)> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| old.is_file()) {
        let output = Handle::from_path(path)?;
        for input in inputs {
            let is_input = Handle::from_path(input).is_ok_and(|input| input == output);
            ensure!(!is_input, "it is the input {}: choose another name", input.display());
        }
    }
    let resolved = resolve(path)?;
    let target = match (descriptor(&resolved), old) {
        // Opening it anew would forget where the shell stands in it, and that it appends.
        (Some(1), _) => Target::Output(io::stdout()),
        (Some(2), _) => Target::Error(io::stderr()),
        (Some(_), _) => Target::Stream(File::options().append(true).open(path)?),
        // A rename would put a plain file in the place of `/dev/null`.
        (None, Some(old)) if !old.is_file() => Target::Stream(File::create(path)?),
        (None, Some(old)) if old.permissions().readonly() => bail!("the file is read-only"),
        (None, _) => {
            return Ok((
                Target::Replace(AtomicWriteFile::options().read(true).open(&resolved)?),
                Some(resolved),
            ));
        }
    };
    Ok((target, None))
}

/// Follows links, to a file that need not exist or to a descriptor.
fn resolve(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let is_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        let Some(name) = path.file_name().filter(|_| !is_folder) else { bail!("not a file name") };
        path = path.with_file_name(".").canonicalize()?.join(name);
        match path.read_link() {
            Ok(target) if descriptor(&path).is_none() => path = path.with_file_name(target),
            _ => return Ok(path),
        }
    }
    bail!("its links go round in a circle")
}

/// The number in a resolved `/dev/fd/N`.
fn descriptor(path: &Path) -> Option<u32> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    (path.parent()? == Path::new("/dev/fd").canonicalize().ok()?).then_some(number)
}

impl Target {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Replace(file) => file,
            Self::Output(stream) => stream,
            Self::Error(stream) => stream,
            Self::Stream(stream) => stream,
            Self::Memory(bytes) => bytes,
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

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Sink").field(&self.name).finish()
    }
}
