//! The steps that rows would get, if each had a scale of its own.

use qcalib::{Axis, Cpu};
use qkernels::reduce;

use crate::error::Result;
use crate::tuning::ZERO_POINTS;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowSteps {
    /// For each zero point, the sum of the rows' squared steps.
    sums: [f64; ZERO_POINTS.len()],
    rows: usize,
}

/// A zero point for all rows, and the variance of the rounding that it leaves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowGrid {
    pub(crate) zero_point: u8,
    pub(crate) variance: f64,
}

impl RowSteps {
    pub(crate) fn observe(&mut self, cpu: Cpu, x: &[f32], width: usize) -> Result<()> {
        if x.is_empty() {
            return Ok(());
        }
        let rows = Axis::new(x.len() / width, width, 1)?;
        let (mut lows, mut highs) = (vec![0.0; rows.outer()], vec![0.0; rows.outer()]);
        reduce::min(cpu, x, rows, &mut lows)?;
        reduce::max(cpu, x, rows, &mut highs)?;
        self.rows += rows.outer();
        // With no codes for a sign that occurs, the step is infinite.
        let step = |end: f32, codes: u8| match end > 0.0 {
            true => f64::from(end) / f64::from(codes),
            false => 0.0,
        };
        for (low, high) in lows.into_iter().zip(highs) {
            for (sum, zero_point) in self.sums.iter_mut().zip(ZERO_POINTS) {
                *sum += step(-low, zero_point).max(step(high, u8::MAX - zero_point)).powi(2);
            }
        }
        Ok(())
    }

    /// The zero point with the least noise, of those that are `allowed`.
    pub(crate) fn best(&self, allowed: impl Fn(u8) -> bool) -> Option<RowGrid> {
        let grids = ZERO_POINTS.into_iter().zip(self.sums).map(|(zero_point, sum)| RowGrid {
            zero_point,
            variance: sum / self.rows.max(1) as f64 / 12.0,
        });
        let grids = grids.filter(|grid| allowed(grid.zero_point));
        grids.min_by(|a, b| a.variance.total_cmp(&b.variance))
    }
}
