//! Tells a file's format from its first bytes, and says what to do with one that is not read.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use qcalib::{Collector, qcal};

use super::{Batch, npy, npz, safetensors};
use crate::limits;

const EXTENSIONS: [(&str, Format); 4] = [
    ("safetensors", Format::Safetensors),
    ("npy", Format::Npy),
    ("npz", Format::Npz),
    ("qcal", Format::Qcal),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Safetensors,
    Npy,
    Npz,
    Qcal,
}

/// What a file's header lists.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) batches: Vec<Batch>,
    /// Arrays of things that are not numbers, each with what it holds.
    pub(crate) unreadable: Vec<(String, &'static str)>,
    pub(crate) metadata: BTreeMap<String, String>,
    /// A `.qcal` file, which has no batches.
    pub(crate) holds_histograms: bool,
}

impl Contents {
    pub(crate) fn read(path: &Arc<Path>) -> Result<Self> {
        let read = || {
            let mut file = File::open(path)?;
            let (len, format) = (file.metadata()?.len(), Format::of(path, &mut file)?);
            match format {
                Format::Safetensors => safetensors::contents(path, file, len),
                Format::Npy => npy::contents(path, file, len),
                Format::Npz => npz::contents(path, len),
                Format::Qcal => Ok(Self { holds_histograms: true, ..Self::default() }),
            }
        };
        read().with_context(|| path.display().to_string())
    }

    pub(crate) fn ensure_values(&self, path: &Path) -> Result<()> {
        ensure!(
            !self.holds_histograms,
            "{}: a .qcal file holds histograms, and this needs the values themselves",
            path.display()
        );
        Ok(())
    }
}

pub(crate) fn read_histograms(path: &Path) -> Result<Vec<(String, Collector)>> {
    let read = || -> Result<_> {
        limits::QCAL.check(path.metadata()?.len())?;
        Ok(qcal::decode(&std::fs::read(path)?)?)
    };
    read().with_context(|| path.display().to_string())
}

impl Format {
    pub(super) fn by_extension(path: &Path) -> Option<Self> {
        EXTENSIONS.iter().find(|(name, _)| has_extension(path, name)).map(|&(_, format)| format)
    }

    fn of(path: &Path, file: &mut File) -> Result<Self> {
        let start = first_bytes(file)?;
        let format = match &start[..] {
            start if start.starts_with(npy::MAGIC) => Self::Npy,
            start if start.starts_with(&qcal::MAGIC) => Self::Qcal,
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Self::Safetensors,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Npz,
            start => {
                if let Some(what) = foreign(path, start) {
                    bail!("this is {what}");
                }
                Self::by_extension(path).ok_or_else(|| {
                    anyhow!("unknown format: expected .safetensors, .npy, .npz or .qcal")
                })?
            }
        };
        Ok(format)
    }
}

/// The start of a file that is neither empty nor a stand-in for a failed download.
pub(crate) fn first_bytes(file: &mut File) -> Result<Vec<u8>> {
    let mut start = Vec::with_capacity(32);
    file.take(32).read_to_end(&mut start)?;
    file.rewind()?;
    ensure!(!start.is_empty(), "empty file");
    ensure!(
        !start.starts_with(b"version https://git-lfs"),
        "this is a Git LFS pointer, not the data: fetch it with `git lfs pull`"
    );
    let lower = start.trim_ascii_start().to_ascii_lowercase();
    ensure!(
        !lower.starts_with(b"<!doctype html") && !lower.starts_with(b"<html"),
        "this is a web page, not the data: download the raw file"
    );
    Ok(start)
}

fn foreign(path: &Path, start: &[u8]) -> Option<&'static str> {
    Some(match start {
        // These are also the first bytes of one header length in 256.
        [_, _, _, 0, 0, 0, 0, 0] | [_, _, 0, 0, ..] if has_extension(path, "safetensors") => {
            return None;
        }
        [0x80, 2..=5, ..] => "a Python pickle, which is never loaded: save it as safetensors",
        [0x1f, 0x8b, ..] => "compressed with gzip: unpack it first",
        [b'G', b'G', b'U', b'F', ..] => "a GGUF file: use the checkpoint's safetensors form",
        [0x89, b'H', b'D', b'F', ..] => "an HDF5 file: save its arrays as safetensors or .npz",
        _ if has_extension(path, "onnx") => {
            "an ONNX model: name it with --model, and give its feeds as the input"
        }
        _ => return None,
    })
}

pub(super) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Checks that the data ends where its container does.
pub(super) fn check_length(needed: u128, found: u64) -> Result<()> {
    let found = u128::from(found);
    ensure!(needed <= found, "truncated: the header describes {needed} bytes, but found {found}");
    ensure!(
        needed == found,
        "{} bytes follow the data that the header describes: was it saved into twice?",
        found - needed
    );
    Ok(())
}
