//! The rounding noise that one factor of a product sends to the output, as a function of how its
//! channels are scaled.

use alloc::vec::Vec;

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
    /// Whether all the rows share a grid after all.
    pub(super) joint: bool,
    /// What noise of unit variance in each channel costs, before scaling.
    pub(super) costs: Vec<f32>,
    /// Turns a sum of squared spans into the variance of the rounding.
    pub(super) coefficient: f64,
}

impl Source {
    pub(super) fn noise(&self, cpu: Cpu, factors: &[f32]) -> f64 {
        let gain = |factor: &f32| if self.divided { factor.recip() } else { *factor };
        let gains: Vec<f32> = factors.iter().map(gain).collect();
        let mut noise = 0.0;
        for panel in self.samples.chunks(gains.len()) {
            let blocks = panel.chunks(self.block).zip(gains.chunks(self.block));
            for ((rows, gains), costs) in blocks.zip(self.costs.chunks(self.block)) {
                let (low, high) = cpu.run(Extremes { rows, gains });
                let ends = low.iter().copied().zip(*high);
                let squared_span = |(low, high): (f32, f32)| {
                    square(if self.symmetric { 2.0 * high.max(-low) } else { high - low })
                };
                let squares: f64 = match self.joint {
                    true => {
                        squared_span(ends.fold((0.0, 0.0), |a, b| (a.0.min(b.0), a.1.max(b.1))))
                    }
                    false => ends.map(squared_span).sum(),
                };
                let costs = costs.iter().zip(gains).map(|(&c, &gain)| f64::from(c) / square(gain));
                noise += squares * costs.sum::<f64>();
            }
        }
        noise * self.coefficient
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
