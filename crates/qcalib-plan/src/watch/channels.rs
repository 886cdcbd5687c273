//! What smoothing and rotation need to know of a tensor's channels.

use std::borrow::Cow;

use qcalib::layer::Moments;
use qcalib::{Axis, Cpu};

use super::rows::{sample_rows, squares, without_outlier_rows};
use crate::error::{Error, Result};
use crate::subject::{Seen, Watcher};
use crate::tuning;

/// How a tensor will be rounded, at best.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    None,
    Fixed,
    PerRow,
}

pub(crate) struct Channels {
    tensors: Vec<String>,
    /// `None` for the last, where a product has its inputs.
    axis: Option<usize>,
    pub(crate) rounding: Rounding,
    runs: usize,
    pub(crate) moments: Moments,
    /// The sum of each channel's greatest magnitude in each sighting, and their number.
    reaches: Vec<f32>,
    sightings: usize,
    /// Of a product's input that is rounded.
    pub(crate) rows: Vec<f32>,
}

impl Channels {
    /// For tensors with `count` channels along `axis`, that will be seen in this many `runs`.
    pub(crate) fn new(
        tensors: Vec<String>,
        axis: Option<usize>,
        count: usize,
        rounding: Rounding,
        runs: usize,
    ) -> Self {
        let (moments, reaches) = (Moments::new(count), vec![0.0; count]);
        Self { tensors, axis, rounding, runs, moments, reaches, sightings: 0, rows: Vec::new() }
    }

    /// From 0 to 1, how little the channels' extremes can be trusted.
    ///
    /// Channels that are as loud in one run as in the next will be so on other data. Deep in a
    /// network they are quiet until their feature shows, and the feeds may not show them all.
    pub(crate) fn uncertainty(&self) -> f32 {
        let sightings = self.sightings.max(1) as f32;
        let shares = self.reaches.iter().zip(reach(&self.moments));
        let shares = shares.map(|(sum, most)| sum / sightings / most.max(f32::MIN_POSITIVE));
        let steadiness = shares.sum::<f32>() / self.reaches.len() as f32;
        let uncertainty = (tuning::STEADY - steadiness) / (tuning::STEADY - tuning::UNSTEADY);
        uncertainty.max((self.runs as f32).sqrt().recip()).min(1.0)
    }

    fn see_rows(&mut self, cpu: Cpu, seen: Seen, own: &mut Moments) -> Result<()> {
        let width = self.moments.channels();
        let rows = match self.rounding {
            // One scale must hold the longest rows too.
            Rounding::Fixed => Cow::from(seen.rows),
            Rounding::None | Rounding::PerRow => without_outlier_rows(seen.rows.into(), width),
        };
        own.observe(cpu, &rows, Axis::new(rows.len() / width, width, 1)?)?;
        // A loop may show the tensor many times a run.
        let is_full = self.rows.len() > 4 * tuning::SAMPLED_ROWS * width;
        if self.rounding == Rounding::None || is_full {
            return Ok(());
        }
        let count = tuning::SAMPLED_ROWS.div_ceil(self.runs);
        self.rows.extend(sample_rows(&rows, width, count, seen.run));
        if self.rounding == Rounding::Fixed && rows.len() > count * width {
            let longest = rows.chunks(width).max_by(|a, b| squares(a).total_cmp(&squares(b)));
            self.rows.extend_from_slice(longest.unwrap_or_default());
        }
        Ok(())
    }
}

impl Watcher for Channels {
    fn tensors(&self) -> &[String] {
        &self.tensors
    }

    fn see(&mut self, cpu: Cpu, seen: Seen) -> Result<()> {
        let mut own = Moments::new(self.moments.channels());
        let outcome = match self.axis {
            None => self.see_rows(cpu, seen, &mut own),
            Some(axis) => {
                let axis = Axis::of(seen.whole.shape, axis)?;
                own.observe(cpu, seen.whole.values, axis).map_err(Error::from)
            }
        };
        outcome?;
        self.sightings += 1;
        self.reaches.iter_mut().zip(reach(&own)).for_each(|(sum, reach)| *sum += reach);
        Ok(self.moments.merge(&own)?)
    }
}

/// Each channel's greatest magnitude.
fn reach(moments: &Moments) -> impl Iterator<Item = f32> {
    moments.min().into_iter().zip(moments.max()).map(|(min, max)| max.max(-min))
}
