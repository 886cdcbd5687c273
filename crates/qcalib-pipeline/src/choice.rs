//! Which job an input calls for, so that the command and the Python package choose alike.

use std::path::Path;

use crate::compressed::is_for_transformers;
use crate::error::Error;

/// The endings of files that hold tensors, or list those that do.
const TENSOR_FILES: [&str; 7] = ["safetensors", "npy", "npz", "qcal", "pb", "json", "gguf"];

/// The three jobs behind `qcalib quantize`. Each has its own options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuantizeJob {
    /// An ONNX model, to another: `quantize`.
    Model,
    /// A checkpoint, to one that transformers loads: [`compress_checkpoint`](crate::compress_checkpoint).
    Checkpoint,
    /// Any tensors, to bare codes and scales: [`quantize_checkpoint`](crate::quantize_checkpoint).
    Plain,
}

/// The form in which a checkpoint is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// A folder that transformers loads.
    CompressedTensors,
    /// One file of bare codes and scales.
    Plain,
}

impl QuantizeJob {
    /// The job for these paths. `has_data` says whether the input comes with feeds.
    pub fn of(input: &Path, output: &Path, layout: Option<Layout>, has_data: bool) -> Self {
        match layout {
            _ if is_model(input, has_data) => Self::Model,
            Some(Layout::CompressedTensors) => Self::Checkpoint,
            None if is_for_transformers(input, output) => Self::Checkpoint,
            Some(Layout::Plain) | None => Self::Plain,
        }
    }

    /// What the job is, for [`Error::unused`].
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Model => "quantizing an ONNX model",
            Self::Checkpoint => {
                "quantizing a checkpoint for transformers: --layout plain writes bare codes"
            }
            Self::Plain => {
                "writing bare codes and scales: a checkpoint for transformers has a config.json"
            }
        }
    }
}

/// The two jobs behind `qcalib compare`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompareJob {
    /// Two ONNX models, by their outputs: `compare_models`.
    Models,
    /// Two sets of tensor files: [`compare`](crate::compare()).
    Dumps,
}

impl CompareJob {
    /// The job for these inputs. `has_data` says whether they come with feeds.
    pub fn of(reference: &Path, other: &Path, has_data: bool) -> Self {
        match [reference, other].map(|path| is_model(path, has_data)) {
            [true, true] => Self::Models,
            [true, false] | [false, true] if has_data => Self::Models,
            _ => Self::Dumps,
        }
    }

    /// What the job is, for [`Error::unused`].
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Models => "comparing two ONNX models",
            Self::Dumps => "comparing tensor files",
        }
    }
}

/// A model's file may have any name, if feeds show that it is meant to be run.
fn is_model(path: &Path, has_data: bool) -> bool {
    let ends_in =
        |ending: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
    !path.is_dir() && (ends_in("onnx") || has_data && !TENSOR_FILES.into_iter().any(ends_in))
}

impl Error {
    /// Names the `flags` that were given to a job which has no use for them.
    pub fn unused(flags: &[String], purpose: &str) -> Self {
        let verb = if flags.len() == 1 { "is" } else { "are" };
        Self::Usage(format!("{} {verb} not for {purpose}", flags.join(", ")))
    }
}
