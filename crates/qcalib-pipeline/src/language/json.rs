//! The JSON that the jobs for checkpoints and for GGUF have in common.

use std::collections::BTreeMap;

use qcalib_llm::{Check, CompressedTensor};
use serde::Serialize;

use super::texts::Checked;
use crate::checked::CheckedOn;
use crate::json::Members;

/// The sizes of two models, and how they compare.
#[derive(Serialize)]
pub(crate) struct SummaryJson {
    bytes_before: u64,
    bytes_after: u64,
    checked_on: Option<CheckedOn>,
    outputs: BTreeMap<&'static str, Check>,
}

impl SummaryJson {
    pub(crate) fn new(bytes_before: u64, bytes_after: u64, checked: Option<Checked>) -> Self {
        let outputs = checked.map(|checked| ("logits", checked.figures)).into_iter().collect();
        Self { bytes_before, bytes_after, checked_on: checked.map(|checked| checked.on), outputs }
    }
}

/// That, and what became of each tensor.
#[derive(Serialize)]
pub(crate) struct WrittenJson<'a> {
    #[serde(flatten)]
    summary: SummaryJson,
    tensors: Members<'a, &'a CompressedTensor>,
    skipped: &'a BTreeMap<String, String>,
}

impl<'a> WrittenJson<'a> {
    pub(crate) fn new(
        summary: SummaryJson,
        tensors: &'a [CompressedTensor],
        skipped: &'a BTreeMap<String, String>,
    ) -> Self {
        let tensors = Members(tensors.iter().map(|tensor| (&*tensor.name, tensor)).collect());
        Self { summary, tensors, skipped }
    }
}
