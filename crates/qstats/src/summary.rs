//! The figures of one tensor, whole or in pieces.

use gi_intrinsics::Cpu;

use crate::{
    Element, Error,
    survey::{EXTREMES, SPREAD, Survey, ZEROS},
};

/// What [`summary`] and [`RunningSummary`] report.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The number of values.
    pub count: u64,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// The mean.
    pub mean: f64,
    /// The population standard deviation, as in [`mean_std`].
    pub std: f64,
    /// The fraction of values that are zero, as in [`sparsity`].
    pub sparsity: f64,
}

/// The extremes, mean, standard deviation and sparsity of `x`.
///
/// # Errors
/// [`Error::Empty`], [`Error::NonFinite`].
///
/// ```
/// let summary = qstats::summary(qstats::Cpu::detect(), &[0_i8, 4])?;
/// assert_eq!((summary.min, summary.max), (0.0, 4.0));
/// assert_eq!((summary.mean, summary.std, summary.sparsity), (2.0, 2.0, 0.5));
/// # Ok::<(), qstats::Error>(())
/// ```
pub fn summary<T: Element>(cpu: Cpu, x: &[T]) -> Result<Summary, Error> {
    let mut running = RunningSummary::new();
    running.observe(cpu, x)?;
    running.finish()
}

/// The mean and the population standard deviation, √(Σ(x − mean)² / n). It is faster than
/// [`summary`], and gives the same two figures.
///
/// Data whose mean is large beside its spread is summed a second time, about its mean, so the
/// spread stays accurate. That of constant data is exactly 0.
///
/// # Errors
/// [`Error::Empty`], [`Error::NonFinite`].
///
/// ```
/// let x = [2_000_000_001, 2_000_000_003];
/// assert_eq!(qstats::mean_std(qstats::Cpu::detect(), &x)?, (2_000_000_002.0, 1.0));
/// # Ok::<(), qstats::Error>(())
/// ```
pub fn mean_std<T: Element>(cpu: Cpu, x: &[T]) -> Result<(f64, f64), Error> {
    let moments = Survey::of::<T, SPREAD>(cpu, x)?.moments;
    Ok((moments.mean(), moments.std()))
}

/// The fraction of `x` that equals zero, −0 included.
///
/// # Errors
/// [`Error::Empty`], [`Error::NonFinite`].
pub fn sparsity<T: Element>(cpu: Cpu, x: &[T]) -> Result<f64, Error> {
    Ok(Survey::of::<T, ZEROS>(cpu, x)?.counted as f64 / x.len() as f64)
}

/// A [`summary`] of data that arrives in pieces, in constant memory.
///
/// How the data is cut changes only the last few digits of the mean and the standard deviation.
/// Counts stop at `u64::MAX`.
///
/// ```
/// let cpu = qstats::Cpu::detect();
/// let mut running = qstats::RunningSummary::new();
/// for batch in [[1.0_f32, 2.0], [3.0, 6.0]] {
///     running.observe(cpu, &batch)?;
/// }
/// assert_eq!(running.finish()?.mean, 3.0);
/// # Ok::<(), qstats::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunningSummary(Survey);

impl RunningSummary {
    /// One that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes in one more piece, which may be empty.
    ///
    /// # Errors
    /// [`Error::NonFinite`], which leaves `self` as it was.
    pub fn observe<T: Element>(&mut self, cpu: Cpu, x: &[T]) -> Result<(), Error> {
        if !x.is_empty() {
            self.0 = self.0.merge(Survey::of::<T, { SPREAD | EXTREMES | ZEROS }>(cpu, x)?);
        }
        Ok(())
    }

    /// Takes in all that `other` has seen.
    pub fn merge(&mut self, other: &Self) {
        self.0 = self.0.merge(other.0);
    }

    /// The summary of the values so far. More may follow.
    ///
    /// # Errors
    /// [`Error::Empty`] if there were none.
    pub fn finish(&self) -> Result<Summary, Error> {
        let Survey { moments, min, max, counted, .. } = self.0;
        let count = moments.count;
        if count == 0 {
            return Err(Error::Empty);
        }
        let sparsity = counted as f64 / count as f64;
        Ok(Summary { count, min, max, mean: moments.mean(), std: moments.std(), sparsity })
    }
}
