//! The `kl` method: the entropy search on a collector's bins.

use alloc::vec;

use gi_intrinsics::Cpu;
use qkernels::Grid;

use crate::{Distribution, Error, Histogram, bounds::Extremes, distribution, histogram};

pub(super) fn check(grid: Grid) -> Result<(), Error> {
    let codes = u64::from(super::fit::steps(grid)) + 1;
    if codes > Histogram::BINS as u64 { Err(Error::GridTooFine { codes }) } else { Ok(()) }
}

/// Some value must be non-zero.
pub(super) fn choose(cpu: Cpu, values: &Distribution, grid: Grid) -> Extremes {
    let Extremes { min, max } = values.extremes();
    let top = values.extremes().magnitude();
    let mut counts = vec![0.0; Histogram::BINS];
    let non_zero = values.negative.iter().chain(&values.positive).copied();
    distribution::spread(non_zero, 0.0, top, &mut counts);

    let groups = super::fit::steps(grid) as usize / 2 + 1;
    let (kept, _) = histogram::least_divergence(cpu, &counts, groups);
    let threshold = (f64::from(top) * kept as f64 / Histogram::BINS as f64) as f32;
    Extremes { min: min.clamp(-threshold, threshold), max: max.clamp(-threshold, threshold) }
}
