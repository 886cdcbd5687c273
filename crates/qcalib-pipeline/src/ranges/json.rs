//! A calibration as JSON.

use qcalib_io::Sink;
use serde::Serialize;

use super::result::{CalibratedTensor, Calibration};
use crate::error::Result;
use crate::job::Skipped;
use crate::json::{self, Members, exact};

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    method: &'a str,
    power: Option<f64>,
    percentile: Option<f64>,
    r#type: &'a str,
    symmetric: bool,
    reduce_range: bool,
    axis: Option<isize>,
    backend: String,
    tensors: Members<'a, Record<'a>>,
    skipped: &'a Skipped,
}

#[derive(Serialize)]
struct Record<'a> {
    count: u64,
    min: f64,
    max: f64,
    mean: f64,
    std: f64,
    sparsity: f64,
    low: PerChannel<f64>,
    high: PerChannel<f64>,
    scale: PerChannel<f64>,
    zero_point: PerChannel<i32>,
    sqnr: f64,
    cosine: f64,
    clip_rate: f64,
    measured: bool,
    masked: u64,
    non_finite: u64,
    warnings: &'a [String],
}

#[derive(Serialize)]
#[serde(untagged)]
enum PerChannel<T> {
    Whole(T),
    List(Vec<T>),
}

impl<T: Copy> PerChannel<T> {
    fn new(is_list: bool, values: impl IntoIterator<Item = T>) -> Self {
        let values = Vec::from_iter(values);
        if is_list { Self::List(values) } else { Self::Whole(values[0]) }
    }
}

impl Calibration {
    /// Writes what the command does for `--format json`.
    pub fn write_json(&self, sink: &mut Sink) -> Result<()> {
        let Self { tensors, skipped, scheme, axis, backend, .. } = self;
        let records = tensors.iter().map(|tensor| (&*tensor.name, record(tensor, axis.is_some())));
        let document = Document {
            version: json::VERSION,
            method: scheme.method.name(),
            power: scheme.method.power(),
            percentile: scheme.method.percent(),
            r#type: scheme.code_type.name(),
            symmetric: scheme.symmetric,
            reduce_range: scheme.reduce_range,
            axis: *axis,
            backend: backend.to_string(),
            tensors: Members(records.collect()),
            skipped,
        };
        json::write(sink, &document)
    }
}

fn record(tensor: &CalibratedTensor, is_list: bool) -> Record<'_> {
    let CalibratedTensor { statistics, ranges, quantizer, cost, .. } = tensor;
    Record {
        count: statistics.count,
        min: statistics.min + 0.0,
        max: statistics.max + 0.0,
        mean: statistics.mean,
        std: statistics.std,
        sparsity: statistics.sparsity,
        low: PerChannel::new(is_list, ranges.iter().map(|range| exact(range.low()))),
        high: PerChannel::new(is_list, ranges.iter().map(|range| exact(range.high()))),
        scale: PerChannel::new(is_list, quantizer.scales().into_iter().map(exact)),
        zero_point: PerChannel::new(is_list, quantizer.zero_points()),
        sqnr: cost.sqnr,
        cosine: cost.cosine,
        clip_rate: cost.clip_rate,
        measured: cost.measured,
        masked: statistics.masked,
        non_finite: statistics.non_finite,
        warnings: &tensor.warnings,
    }
}
