//! What the job is asked to do.

use std::path::{Path, PathBuf};

use qcalib_llm::checkpoint::{CheckpointWeights, Config, locate};

use crate::folders::is_safetensors;
use crate::language::TextOptions;
use crate::selection::Selection;

/// What [`compress_checkpoint`](crate::compress_checkpoint) is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompressOptions {
    /// A checkpoint's folder, or its safetensors file or index, beside its `config.json`.
    pub input: PathBuf,
    /// The folder to write. It must be new or empty.
    pub output: PathBuf,
    /// The type of the quantized weights.
    pub weights: CheckpointWeights,
    /// For int4, the inputs that share a scale: a power of two from 16, and 32 by default.
    pub block: Option<usize>,
    /// Which linear layers to quantize, by the names of their weights.
    pub selection: Selection,
    /// Whether to quantize the output head too.
    pub head: bool,
    /// Whether to go on where transformers is not known to load the result, or where most of the
    /// model would stay in float.
    pub force: bool,
    /// What to calibrate and check on. Only Llama, Mistral, Qwen2 and Qwen3 take any.
    pub text: TextOptions,
}

impl CompressOptions {
    /// Gives every linear layer but the head 8-bit integers.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self {
            input: input.into(),
            output: output.into(),
            weights: CheckpointWeights::default(),
            block: None,
            selection: Selection::default(),
            head: false,
            force: false,
            text: TextOptions::default(),
        }
    }
}

/// Whether these paths ask for a folder that transformers loads, and not for bare codes.
///
/// They do if the input comes with a `config.json`. But a lone file, or another library's
/// checkpoint, that is to become a `.safetensors` file gives bare codes.
pub(crate) fn is_for_transformers(input: &Path, output: &Path) -> bool {
    // A mistyped folder is to be called missing, not told that its flags are the wrong ones.
    if !input.exists() {
        return input.extension().is_none() && !is_safetensors(output);
    }
    let is_whole = input.is_dir() || !is_safetensors(input);
    let names_no_family =
        || Config::read(locate(input).0).is_ok_and(|config| config.family().is_none());
    is_checkpoint(input) && (!is_safetensors(output) || is_whole && !names_no_family())
}

/// Whether it is a folder, a safetensors file or an index, with a `config.json`.
pub(crate) fn is_checkpoint(input: &Path) -> bool {
    let is_index = input.extension().is_some_and(|extension| extension == "json");
    let has_config = locate(input).0.join(Config::FILE).is_file();
    has_config && (input.is_dir() || is_index || is_safetensors(input))
}
