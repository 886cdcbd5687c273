//! Which job an input calls for, so that the command and the Python package choose alike.

use std::path::{Path, PathBuf};
use std::{fs, io};

use qcalib_llm::gguf::is_gguf;

use crate::compressed::{is_checkpoint, is_for_transformers};
use crate::error::Error;

/// The endings of files that hold tensors, or list those that do.
const TENSOR_FILES: [&str; 6] = ["safetensors", "npy", "npz", "qcal", "pb", "json"];

/// The jobs behind `qcalib quantize`. Each has its own options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuantizeJob {
    /// An ONNX model, to another: `quantize`; or for a folder of them, `quantize_export`.
    Model,
    /// A checkpoint, to one that transformers loads: [`compress_checkpoint`](crate::compress_checkpoint).
    Checkpoint,
    /// A GGUF file, to another: [`quantize_gguf`](crate::quantize_gguf).
    Gguf,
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
            _ if is_gguf(input) => Self::Gguf,
            _ if is_model(input, has_data) => Self::Model,
            None if is_export(input, has_data) => Self::Model,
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
            Self::Gguf => "quantizing a GGUF file",
            Self::Plain => {
                "writing bare codes and scales: a checkpoint for transformers has a config.json"
            }
        }
    }
}

/// The jobs behind `qcalib compare`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompareJob {
    /// Two ONNX models, by their outputs: `compare_models`.
    Models,
    /// Two language models, by what they predict: [`compare_language_models`](crate::compare_language_models).
    LanguageModels,
    /// Two sets of tensor files: [`compare`](crate::compare()).
    Dumps,
}

impl CompareJob {
    /// The job for these inputs. `has_data` says whether they come with feeds.
    pub fn of(reference: &Path, other: &Path, has_data: bool) -> Self {
        let paths = [reference, other];
        match paths.map(|path| is_model(path, has_data)) {
            _ if paths.into_iter().any(is_gguf) => Self::LanguageModels,
            [false, false] if has_data && paths.into_iter().any(is_checkpoint) => {
                Self::LanguageModels
            }
            [true, true] => Self::Models,
            [true, false] | [false, true] if has_data => Self::Models,
            _ => Self::Dumps,
        }
    }

    /// What the job is, for [`Error::unused`].
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Models => "comparing two ONNX models",
            Self::LanguageModels => "comparing two language models",
            Self::Dumps => "comparing tensor files",
        }
    }
}

fn ends_in(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

/// A model's file may have any name, if feeds show that it is meant to be run.
fn is_model(path: &Path, has_data: bool) -> bool {
    let holds_tensors = TENSOR_FILES.into_iter().any(|ending| ends_in(path, ending));
    !path.is_dir() && (ends_in(path, "onnx") || has_data && !holds_tensors)
}

/// A folder with both ONNX files and a checkpoint is the checkpoint, unless it comes with feeds.
fn is_export(path: &Path, has_data: bool) -> bool {
    let has = |ending| names_ending_in(path, ending).is_ok_and(|names| !names.is_empty());
    has("onnx") && (has_data || !["safetensors", "npy", "npz"].into_iter().any(has))
}

/// The names of such files at the top of a folder, in order and without the hidden ones.
pub(crate) fn names_ending_in(folder: &Path, ending: &str) -> io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(PathBuf::from(entry?.file_name())));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    let is_hidden = |name: &Path| name.as_os_str().as_encoded_bytes().starts_with(b".");
    names.retain(|name| ends_in(name, ending) && !is_hidden(name) && folder.join(name).is_file());
    names.sort();
    Ok(names)
}

impl Error {
    /// Names the `flags` that were given to a job which has no use for them.
    #[doc(hidden)]
    pub fn unused(flags: &[String], purpose: &str) -> Self {
        let verb = if flags.len() == 1 { "is" } else { "are" };
        Self::Usage(format!("{} {verb} not for {purpose}", flags.join(", ")))
    }
}
