//! What smoothing needs to know of a tensor's channels.

use qcalib::Axis;
use qcalib::layer::Moments;

use super::patches::{sample_rows, tamed};
use super::runs::{Seen, Watcher};
use crate::error::Result;
use crate::job::Job;

/// The rows that stand for a tensor where each will get a scale.
const SAMPLED_ROWS: usize = 192;
/// A channel's usual reach in one run, over its reach in all: where its extremes can be trusted,
/// and where they cannot at all.
const STEADINESS: [f32; 2] = [0.85, 0.35];

/// How a tensor will be rounded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Float,
    Fixed,
    PerRow,
}

pub(super) struct Channels {
    tensor: String,
    axis: usize,
    rounded: Use,
    runs: usize,
    pub(super) moments: Moments,
    /// The sum of each channel's greatest magnitude in each run.
    reaches: Vec<f32>,
    /// Empty unless each row will get a scale.
    pub(super) rows: Vec<f32>,
}

impl Watcher for Channels {
    fn tensor(&self) -> &str {
        &self.tensor
    }

    fn see(&mut self, job: Job, seen: &Seen) -> Result<()> {
        let whole = Axis::of(seen.tensor.shape(), self.axis)?;
        let (width, mut own) = (whole.extent().max(1), Moments::new(whole.extent()));
        if whole.inner() == 1 {
            let x = match self.rounded {
                Use::Fixed => seen.values[..].into(),
                Use::Float | Use::PerRow => tamed(&seen.values, width),
            };
            own.observe(job.cpu, &x, Axis::new(x.len() / width, whole.extent(), 1)?)?;
            if self.rounded == Use::PerRow {
                sample_rows(&x, width, SAMPLED_ROWS.div_ceil(self.runs), seen.run, &mut self.rows);
            }
        } else {
            own.observe(job.cpu, seen.tensor.as_floats().unwrap_or_default(), whole)?;
        }
        self.reaches.iter_mut().zip(reach(&own)).for_each(|(sum, reach)| *sum += reach);
        Ok(self.moments.merge(&own)?)
    }
}

impl Channels {
    /// For a tensor with `count` channels along `axis`, that will be seen in this many `runs`.
    pub(super) fn new(tensor: &str, axis: usize, count: usize, rounded: Use, runs: usize) -> Self {
        let (moments, reaches) = (Moments::new(count), vec![0.0; count]);
        Self { tensor: tensor.into(), axis, rounded, runs, moments, reaches, rows: Vec::new() }
    }

    /// Channels that are as loud in one run as in the next will be so on other data. Deep in a
    /// network they are quiet until their feature shows, and the feeds may not show them all.
    pub(super) fn doubt(&self) -> f32 {
        let (runs, [steady, wild]) = (self.runs as f32, STEADINESS);
        let shares = self.reaches.iter().zip(reach(&self.moments));
        let shares = shares.map(|(sum, most)| sum / runs / most.max(f32::MIN_POSITIVE));
        let steadiness = shares.sum::<f32>() / self.reaches.len() as f32;
        ((steady - steadiness) / (steady - wild)).max(runs.sqrt().recip()).min(1.0)
    }
}

/// Each channel's greatest magnitude.
pub(super) fn reach(moments: &Moments) -> impl Iterator<Item = f32> {
    moments.min().into_iter().zip(moments.max()).map(|(min, max)| max.max(-min))
}
