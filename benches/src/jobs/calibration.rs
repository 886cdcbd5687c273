//! Jobs of `qcalib`: histograms, collectors and range searches.

use anyhow::Result;
use qcalib::{ChannelCollector, Collector, Cpu, FirstBin, Float, Grid, Histogram, Method};
use qcalib::{bf16, f16};

use super::job::{Job, Layout, axis};
use crate::call::{BoxedCall, returning, updating};
use crate::case::Case;
use crate::data::Data;
use crate::results::Tolerance;

pub(super) fn jobs() -> Vec<Job> {
    // A value on the edge of a bin may fall on either side.
    let counts = |_: &_| Tolerance { absolute: 4.0, relative: 1e-3 };
    let percentile = |_: &_| Tolerance::ONE_PERCENT;
    vec![
        Job::new("histogram/gaussian", &[Data::Floats], histogram).within(counts).raced(),
        Job::new("histogram/relu", &[Data::Relu], histogram).within(counts).raced(),
        Job::new("collect/gaussian", &[Data::Floats], collect::<f32>).within(percentile).raced(),
        Job::new("collect/relu", &[Data::Relu], collect::<f32>).within(percentile).raced(),
        Job::new("collect/f16", &[Data::F16], collect::<f16>),
        Job::new("collect/bf16", &[Data::Bf16], collect::<bf16>),
        Job::new("collect_per_channel", &[Data::Floats], collect_per_channel)
            .laid_out(Layout::Rows(4096)),
    ]
}

fn histogram(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let x = case.input::<f32>(0);
    Ok(updating(
        Histogram::new(),
        move |histogram| {
            // A new one has to find its top, as the peers do.
            *histogram = Histogram::new();
            Ok(histogram.accumulate(cpu, x)?)
        },
        |histogram| Ok(histogram.counts().iter().map(|&count| count as f32).collect()),
    ))
}

/// No peer has the collector's bins, so the output to compare is the 99th percentile of |x|.
fn collect<F: Float>(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let x = case.input::<F>(0);
    Ok(updating(
        Collector::new(),
        move |seen| Ok(seen.observe(cpu, x)?),
        move |seen| {
            Ok(vec![seen.range(cpu, Method::percentile(99.0)?, Grid::I8_SYMMETRIC)?.high()])
        },
    ))
}

/// Each row is a channel, as in a weight matrix.
fn collect_per_channel(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, rows) = (case.input::<f32>(0), axis(case)?);
    let channels = qcalib::Axis::new(1, rows.outer(), rows.extent())?;
    Ok(returning(move || {
        let mut seen = ChannelCollector::new(channels.extent())?;
        seen.observe(cpu, x, channels)?;
        Ok([seen.whole().count()])
    }))
}

/// The 2048 counts of a tensor.
pub fn counts_of(tensor: &[f32]) -> Result<Vec<f64>> {
    let mut histogram = Histogram::new();
    histogram.accumulate(Cpu::detect(), tensor)?;
    Ok(histogram.counts().to_vec())
}

/// Our search. Its output is the number of bins kept.
pub fn kl_search(cpu: Cpu, counts: &[f64]) -> BoxedCall<'_> {
    returning(move || Ok([qcalib::kl_search(cpu, counts, 1.0, FirstBin::Keep)?.bin]))
}

/// The search that evaluates every candidate bin by bin.
pub fn literal_kl_search(counts: &[f64]) -> BoxedCall<'_> {
    returning(move || Ok([testkit::reference::kl_search(counts).0]))
}

/// The choice of an asymmetric range for a tensor that has been collected.
pub fn choose_range(cpu: Cpu, tensor: &[f32], method: Method) -> Result<BoxedCall<'static>> {
    let mut seen = Collector::new();
    seen.observe(cpu, tensor)?;
    Ok(returning(move || Ok([seen.range(cpu, method, Grid::I8)?.high()])))
}
