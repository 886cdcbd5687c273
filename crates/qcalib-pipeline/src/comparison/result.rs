//! The outcome of a comparison.

use std::collections::BTreeMap;

use qcalib::Backend;
use qcalib_io::Sink;
use serde::Serialize;

use crate::error::Result;
use crate::job::Skipped;
use crate::json::{self, Members};

/// What [`compare`](crate::compare) found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Worst first: by their share of broken pairs, and then by SQNR.
    pub tensors: Vec<ComparedTensor>,
    /// Tensors that could not be compared, each with the reason.
    pub unmatched: BTreeMap<String, String>,
    /// Tensors and files that were left out, each with the reason.
    pub skipped: BTreeMap<String, String>,
    /// The back end that did the sums.
    pub backend: Backend,
}

/// How far one tensor is from its twin, over all batches.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ComparedTensor {
    /// Its name in the reference.
    #[serde(skip)]
    pub name: String,
    /// The pairs of values that were compared.
    pub count: u64,
    /// The reference's power over the difference's, in dB; infinite if they are equal.
    pub sqnr: f64,
    /// The cosine of the angle between the two.
    pub cosine: f64,
    /// The mean squared difference.
    pub mse: f64,
    /// The share of reference values outside the other's extremes.
    pub clip_rate: f64,
    /// The divergence of their histograms, in nats.
    pub kld: f64,
    /// Pairs that were left out because the reference holds a mask.
    pub masked: u64,
    /// Pairs that were left out because a value is not finite.
    pub non_finite: u64,
    /// Those of them in which the two sides differ, as NaN does from a number. In `sqnr`, each
    /// counts as a value of average size that was lost altogether.
    pub broken: u64,
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    backend: String,
    tensors: Members<'a, &'a ComparedTensor>,
    unmatched: &'a Skipped,
    skipped: &'a Skipped,
}

impl Comparison {
    /// Writes what the command does for `--format json`.
    pub fn write_json(&self, sink: &mut Sink) -> Result<()> {
        let Self { tensors, unmatched, skipped, backend } = self;
        let tensors = Members(tensors.iter().map(|tensor| (&*tensor.name, tensor)).collect());
        let (version, backend) = (json::VERSION, backend.to_string());
        json::write(sink, &Document { version, backend, tensors, unmatched, skipped })
    }
}
