//! The one-pass collector.

mod counts;
mod kernel;

use alloc::vec::Vec;

use gi_intrinsics::Cpu;
use qkernels::{Float, Grid, Range};

use self::counts::Counts;
use crate::{
    Distribution, Error, Filter, Method,
    bins::{self, Bin},
    blocks,
    bounds::Bounds,
};

/// The values that one thread takes at a time: enough to pay for a collector and a merge.
const GRAIN: usize = 1 << 21;

/// Sums up a tensor in one pass, over any number of batches.
///
/// It keeps the exact minimum and maximum, counts of the zeros and of the non-finite values, and a
/// count for each bin. A bin is the top 16 bits of an `f32`, so it is under 0.8 % wide at any
/// magnitude and no range need be known beforehand.
///
/// All of this is exact. The same values give an equal collector, and so the same ranges bit for
/// bit, in any order, however they are split and merged, on every back end and with any threads.
///
/// Memory is 2 KiB for each power of two between the least and the greatest magnitude: about
/// 60 KiB as a rule, 511 KiB at most, and less while there are few values.
///
/// ```
/// use qcalib::{Collector, Cpu, Grid, Method};
///
/// let cpu = Cpu::detect();
/// let (mut seen, mut shard) = (Collector::new(), Collector::new());
/// seen.observe(cpu, &[0.0_f32, 0.5])?;
/// shard.observe(cpu, &[-1.0_f32, 2.0])?;
/// seen.merge(&shard)?;
///
/// let range = seen.range(cpu, Method::MIN_MAX, Grid::I8)?;
/// assert_eq!((range.low(), range.high()), (-1.0, 2.0));
/// # Ok::<(), qcalib::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Collector {
    /// Every value, finite or not. No other count can overflow while this one does not.
    total: u64,
    zeros: u64,
    non_finite: u64,
    bounds: Bounds,
    counts: Counts,
}

impl Collector {
    /// A collector that has seen nothing. It allocates nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes in a batch, which may be empty. NaNs and infinities are counted and enter nothing
    /// else; [`Filter`] decides later whether they are an error.
    ///
    /// # Errors
    /// [`Error::Overflow`] past 2⁶⁴ − 1 values.
    pub fn observe<F: Float>(&mut self, cpu: Cpu, x: &[F]) -> Result<(), Error> {
        self.check_room(x.len() as u64)?;
        if x.len() <= GRAIN {
            self.add_values(cpu, x);
            return Ok(());
        }
        let collect = |part| {
            let mut seen = Self::new();
            seen.add_values(cpu, &x[part]);
            seen
        };
        self.merge(&cpu.fold_ranges(x.len(), GRAIN, collect, |mut earlier, later| {
            earlier.add_collector(&later);
            earlier
        }))
    }

    /// Takes in all that `other` has seen.
    ///
    /// # Errors
    /// [`Error::Overflow`] past 2⁶⁴ − 1 values.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        self.check_room(other.total)?;
        self.add_collector(other);
        Ok(())
    }

    /// The number of finite values, zeros included.
    pub fn count(&self) -> u64 {
        self.total - self.non_finite
    }

    /// The number of zeros, of either sign.
    pub fn zeros(&self) -> u64 {
        self.zeros
    }

    /// The number of NaNs and infinities.
    pub fn non_finite(&self) -> u64 {
        self.non_finite
    }

    /// The number of values that look like attention masks, by the rule of [`Filter`].
    /// [`range`](Self::range) leaves them out.
    pub fn masked(&self) -> u64 {
        self.distribution(Filter::default().skip_non_finite(true)).map_or(0, |kept| kept.masked())
    }

    /// The values that pass `filter`, to choose ranges from and to estimate what they cost.
    ///
    /// # Errors
    /// [`Error::NonFinite`] unless the filter skips such values, and [`Error::Empty`] if there is
    /// no finite one.
    pub fn distribution(&self, filter: Filter) -> Result<Distribution, Error> {
        Distribution::of(self, filter)
    }

    /// The range that `method` chooses for `grid`. Short for [`distribution`](Self::distribution)
    /// with the default filter, then [`Distribution::range`].
    ///
    /// Values that look like attention masks are left out **whatever the method**, even
    /// [`Method::MIN_MAX`]. [`masked`](Self::masked) counts them, and [`Filter::keep_masks`] keeps
    /// them, as weights need.
    ///
    /// ```
    /// use qcalib::{Collector, Cpu, Filter, Grid, Method};
    ///
    /// let (cpu, mut seen) = (Cpu::detect(), Collector::new());
    /// seen.observe(cpu, &[-1e4_f32, -1.0, 2.0])?;
    /// assert_eq!(seen.range(cpu, Method::MIN_MAX, Grid::I8)?.low(), -1.0);
    /// assert_eq!(seen.masked(), 1);
    ///
    /// let all = seen.distribution(Filter::default().keep_masks(true))?;
    /// assert_eq!(all.range(cpu, Method::MIN_MAX, Grid::I8)?.low(), -1e4);
    /// # Ok::<(), qcalib::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of the two calls.
    pub fn range(&self, cpu: Cpu, method: Method, grid: Grid) -> Result<Range, Error> {
        self.distribution(Filter::default())?.range(cpu, method, grid)
    }

    /// Rebuilds a collector from parts that agree with each other.
    pub(crate) fn from_parts(
        zeros: u64,
        non_finite: u64,
        bounds: Bounds,
        bins: Vec<Bin>,
    ) -> Option<Self> {
        let unbinned = zeros.checked_add(non_finite)?;
        let total = bins.iter().try_fold(unbinned, |sum, bin| sum.checked_add(bin.count))?;
        Some(Self { total, zeros, non_finite, bounds, counts: Counts::List(bins) })
    }

    pub(crate) fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// The occupied bins, in the order of their keys.
    pub(crate) fn bins(&self) -> Vec<Bin> {
        self.counts.bins()
    }

    fn check_room(&self, more: u64) -> Result<(), Error> {
        self.total.checked_add(more).map(drop).ok_or(Error::Overflow)
    }

    fn add_collector(&mut self, other: &Self) {
        self.total += other.total;
        self.zeros += other.zeros;
        self.non_finite += other.non_finite;
        self.bounds.merge(other.bounds);
        self.counts.merge(&other.counts);
    }

    fn add_values<F: Float>(&mut self, cpu: Cpu, x: &[F]) {
        self.total += x.len() as u64;
        if self.counts.can_list(x.len()) {
            x.iter().for_each(|&value| self.count_value(value.into()));
        } else {
            let rest = kernel::count(cpu, x, self.counts.table());
            self.zeros += rest.zeros;
            self.non_finite += rest.non_finite;
            if let (0, Some(bounds)) = (rest.non_finite, Bounds::without_masks(rest.extremes)) {
                return self.bounds.merge(bounds);
            }
        }
        blocks::for_each_block(cpu, x, &mut |block| self.bounds.merge(Bounds::of(cpu, block)));
    }

    fn count_value(&mut self, x: f32) {
        if !x.is_finite() {
            self.non_finite += 1;
        } else if x == 0.0 {
            self.zeros += 1;
        } else {
            self.counts.add(Bin { key: bins::key_of(x), count: 1 });
        }
    }
}

impl PartialEq for Collector {
    fn eq(&self, other: &Self) -> bool {
        let parts = |seen: &Self| (seen.zeros, seen.non_finite, seen.bounds, seen.bins());
        parts(self) == parts(other)
    }
}
