//! A tensor's fixed scale, or the zero point for a scale in each row, and the noise of either.

use qcalib::{Axis, Collector, Filter, Grid, Method};
use qkernels::{choose_params, reduce};

use super::agreement::noise_at;
use super::runs::{Seen, Watcher};
use crate::error::{Result, ensure};
use crate::job::Job;

/// The zero points that are tried for rows. The first and the last clip one sign.
const ZERO_POINTS: [u8; 16] = [0, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 192, 224, 255];

pub(super) struct Spread {
    tensor: String,
    values: Collector,
    /// For each zero point, the sum of the rows' squared steps; and the rows.
    steps: Option<([f64; ZERO_POINTS.len()], usize)>,
}

/// How a tensor is best rounded. Noise is over its power.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rounding {
    pub(super) power: f64,
    pub(super) fixed: (f32, i32),
    pub(super) fixed_noise: f64,
    pub(super) per_row: Option<(u8, f64)>,
}

impl Watcher for Spread {
    fn tensor(&self) -> &str {
        &self.tensor
    }

    fn see(&mut self, job: Job, seen: &Seen) -> Result<()> {
        self.values.observe(job.cpu, &seen.values)?;
        ensure!(self.values.non_finite() == 0, "holds non-finite values (NaN or infinity)");
        let width = seen.tensor.shape().last().copied().unwrap_or(1);
        let Some((sums, count)) = self.steps.as_mut().filter(|_| width > 0) else { return Ok(()) };
        let rows = Axis::new(seen.values.len() / width, width, 1)?;
        let (mut lows, mut highs) = (vec![0.0; rows.outer()], vec![0.0; rows.outer()]);
        reduce::min(job.cpu, &seen.values, rows, &mut lows)?;
        reduce::max(job.cpu, &seen.values, rows, &mut highs)?;
        *count += rows.outer();
        for (low, high) in lows.into_iter().zip(highs) {
            for (sum, zero_point) in sums.iter_mut().zip(ZERO_POINTS) {
                let step = |end: f32, codes: u8| {
                    if end > 0.0 { f64::from(end) / f64::from(codes) } else { 0.0 }
                };
                *sum += step(-low, zero_point).max(step(high, u8::MAX - zero_point)).powi(2);
            }
        }
        Ok(())
    }
}

impl Spread {
    pub(super) fn new(tensor: &str, by_rows: bool) -> Self {
        Self {
            tensor: tensor.into(),
            values: Collector::new(),
            steps: by_rows.then(Default::default),
        }
    }

    pub(super) fn rounding(&self, job: Job, grid: Grid) -> Result<Rounding> {
        ensure!(self.values.count() > 0, "tensor {} is empty in every feed", self.tensor);
        // What a layer multiplies is no mask, however negative.
        let values = self.values.distribution(Filter::default().keep_masks(true))?;
        let range = values.range(job.cpu, Method::default(), grid)?;
        let power = values.mean().powi(2) + values.std().powi(2);
        let best_for_rows = |(sums, rows): ([f64; ZERO_POINTS.len()], usize)| {
            let (zero_point, sum) =
                ZERO_POINTS.into_iter().zip(sums).min_by(|a, b| a.1.total_cmp(&b.1))?;
            // Zeros have a code of their own.
            let noise = sum / rows as f64 / 12.0 * (1.0 - values.sparsity());
            (power > 0.0).then_some((zero_point, noise / power))
        };
        Ok(Rounding {
            power,
            fixed: choose_params(range, grid),
            fixed_noise: noise_at(values.estimate(range, grid).sqnr),
            per_row: self.steps.and_then(best_for_rows),
        })
    }
}
