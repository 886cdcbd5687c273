//! Results as JSON. Scripts rely on these fields: add to them, and never change one.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use crate::calibration::{Calibration, Plan, Tensor};
use crate::input::Skipped;
use crate::warnings;

pub(crate) const VERSION: u32 = 1;

/// An object whose members keep their order.
pub(crate) struct Members<'a, T>(pub(crate) Vec<(&'a str, T)>);

impl<T: Serialize> Serialize for Members<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// Infinities become `null`.
pub(crate) fn write(out: &mut dyn Write, document: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, document)?;
    writeln!(out)
}

/// The f32's exact value, whichever precision it is read at. Adding zero drops the sign of -0.
pub(crate) fn exact(value: f32) -> f64 {
    f64::from(value) + 0.0
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    method: &'a str,
    r#type: &'a str,
    symmetric: bool,
    reduce_range: bool,
    axis: Option<isize>,
    backend: String,
    tensors: Members<'a, Record>,
    skipped: &'a Skipped,
}

#[derive(Serialize)]
struct Record {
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
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum PerChannel<T> {
    Whole(T),
    List(Vec<T>),
}

impl<T: Copy> PerChannel<T> {
    fn new(plan: Plan, values: impl IntoIterator<Item = T>) -> Self {
        let values = Vec::from_iter(values);
        if plan.axis.is_some() { Self::List(values) } else { Self::Whole(values[0]) }
    }
}

pub(crate) fn calibration(out: &mut dyn Write, calibration: &Calibration) -> io::Result<()> {
    let Calibration { plan, cpu, tensors, skipped } = calibration;
    let document = Document {
        version: VERSION,
        method: plan.method.name(),
        r#type: plan.code_type.name(),
        symmetric: plan.grid.is_symmetric(),
        reduce_range: plan.is_reduced(),
        axis: plan.axis,
        backend: cpu.backend().to_string(),
        tensors: Members(tensors.iter().map(|t| (t.name.as_str(), record(t, *plan))).collect()),
        skipped,
    };
    write(out, &document)
}

fn record(tensor: &Tensor, plan: Plan) -> Record {
    let Tensor { statistics, ranges, quantizer, cost, .. } = tensor;
    Record {
        count: statistics.count,
        min: statistics.min + 0.0,
        max: statistics.max + 0.0,
        mean: statistics.mean,
        std: statistics.std,
        sparsity: statistics.sparsity,
        low: PerChannel::new(plan, ranges.iter().map(|range| exact(range.low()))),
        high: PerChannel::new(plan, ranges.iter().map(|range| exact(range.high()))),
        scale: PerChannel::new(plan, quantizer.scales().into_iter().map(exact)),
        zero_point: PerChannel::new(plan, quantizer.zero_points()),
        sqnr: cost.sqnr,
        cosine: cost.cosine,
        clip_rate: cost.clip_rate,
        measured: cost.measured,
        masked: statistics.masked,
        non_finite: statistics.non_finite,
        warnings: warnings::of(tensor, plan),
    }
}
