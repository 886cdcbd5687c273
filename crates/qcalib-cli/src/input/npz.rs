//! NumPy's `.npz` archives. Members are inflated as they are read, never ahead.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use zip::ZipArchive;

use super::batch::Storage;
use super::format::Contents;
use super::npy;
use crate::limits;

/// Deflate codes at most 258 bytes in two bits.
const GREATEST_DEFLATE_RATIO: u64 = 1032;

/// One array of an archive.
#[derive(Clone)]
pub(super) struct Member {
    archive: ZipArchive<OpenOnUse>,
    index: usize,
    header_len: u64,
}

impl Member {
    /// A stream that stands at the first value.
    pub(super) fn open(&mut self) -> Result<impl Read> {
        let mut stream = self.archive.by_index(self.index)?;
        io::copy(&mut stream.by_ref().take(self.header_len), &mut io::sink()).map_err(explain)?;
        Ok(stream)
    }
}

/// Fills `buffer`. After the `last` one it reads on, since only then is the checksum compared.
pub(super) fn fill(stream: &mut dyn Read, buffer: &mut [u8], last: bool) -> Result<()> {
    stream.read_exact(buffer).map_err(explain)?;
    if last {
        ensure!(stream.read(&mut [0]).map_err(explain)? == 0, "corrupt: longer than it claims");
    }
    Ok(())
}

pub(super) fn explain(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("truncated: the data ends early"),
        ErrorKind::InvalidData | ErrorKind::InvalidInput => anyhow!(error).context("corrupt"),
        _ => error.into(),
    }
}

pub(super) fn contents(path: &Arc<Path>, file_len: u64) -> Result<Contents> {
    let mut archive = ZipArchive::new(OpenOnUse { path: Arc::clone(path), file: None })
        .context("truncated, or not a zip archive")?;
    limits::TENSORS.check(archive.len())?;
    let names = archive.file_names().map(|name| Ok(name?.into_owned()));
    let names: Vec<String> = names.collect::<Result<_>>()?;
    if names.iter().any(|name| name.rsplit('/').next() == Some("data.pkl")) {
        bail!("this is a PyTorch pickle, which is never loaded: save it as safetensors");
    }
    ensure!(!archive.has_duplicate_names(), "two arrays have the same name");

    let closed = archive.clone();
    let mut contents = Contents::default();
    let mut packed_len = 0_u64;
    for (index, member) in names.into_iter().enumerate() {
        // Folders, and what macOS adds to an archive.
        if member.ends_with('/') || member.starts_with("__MACOSX/") {
            continue;
        }
        let Some(name) = member.strip_suffix(".npy") else {
            contents.unreadable.push((member, "is not a NumPy array"));
            continue;
        };
        let mut add = || {
            let mut stream = archive.by_index(index)?;
            let (len, packed) = (stream.size(), stream.compressed_size());
            limits::INFLATED.check(len)?;
            // Summed, so that members which overlap cannot multiply the work.
            packed_len = packed_len.saturating_add(packed);
            ensure!(
                packed_len <= file_len && len / GREATEST_DEFLATE_RATIO <= packed,
                "corrupt: it claims {len} bytes, more than the archive can hold"
            );
            npy::add_array(&mut contents, path, name.into(), &mut stream, len, |header_len| {
                Storage::Zipped(Member { archive: closed.clone(), index, header_len })
            })
        };
        add().with_context(|| format!("tensor {name}"))?;
    }
    Ok(contents)
}

/// A file whose clones start closed. An archive's directory can thus be kept and shared between
/// threads without holding a descriptor.
struct OpenOnUse {
    path: Arc<Path>,
    file: Option<io::BufReader<File>>,
}

impl OpenOnUse {
    fn file(&mut self) -> io::Result<&mut io::BufReader<File>> {
        match &mut self.file {
            Some(file) => Ok(file),
            closed => Ok(closed.insert(io::BufReader::new(File::open(&self.path)?))),
        }
    }
}

impl Clone for OpenOnUse {
    fn clone(&self) -> Self {
        Self { path: Arc::clone(&self.path), file: None }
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
