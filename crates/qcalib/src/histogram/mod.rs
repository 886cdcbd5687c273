//! The classic entropy calibration: a histogram of magnitudes in 2048 equal bins, and its search.

mod array;
mod candidate;
mod count;
mod divergence;
mod kl;
mod ln;
mod rebin;
mod search;

use alloc::boxed::Box;

use gi_intrinsics::Cpu;
use qkernels::Float;

use self::array::{BINS, zeroed};
pub(crate) use self::search::least_divergence;
pub use self::{
    kl::{FirstBin, KlThreshold, kl_search},
    rebin::rebin,
};
use crate::Error;

/// Counts of |x| in 2048 equal bins from 0 to the largest magnitude so far.
///
/// Use it with [`kl_search`] to reproduce a two-pass entropy calibrator exactly. For everything
/// else a [`Collector`](crate::Collector) is better: when a batch raises the top, the counts so far
/// are smeared over wider bins, so they depend a little on the order of the batches. Starting
/// [`with_top`](Self::with_top) avoids that.
///
/// ```
/// use qcalib::{Cpu, FirstBin, Histogram, kl_search};
///
/// let cpu = Cpu::detect();
/// let mut histogram = Histogram::new();
/// histogram.accumulate(cpu, &[0.5_f32, -1.0])?;
/// histogram.accumulate(cpu, &[4.0_f32])?;
/// assert_eq!(histogram.top(), 4.0);
///
/// let found = kl_search(cpu, histogram.counts(), histogram.bin_width(), FirstBin::Keep)?;
/// assert_eq!(found.threshold, 4.0);
/// # Ok::<(), qcalib::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    top: f32,
    counts: Box<[f64; BINS]>,
}

impl Histogram {
    /// The number of bins.
    pub const BINS: usize = BINS;

    /// An empty histogram, whose top is 0.
    pub fn new() -> Self {
        Self { top: 0.0, counts: zeroed() }
    }

    /// An empty histogram whose top is known, as from a first pass. A batch can still raise it.
    ///
    /// # Errors
    /// [`Error::Parameter`] unless `top` is finite and not negative.
    pub fn with_top(top: f32) -> Result<Self, Error> {
        let valid = top.is_finite() && top >= 0.0;
        Error::check_parameter("the top", "finite and not negative", top.into(), valid)?;
        Ok(Self { top: top.abs(), counts: zeroed() })
    }

    /// Counts a batch, first [rebinning](rebin) if it raises the top. An empty one changes nothing.
    ///
    /// A value goes to bin min(⌊|x|·2048/top⌋, 2047), or to bin 0 while the top is 0. One that is
    /// below an edge by less than a relative 2⁻²² may go to the bin above, on every back end alike.
    ///
    /// # Errors
    /// [`Error::NonFinite`] for a NaN or infinity.
    pub fn accumulate<F: Float>(&mut self, cpu: Cpu, x: &[F]) -> Result<(), Error> {
        // Most batches leave the top alone, and then one pass is enough.
        while !count::add_if_within(cpu, x, self.top, &mut self.counts) {
            let top = count::largest_magnitude(cpu, x);
            if !top.is_finite() {
                let count = x.iter().filter(|&&x| !x.into().is_finite()).count() as u64;
                return Err(Error::NonFinite { count });
            }
            if self.top > 0.0 {
                let before = core::mem::replace(&mut self.counts, zeroed());
                rebin(&*before, f64::from(top) / f64::from(self.top), &mut *self.counts)?;
            }
            self.top = top;
        }
        Ok(())
    }

    /// The upper edge of the last bin.
    pub fn top(&self) -> f32 {
        self.top
    }

    /// The top divided by 2048.
    pub fn bin_width(&self) -> f64 {
        f64::from(self.top) / BINS as f64
    }

    /// The count of each bin. After rebinning they may be fractional.
    pub fn counts(&self) -> &[f64; BINS] {
        &self.counts
    }
}

impl Default for Histogram {
    fn default() -> Self {
        Self::new()
    }
}
