//! The text that a language model is run on.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use qcalib_llm::Window;
use qcalib_llm::gguf::Gguf;

/// The text that a language model is run on. By default there is none.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TextOptions {
    /// Files or folders of text to calibrate on.
    pub data: Vec<PathBuf>,
    /// Text to check on. Without it, a part of `data` that is held out serves.
    pub check: Vec<PathBuf>,
    /// A `tokenizer.json` or its folder, instead of the model's own.
    pub tokenizer: Option<PathBuf>,
    /// The tokens in a window: 512 by default, and never more than the model takes.
    pub max_length: Option<NonZeroUsize>,
}

/// Where a model keeps its tokenizer.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "text"), expect(dead_code))]
pub(crate) enum Home<'a> {
    Gguf(&'a Gguf),
    Folder(&'a Path),
}

/// The text of [`TextOptions`] as tokens.
pub(super) struct Windows {
    pub(super) data: Vec<Window>,
    pub(super) check: Vec<Window>,
    /// All that were read.
    pub(super) files: Vec<PathBuf>,
}
