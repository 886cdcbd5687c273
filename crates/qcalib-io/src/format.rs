//! Tells a file's format from its first bytes, and says what to do with one that is not read.

use std::path::Path;
use std::sync::Arc;

use qcalib::{Collector, qcal};

use crate::contents::Contents;
use crate::error::{Context, Error, Result, bail};
use crate::limits::Limit;
use crate::open::{has_extension, open, read_whole};
use crate::{npy, npz, safetensors};

const EXTENSIONS: [(&str, Format); 4] = [
    ("safetensors", Format::Safetensors),
    ("npy", Format::Npy),
    ("npz", Format::Npz),
    ("qcal", Format::Qcal),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Safetensors,
    Npy,
    Npz,
    Qcal,
    /// Known only by its extension, and not looked for in folders.
    Protobuf,
}

impl Contents {
    /// Reads the header of a file, whose format is told from its first bytes.
    pub fn read(path: &Arc<Path>) -> Result<Self> {
        let read = || {
            let (file, len, start) = open(path)?;
            let Some(format) = Format::of(path, &start)? else {
                bail!("unknown format: expected .safetensors, .npy, .npz or .qcal")
            };
            match format {
                Format::Safetensors => safetensors::contents(path, file, len),
                Format::Npy => npy::contents(path, file, len),
                Format::Npz => npz::contents(path, len),
                #[cfg(feature = "onnx")]
                Format::Protobuf => crate::pb::contents(path),
                #[cfg(not(feature = "onnx"))]
                Format::Protobuf => bail!("ONNX's .pb tensors need a build with ONNX models"),
                Format::Qcal => Ok(Self { holds_histograms: true, ..Self::default() }),
            }
        };
        read().at(|| path.display())
    }
}

/// The named collectors of a `.qcal` file.
pub fn read_histograms(path: &Path) -> Result<Vec<(String, Collector)>> {
    let decode = |bytes: Vec<u8>| qcal::decode(&bytes).map_err(Error::invalid);
    read_whole(path, Limit::QCAL).and_then(decode).at(|| path.display())
}

/// Whether a file is neither of a format that [`Contents::read`] takes, nor of one that it explains.
pub fn is_of_unknown_format(path: &Path) -> bool {
    open(path).is_ok_and(|(_, _, start)| matches!(Format::of(path, &start), Ok(None)))
}

impl Format {
    pub(crate) fn by_extension(path: &Path) -> Option<Self> {
        EXTENSIONS.iter().find(|(name, _)| has_extension(path, name)).map(|&(_, format)| format)
    }

    fn of(path: &Path, start: &[u8]) -> Result<Option<Self>> {
        let format = match start {
            start if start.starts_with(npy::MAGIC) => Self::Npy,
            start if start.starts_with(&qcal::MAGIC) => Self::Qcal,
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Self::Safetensors,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Npz,
            _ if has_extension(path, "pb") => Self::Protobuf,
            start => {
                if let Some(what) = foreign(path, start) {
                    bail!("this is {what}");
                }
                return Ok(Self::by_extension(path));
            }
        };
        Ok(Some(format))
    }
}

fn foreign(path: &Path, start: &[u8]) -> Option<&'static str> {
    Some(match start {
        // These are also the first bytes of one header length in 256.
        [_, _, _, 0, 0, 0, 0, 0] | [_, _, 0, 0, ..] if has_extension(path, "safetensors") => {
            return None;
        }
        [0x80, 2..=5, ..] => "a Python pickle, which is never loaded: save it as safetensors",
        [0x1f, 0x8b, ..] => "compressed with gzip: unpack it first",
        [b'G', b'G', b'U', b'F', ..] => "a GGUF file, which only `quantize` and `compare` take",
        [0x89, b'H', b'D', b'F', ..] => "an HDF5 file: save its arrays as safetensors or .npz",
        [0xff, 0xd8, 0xff, ..] | [0x89, b'P', b'N', b'G', ..] => {
            "a photo, which can only be a model's feed"
        }
        _ if has_extension(path, "onnx") => {
            "an ONNX model, not a file of tensors. Use `calibrate FEEDS --model MODEL.onnx`, \
             `quantize MODEL.onnx --data FEEDS` or `compare MODEL.onnx OTHER.onnx --data FEEDS`"
        }
        _ => return None,
    })
}
