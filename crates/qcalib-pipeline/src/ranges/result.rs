//! The outcome of a calibration.

use std::collections::BTreeMap;

use qcalib::{Backend, Meter, Method, Outlier, Range};

use super::quantizer::Quantizer;
use crate::scheme::Scheme;

/// The ranges that a job chose, and what they cost.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Calibration {
    /// In the order of the graph if a model was run, and otherwise by name.
    pub tensors: Vec<CalibratedTensor>,
    /// Tensors and files that were left out, each with the reason.
    pub skipped: BTreeMap<String, String>,
    /// How the ranges were chosen.
    pub scheme: Scheme,
    /// The axis that was asked for.
    pub axis: Option<isize>,
    /// The back end that did the work.
    pub backend: Backend,
}

/// One tensor's ranges.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CalibratedTensor {
    /// Its name in the files or the model.
    pub name: String,
    /// What its values are like.
    pub statistics: Statistics,
    /// The axis of its channels. `None` if none was asked for, or its extent varies between batches.
    pub axis: Option<isize>,
    /// One for each channel, or one in all.
    pub ranges: Vec<Range>,
    /// What quantizing it loses.
    pub cost: Cost,
    /// What is wrong with it, and what to do about that.
    pub warnings: Vec<String>,
    pub(crate) quantizer: Quantizer,
    /// Until the second pass, if that is to measure this tensor.
    pub(crate) meter: Option<Meter>,
    pub(crate) outlier: Option<Outlier>,
    /// The share of its values that are far too small for its scale, if it joins two kinds.
    pub(crate) crushed: Option<f64>,
    pub(crate) dead_channels: Vec<usize>,
    /// Whether an end of a range is infinite once restored.
    pub(crate) overflows: bool,
    pub(crate) detail: Option<Detail>,
}

/// Figures of a tensor's values, leaving out the masked and the non-finite ones.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// How many there are.
    pub count: u64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    /// Their mean; an estimate unless the cost was measured.
    pub mean: f64,
    /// The population's standard deviation; likewise.
    pub std: f64,
    /// The share of zeros.
    pub sparsity: f64,
    /// How many were left out as attention masks.
    pub masked: u64,
    /// How many were left out as NaN or infinite.
    pub non_finite: u64,
}

/// What quantizing loses. The figures are NaN if neither an output nor a warning needed them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// Signal to quantization noise, in dB; infinite if nothing is lost.
    pub sqnr: f64,
    /// Between the values and their restored copies.
    pub cosine: f64,
    /// The share of values that are clipped.
    pub clip_rate: f64,
    /// False if the figures are estimated from the histogram.
    pub measured: bool,
}

impl Cost {
    pub(crate) const UNKNOWN: Self =
        Self { sqnr: f64::NAN, cosine: f64::NAN, clip_rate: f64::NAN, measured: false };
}

/// What only the report shows.
#[derive(Clone, Debug)]
pub(crate) struct Detail {
    pub(crate) span: Range,
    /// Over equal bins of `span`.
    pub(crate) counts: Vec<f64>,
    pub(crate) alternatives: Vec<Alternative>,
}

#[derive(Clone, Debug)]
pub(crate) struct Alternative {
    pub(crate) method: Method,
    pub(crate) envelope: Range,
    pub(crate) cost: Cost,
}

impl Calibration {
    /// Such as "guarded, asymmetric i8, per tensor".
    pub fn describe(&self) -> String {
        let Scheme { method, symmetric, code_type, reduce_range } = self.scheme;
        let symmetry = if symmetric { "symmetric" } else { "asymmetric" };
        let reduced = if reduce_range { " with reduced range" } else { "" };
        let unit = self.axis.map_or("tensor".into(), |axis| format!("channel of axis {axis}"));
        format!("{}, {symmetry} {}{reduced}, per {unit}", method.name(), code_type.name())
    }

    /// The tensors with their places in the usual order, lowest SQNR first.
    pub(crate) fn worst_first(&self) -> Vec<(usize, &CalibratedTensor)> {
        let mut tensors = Vec::from_iter(self.tensors.iter().enumerate());
        tensors.sort_by(|(_, a), (_, b)| a.cost.sqnr.total_cmp(&b.cost.sqnr));
        tensors
    }

    /// Every warning after its tensor's name, those of the worst tensors first.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let named = self.worst_first().into_iter().flat_map(|(_, tensor)| {
            tensor.warnings.iter().map(|warning| format!("{}: {warning}", tensor.name))
        });
        named.collect()
    }
}

impl CalibratedTensor {
    /// One for each range: a code q stands for scale × (q − zero point).
    pub fn scales(&self) -> Vec<f32> {
        self.quantizer.scales()
    }

    /// One for each range.
    pub fn zero_points(&self) -> Vec<i32> {
        self.quantizer.zero_points()
    }

    /// The least range that holds those of all channels.
    pub fn envelope(&self) -> Range {
        envelope(&self.ranges)
    }
}

/// The least range that holds all of these.
pub(crate) fn envelope(ranges: &[Range]) -> Range {
    let low = ranges.iter().map(|range| range.low()).reduce(f32::min).unwrap_or_default();
    let high = ranges.iter().map(|range| range.high()).reduce(f32::max).unwrap_or_default();
    Range::new(low, high).expect("the ends of valid ranges are finite and in order")
}
