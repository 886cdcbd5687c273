//! What came of compressing a checkpoint.

use std::collections::BTreeMap;

use qcalib_io::Sink;
use qcalib_llm::CompressedTensor;
use qcalib_llm::checkpoint::CheckpointWeights;
use serde::Serialize;

use crate::error::Result;
use crate::json;
use crate::language::{Checked, SummaryJson, WrittenJson};

/// What [`compress_checkpoint`](crate::compress_checkpoint) wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompressedCheckpoint {
    /// The type of the quantized weights.
    pub weights: CheckpointWeights,
    /// For int4, the inputs that share a scale.
    pub block: Option<usize>,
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

impl CompressedCheckpoint {
    /// Writes what `--format json` prints.
    pub fn write_json(&self, sink: &mut Sink) -> Result<()> {
        #[derive(Serialize)]
        struct Document<'a> {
            version: u32,
            weights: &'a str,
            block: Option<usize>,
            #[serde(flatten)]
            written: WrittenJson<'a>,
        }
        let summary = SummaryJson::new(self.bytes_before, self.bytes_after, self.checked);
        let document = Document {
            version: json::VERSION,
            weights: self.weights.name(),
            block: self.block,
            written: WrittenJson::new(summary, &self.tensors, &self.skipped),
        };
        json::write(sink, &document)
    }
}
