//! The ways to choose a range.

mod fit;
mod guard;
mod kl;
mod lp;
mod percentile;

use gi_intrinsics::Cpu;
use qkernels::{Grid, Range};

pub(crate) use self::{fit::fitted, lp::Omitted};
use self::{fit::underflows, lp::Loss};
use crate::{Distribution, Error, bins::Key, bounds::Extremes};

/// How to choose a range.
///
/// The default, [`GUARDED`](Self::GUARDED), needs no tuning and gave the best models in our measurements.
///
/// ```
/// use qcalib::{Collector, Cpu, Grid, Method};
///
/// let cpu = Cpu::detect();
/// let x: Vec<f32> = (0..=1000).map(|i| i as f32).collect();
/// let mut seen = Collector::new();
/// seen.observe(cpu, &x)?;
///
/// let range = seen.range(cpu, Method::percentile(90.0)?, Grid::I8_SYMMETRIC)?;
/// assert!((range.high() - 900.0).abs() < 1.0);
/// # Ok::<(), qcalib::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Method(Kind);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Guarded,
    Lp { power: f64 },
    Mse,
    MinMax,
    Kl,
    Percentile { percent: f64 },
}

impl Default for Method {
    /// [`GUARDED`](Self::GUARDED).
    fn default() -> Self {
        Self::GUARDED
    }
}

impl Method {
    /// The least squared error, with a guard for each side whose largest values pile up at its
    /// end instead of thinning out. Such a pile is a feature that the model relies on, however
    /// little of the data it is, so clipping it is charged extra.
    pub const GUARDED: Self = Self(Kind::Guarded);

    /// The least expected squared error: [`lp`](Self::lp) with a power of 2.
    pub const MSE: Self = Self(Kind::Mse);

    /// [`lp`](Self::lp) with a power of 2.4, as in BRECQ and QDrop.
    pub const LP: Self = Self(Kind::Lp { power: 2.4 });

    /// The extremes, so that nothing is clipped.
    pub const MIN_MAX: Self = Self(Kind::MinMax);

    /// The threshold T of [`kl_search`](crate::kl_search) on the non-zero values; an asymmetric
    /// range is the extremes cut to ±T. The search has a group for every two codes of the grid,
    /// so 128 for 8 bits, and refuses a grid of more than 2048 codes.
    ///
    /// It clips rare, large values, which ruins transformers. As it reads the collector's bins, T
    /// can differ by several percent from that of an exact [`Histogram`](crate::Histogram).
    pub const KL: Self = Self(Kind::Kl);

    /// [`percentile`](Self::percentile) 99.999.
    pub const PERCENTILE: Self = Self(Kind::Percentile { percent: 99.999 });

    /// The least expected sum of |error|^`power`. A higher power clips less.
    ///
    /// Each end is one of 193 candidates, from its extreme down to a 64th of it. The range always
    /// holds zero.
    ///
    /// # Errors
    /// [`Error::Parameter`] unless 1 ≤ `power` ≤ 8.
    pub fn lp(power: f64) -> Result<Self, Error> {
        Error::check_parameter("the power", "from 1 to 8", power, (1.0..=8.0).contains(&power))?;
        Ok(Self(Kind::Lp { power }))
    }

    /// Keeps `percent` of the values, zeros among them: the smallest in magnitude on a symmetric
    /// grid, and otherwise all but half of the rest at each end.
    ///
    /// # Errors
    /// [`Error::Parameter`] unless 50 < `percent` ≤ 100.
    pub fn percentile(percent: f64) -> Result<Self, Error> {
        let valid = percent > 50.0 && percent <= 100.0;
        Error::check_parameter("the percentile", "above 50 and at most 100", percent, valid)?;
        Ok(Self(Kind::Percentile { percent }))
    }

    /// The power of the error that [`lp`](Self::lp) or [`MSE`](Self::MSE) minimizes.
    pub fn power(self) -> Option<f64> {
        match self.0 {
            Kind::Lp { power } => Some(power),
            Kind::Mse => Some(2.0),
            _ => None,
        }
    }

    /// The share of the values that [`percentile`](Self::percentile) keeps, in percent.
    pub fn percent(self) -> Option<f64> {
        match self.0 {
            Kind::Percentile { percent } => Some(percent),
            _ => None,
        }
    }

    /// `guarded`, `lp`, `mse`, `minmax`, `kl` or `percentile`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Guarded => "guarded",
            Kind::Lp { .. } => "lp",
            Kind::Mse => "mse",
            Kind::MinMax => "minmax",
            Kind::Kl => "kl",
            Kind::Percentile { .. } => "percentile",
        }
    }

    pub(crate) fn check(self, grid: Grid) -> Result<(), Error> {
        if self == Self::KL { kl::check(grid) } else { Ok(()) }
    }

    /// Among at most `count` values with these `ends`, the keys of each sign that the method need
    /// only know as [`Omitted`].
    pub(crate) fn gaps(
        self,
        ends: Extremes,
        count: usize,
        grid: Grid,
    ) -> Option<[core::ops::Range<Key>; 2]> {
        let loss = if self == Self::GUARDED { Loss::Guarded } else { Loss::Power(self.power()?) };
        (ends.magnitude() > 0.0).then(|| lp::gaps(ends, count, loss, grid))
    }

    /// `grid` must have passed [`check`](Self::check).
    pub(crate) fn choose(
        self,
        cpu: Cpu,
        values: &Distribution,
        omitted: Omitted,
        grid: Grid,
    ) -> Range {
        let whole = fitted(values.extremes(), grid);
        if underflows(whole, grid) {
            return whole;
        }
        let ends = match self.0 {
            Kind::Guarded => lp::choose(values, omitted, Loss::Guarded, grid),
            Kind::Lp { power } => lp::choose(values, omitted, Loss::Power(power), grid),
            Kind::Mse => lp::choose(values, omitted, Loss::Power(2.0), grid),
            Kind::MinMax => return whole,
            Kind::Kl => kl::choose(cpu, values, grid),
            Kind::Percentile { percent } => percentile::choose(values, percent, grid),
        };
        let range = fitted(ends, grid);
        if underflows(range, grid) { whole } else { range }
    }
}
