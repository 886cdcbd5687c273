//! One member of a zip archive, which is inflated as it is read and never ahead.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use zip::{CompressionMethod, ZipArchive};

use crate::error::{Error, Result, ensure};

/// One array of an archive.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) archive: ZipArchive<OpenOnUse>,
    pub(crate) index: usize,
    pub(crate) header_len: u64,
}

impl Member {
    /// Where the values lie in the archive, unless they are compressed.
    pub(crate) fn offset(&mut self) -> Option<u64> {
        let stream = self.archive.by_index(self.index).ok()?;
        let start =
            stream.data_start().filter(|_| stream.compression() == CompressionMethod::Stored);
        Some(start? + self.header_len)
    }

    /// A stream that stands at the first value.
    pub(crate) fn open(&mut self) -> Result<impl Read> {
        let mut stream = self.archive.by_index(self.index).map_err(Error::invalid)?;
        io::copy(&mut stream.by_ref().take(self.header_len), &mut io::sink()).map_err(explain)?;
        Ok(stream)
    }
}

/// Fills `buffer`. After the `last` one it reads on, since only then is the checksum compared.
pub(crate) fn fill(stream: &mut dyn Read, buffer: &mut [u8], last: bool) -> Result<()> {
    stream.read_exact(buffer).map_err(explain)?;
    if last {
        ensure!(stream.read(&mut [0]).map_err(explain)? == 0, "corrupt: longer than it claims");
    }
    Ok(())
}

pub(crate) fn explain(error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => Error::invalid("truncated: the data ends early"),
        ErrorKind::InvalidData | ErrorKind::InvalidInput => {
            Error::invalid(format!("corrupt: {error}"))
        }
        _ => error.into(),
    }
}

/// A file whose clones start closed. An archive's directory can thus be kept and shared between
/// threads without holding a descriptor.
pub(crate) struct OpenOnUse {
    path: Arc<Path>,
    file: Option<io::BufReader<File>>,
}

impl OpenOnUse {
    pub(crate) fn new(path: &Arc<Path>) -> Self {
        Self { path: Arc::clone(path), file: None }
    }

    fn file(&mut self) -> io::Result<&mut io::BufReader<File>> {
        match &mut self.file {
            Some(file) => Ok(file),
            closed => Ok(closed.insert(io::BufReader::new(File::open(&self.path)?))),
        }
    }
}

impl Clone for OpenOnUse {
    fn clone(&self) -> Self {
        Self::new(&self.path)
    }
}

impl Read for OpenOnUse {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file()?.read(buffer)
    }
}

impl Seek for OpenOnUse {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file()?.seek(position)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.file()?.stream_position()
    }
}
