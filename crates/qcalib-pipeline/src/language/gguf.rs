//! The job that quantizes a GGUF file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use qcalib_io::Sink;
use qcalib_llm::gguf::{self, Gguf, GgufWeights, Quantization};
use qcalib_llm::{CompressedTensor, Written};
use serde::Serialize;

use super::json::{SummaryJson, WrittenJson};
use super::options::{Home, TextOptions};
use super::texts::{Checked, Texts};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::json;
use crate::selection::Selection;

/// What [`quantize_gguf`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GgufOptions {
    /// A file of f32, f16 or bf16 weights, or any part of a split one.
    pub input: PathBuf,
    /// The file to write.
    pub output: PathBuf,
    /// The mixture of types.
    pub weights: GgufWeights,
    /// What to calibrate and check on.
    pub text: TextOptions,
    /// Which matrices to quantize, by their names.
    pub selection: Selection,
}

impl GgufOptions {
    /// Gives every matrix Q8_0, without running the model.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        let (weights, text, selection) = Default::default();
        Self { input: input.into(), output: output.into(), weights, text, selection }
    }
}

/// What [`quantize_gguf`] wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QuantizedGguf {
    /// The mixture of types.
    pub weights: GgufWeights,
    /// The size of all tensors in the input.
    pub bytes_before: u64,
    /// The size of all tensors in the output.
    pub bytes_after: u64,
    /// The quantized weights, in the natural order of their names.
    pub tensors: Vec<CompressedTensor>,
    /// The matrices that stayed in float, each with the reason.
    pub skipped: BTreeMap<String, String>,
    /// `None` without text.
    pub checked: Option<Checked>,
}

/// Writes a file that llama.cpp loads, with the types that its mixture of that name has.
///
/// With text, the model is run one block at a time, and the file is read back and checked before it
/// is put in place.
pub fn quantize_gguf(job: Job, options: &GgufOptions) -> Result<QuantizedGguf> {
    let GgufOptions { input, output, weights, text, selection } = options;
    let model = Arc::new(Gguf::open(input)?);
    let quantization =
        Quantization::new(&model, *weights, !text.data.is_empty(), &|name| selection.takes(name))?;
    let texts = Texts::read(job, text, Home::Gguf(&model), || gguf::decoder(&model))?;
    let text_files = texts.iter().flat_map(|texts| &texts.files).map(PathBuf::as_path);
    let mut sink = Sink::open(output, &Vec::from_iter(model.files().chain(text_files)))?;
    let draft = sink.draft()?;
    if texts.is_some() && draft.is_none() {
        let shown = output.display();
        return Err(Error::Usage(format!(
            "cannot write {shown}: the check reads it back, so it must be a file"
        )));
    }

    let calibration = texts.as_ref().and_then(|texts| texts.calibration.as_ref());
    let Written { bytes_before, bytes_after, tensors, skipped } =
        quantization.write(calibration, &mut sink, &job)?;
    let mut checked = None;
    if let Some((texts, draft)) = texts.zip(draft) {
        let written = gguf::decoder(&Arc::new(Gguf::from_file(draft, output)?))?;
        checked = Some(texts.check(job, &written)?);
    }
    job.check_cancelled()?;
    sink.commit()?;
    job.tell("left in float", &skipped);
    Ok(QuantizedGguf { weights: *weights, bytes_before, bytes_after, tensors, skipped, checked })
}

impl QuantizedGguf {
    /// Writes what `--format json` prints.
    pub fn write_json(&self, sink: &mut Sink) -> Result<()> {
        #[derive(Serialize)]
        struct Document<'a> {
            version: u32,
            weights: &'a str,
            #[serde(flatten)]
            written: WrittenJson<'a>,
        }
        let summary = SummaryJson::new(self.bytes_before, self.bytes_after, self.checked);
        let document = Document {
            version: json::VERSION,
            weights: self.weights.name(),
            written: WrittenJson::new(summary, &self.tensors, &self.skipped),
        };
        json::write(sink, &document)
    }
}
