//! The rounding noise that one factor of a product sends to the output, as a function of how its
//! channels are scaled.

use alloc::vec::Vec;
use core::ops::Range;

use gi_intrinsics::{Cpu, Kernel, Simd};

use super::panel::{Row, WIDTH};

/// Rows of values that are each rounded on a grid of their own, which clips nothing.
#[derive(Clone, Debug)]
pub(super) struct Source {
    /// Panels with a row for each channel, and a lane for each sampled row.
    pub(super) samples: Vec<Row>,
    /// Whether factors divide these values (inputs) or multiply them (weights).
    pub(super) divided: bool,
    /// The channels that share a grid.
    pub(super) block: usize,
    pub(super) symmetric: bool,
    /// Whether there are just two rows, the least values and the greatest, on one grid.
    pub(super) joint: bool,
    /// What noise of unit variance in each channel costs, before scaling.
    pub(super) costs: Vec<f32>,
    /// Turns a sum of squared spans into the variance of the rounding.
    pub(super) coefficient: f64,
}

impl Source {
    pub(super) fn noise(&self, cpu: Cpu, factors: &[f32]) -> f64 {
        let mut noise = 0.0;
        self.for_each_grid(cpu, factors, |_, _, _, own| noise += own);
        noise
    }

    /// Adds the noise of each grid to the channel whose value makes it so wide.
    pub(super) fn blame(&self, cpu: Cpu, factors: &[f32], blames: &mut [f64]) {
        let gains = self.gains(factors);
        self.for_each_grid(cpu, factors, |panel, block, lane, noise| {
            let size = |&channel: &usize| (panel[channel][lane] * gains[channel]).abs();
            block
                .max_by(|a, b| size(a).total_cmp(&size(b)))
                .inspect(|&channel| blames[channel] += noise);
        });
    }

    /// Takes a channel out of every grid.
    pub(super) fn leave_out(&mut self, channel: usize) {
        self.samples
            .iter_mut()
            .skip(channel)
            .step_by(self.costs.len())
            .for_each(|row| *row = Row::ZERO);
        self.costs[channel] = 0.0;
    }

    fn gains(&self, factors: &[f32]) -> Vec<f32> {
        factors.iter().map(|&factor| if self.divided { factor.recip() } else { factor }).collect()
    }

    /// Calls `visit(panel, channels, lane, noise)`.
    fn for_each_grid(
        &self,
        cpu: Cpu,
        factors: &[f32],
        mut visit: impl FnMut(&[Row], Range<usize>, usize, f64),
    ) {
        let gains = self.gains(factors);
        for first in (0..gains.len()).step_by(self.block) {
            let block = first..gains.len().min(first + self.block);
            let costs = block.clone().map(|at| f64::from(self.costs[at]) / square(gains[at]));
            let cost = costs.sum::<f64>() * self.coefficient;
            for panel in self.samples.chunks(gains.len()) {
                let (rows, gains) = (&panel[block.clone()], &gains[block.clone()]);
                let (mut low, mut high) = cpu.run(Extremes { rows, gains });
                if self.joint {
                    (low[1], high[0]) = (low[0], high[1]);
                }
                for (lane, (low, high)) in low.iter().zip(*high).enumerate() {
                    let span = if self.symmetric { 2.0 * high.max(-low) } else { high - low };
                    visit(panel, block.clone(), lane, square(span) * cost);
                }
            }
        }
    }
}

pub(super) fn square(x: f32) -> f64 {
    f64::from(x) * f64::from(x)
}

/// The least and the greatest of each lane's scaled values and zero.
struct Extremes<'a> {
    rows: &'a [Row],
    gains: &'a [f32],
}

impl Kernel for Extremes<'_> {
    type Output = (Row, Row);

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> (Row, Row) {
        let (mut low, mut high) = (Row::ZERO, Row::ZERO);
        for (row, &gain) in self.rows.iter().zip(self.gains) {
            for lane in (0..WIDTH).step_by(simd.lanes::<f32>()) {
                let x = simd.load(&row[..], lane) * simd.splat(gain);
                x.min(simd.load(&low[..], lane)).store(&mut low[..], lane);
                x.max(simd.load(&high[..], lane)).store(&mut high[..], lane);
            }
        }
        (low, high)
    }
}
