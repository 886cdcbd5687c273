//! Opens a model in either format.

use std::path::Path;
use std::sync::Arc;

use crate::checkpoint::{self, Checkpoint, Config};
use crate::decoder::Decoder;
use crate::error::Result;
use crate::gguf::{self, Gguf};

/// The decoder in a GGUF file or in a checkpoint for transformers, in float or quantized.
///
/// # Errors
/// If the files are damaged, or hold an architecture that cannot be run.
pub fn open(path: &Path) -> Result<Decoder> {
    if gguf::is_gguf(path) {
        return gguf::decoder(&Arc::new(Gguf::open(path)?));
    }
    let (folder, weights) = checkpoint::locate(path);
    let stored = Checkpoint::read(&qcalib_io::Files::find(&[weights])?)?;
    checkpoint::decoder(&Arc::new(stored), &Config::read(folder)?)
}
