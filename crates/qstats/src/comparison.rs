//! How far a restored tensor is from its original.

use gi_intrinsics::Cpu;

use crate::{
    Element, Error,
    pair_sums::{ALL, ANGLE, NOISE, PairSums, SIGNAL},
    survey::{EXTREMES, OUTSIDE, Survey},
};

/// What [`compare`] and [`RunningComparison`] report.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// As [`cosine`].
    pub cosine: f64,
    /// As [`mse`].
    pub mse: f64,
    /// As [`sqnr`], in dB. It may be infinite.
    pub sqnr: f64,
    /// As [`clip_rate`].
    pub clip_rate: f64,
}

/// All the error figures of the original `a` and its restored copy `b`. One pass over the two
/// gives them, after a quick one over `b` for its extremes.
///
/// # Errors
/// [`Error::Length`], [`Error::Empty`], [`Error::NonFinite`].
///
/// ```
/// let cost = qstats::compare(qstats::Cpu::detect(), &[6_i8, 8], &[6, 7])?;
/// assert_eq!((cost.mse, cost.sqnr, cost.clip_rate), (0.5, 20.0, 0.5));
/// assert!(cost.cosine > 0.997);
/// # Ok::<(), qstats::Error>(())
/// ```
pub fn compare<T: Element>(cpu: Cpu, a: &[T], b: &[T]) -> Result<Comparison, Error> {
    RunningComparison(PairSums::with_bounds::<T, ALL>(cpu, a, b, clip_bounds(cpu, a, b)?)?).finish()
}

/// The cosine similarity Σab / √(Σa²·Σb²), clamped to [−1, 1].
///
/// It is 1 if both slices are all zero, and 0 if just one is. There is no epsilon, so tiny values
/// count like any others.
///
/// # Errors
/// [`Error::Length`], [`Error::Empty`], [`Error::NonFinite`].
pub fn cosine<T: Element>(cpu: Cpu, a: &[T], b: &[T]) -> Result<f64, Error> {
    PairSums::of::<T, ANGLE>(cpu, a, b).map(PairSums::cosine)
}

/// The mean squared error, Σ(a − b)² / n.
///
/// # Errors
/// [`Error::Length`], [`Error::Empty`], [`Error::NonFinite`].
pub fn mse<T: Element>(cpu: Cpu, a: &[T], b: &[T]) -> Result<f64, Error> {
    PairSums::of::<T, NOISE>(cpu, a, b).map(PairSums::mse)
}

/// The signal-to-quantization-noise ratio of the original `a` and its restored copy `b`:
/// 10·log₁₀(Σa² / Σ(a − b)²) dB.
///
/// It is +∞ if the two are equal, and otherwise −∞ if `a` is all zero.
///
/// # Errors
/// [`Error::Length`], [`Error::Empty`], [`Error::NonFinite`].
pub fn sqnr<T: Element>(cpu: Cpu, a: &[T], b: &[T]) -> Result<f64, Error> {
    PairSums::of::<T, { SIGNAL | NOISE }>(cpu, a, b).map(PairSums::sqnr)
}

/// The fraction of the original `a` that lies strictly below the least value of its restored copy
/// `b`, or strictly above the greatest.
///
/// # Errors
/// [`Error::Length`], [`Error::Empty`], [`Error::NonFinite`].
pub fn clip_rate<T: Element>(cpu: Cpu, a: &[T], b: &[T]) -> Result<f64, Error> {
    let clipped = Survey::with_bounds::<T, OUTSIDE>(cpu, a, clip_bounds(cpu, a, b)?)?.counted;
    Ok(clipped as f64 / a.len() as f64)
}

fn clip_bounds<T: Element>(cpu: Cpu, a: &[T], b: &[T]) -> Result<[f64; 2], Error> {
    let extremes = Survey::of_second::<T, EXTREMES>(cpu, a, b)?;
    Ok([extremes.min, extremes.max])
}

impl PairSums {
    fn cosine(self) -> f64 {
        match (self.signal == 0.0, self.restored == 0.0) {
            (true, true) => 1.0,
            // One root, so that equal slices give exactly 1. The product stays within 2^±640.
            (false, false) => (self.dot / libm::sqrt(self.signal * self.restored)).clamp(-1.0, 1.0),
            _ => 0.0,
        }
    }

    fn mse(self) -> f64 {
        self.noise / self.count as f64
    }

    fn sqnr(self) -> f64 {
        if self.noise == 0.0 { f64::INFINITY } else { 10.0 * libm::log10(self.signal / self.noise) }
    }
}

/// A [`compare`] of data that arrives in pieces, in one pass and constant memory.
///
/// A piece does not show the extremes of the whole restored tensor, so it comes with the bounds
/// that its clip rate is counted against. Counts stop at `u64::MAX`.
///
/// ```
/// let cpu = qstats::Cpu::detect();
/// let mut running = qstats::RunningComparison::new();
/// running.observe(cpu, &[0.5_f32, 3.0], &[0.5, 1.0], -1.0, 1.0)?;
/// running.observe(cpu, &[0.0_f32, -1.0], &[0.0, -1.0], -1.0, 1.0)?;
/// let cost = running.finish()?;
/// assert_eq!((cost.mse, cost.clip_rate), (1.0, 0.25));
/// # Ok::<(), qstats::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunningComparison(PairSums);

impl RunningComparison {
    /// One that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes in one more piece, which may be empty, of the original `a` and its restored copy `b`.
    /// Values of `a` strictly below `low` or strictly above `high` count as clipped; the bounds
    /// may be infinite.
    ///
    /// # Errors
    /// [`Error::Bounds`], [`Error::Length`] and [`Error::NonFinite`], which leave `self` as it was.
    pub fn observe<T: Element>(
        &mut self,
        cpu: Cpu,
        a: &[T],
        b: &[T],
        low: f64,
        high: f64,
    ) -> Result<(), Error> {
        if low.is_nan() || high.is_nan() || low > high {
            return Err(Error::Bounds { low, high });
        }
        if !a.is_empty() || !b.is_empty() {
            self.0 = self.0.merge(PairSums::with_bounds::<T, ALL>(cpu, a, b, [low, high])?);
        }
        Ok(())
    }

    /// Takes in all that `other` has seen.
    pub fn merge(&mut self, other: &Self) {
        self.0 = self.0.merge(other.0);
    }

    /// The comparison of the values so far. More may follow.
    ///
    /// # Errors
    /// [`Error::Empty`] if there were none.
    pub fn finish(&self) -> Result<Comparison, Error> {
        let sums = self.0;
        if sums.count == 0 {
            return Err(Error::Empty);
        }
        let clip_rate = sums.clipped as f64 / sums.count as f64;
        Ok(Comparison { cosine: sums.cosine(), mse: sums.mse(), sqnr: sums.sqnr(), clip_rate })
    }
}
