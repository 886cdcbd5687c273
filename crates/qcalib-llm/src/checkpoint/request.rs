//! What is asked of a checkpoint.

use std::fmt;
use std::path::Path;

use super::weights::CheckpointWeights;

/// What a checkpoint is to become.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// What messages call it.
    pub input: &'a Path,
    /// The type of the quantized weights.
    pub weights: CheckpointWeights,
    /// For int4, the inputs that share a scale: a power of two from 16, and 32 by default.
    pub block: Option<usize>,
    /// Whether to quantize the linear layer whose weight has this name.
    pub selected: &'a dyn Fn(&str) -> bool,
    /// Whether to quantize the output head too.
    pub head: bool,
    /// Whether to go on where transformers is not known to load the result, or where most of the
    /// model would stay in float.
    pub force: bool,
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} as {}", self.input.display(), self.weights.name())
    }
}
