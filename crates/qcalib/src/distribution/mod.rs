//! A collector's values after filtering, as spans of evenly spread values.

mod estimate;
mod filter;
mod outlier;
mod span;

use alloc::vec::Vec;

use gi_intrinsics::Cpu;
use qkernels::{Grid, Range};

pub(crate) use self::{
    estimate::ErrorSums,
    span::{Span, spread},
};
pub use self::{
    estimate::{Estimate, unclipped},
    filter::Filter,
    outlier::Outlier,
};
use crate::{
    Collector, Error, Method,
    bins::Bin,
    bounds::{Extremes, GREATEST_MASK},
};

/// The bins on which two tensors are compared: few enough that the codes of an 8-bit copy leave
/// none of them empty.
const SHARED_BINS: usize = 128;
/// There, the second tensor is taken to have at least this much of the first one's share of a bin.
const LEAST_RATIO: f64 = 1e-6;

/// The values of a tensor that passed a [`Filter`]. There is at least one.
///
/// Counts and extremes are exact. Everything else takes the values of a bin to be spread evenly
/// over it, and a bin is under 0.8 % wide.
///
/// ```
/// use qcalib::{Collector, Cpu, Filter, Grid, Method};
///
/// let cpu = Cpu::detect();
/// let mut seen = Collector::new();
/// seen.observe(cpu, &[-0.7, 0.3, 1.9, f32::MIN])?;
///
/// let scores = seen.distribution(Filter::default())?;
/// assert_eq!((scores.count(), scores.masked()), (3, 1));
/// let range = scores.range(cpu, Method::default(), Grid::I8)?;
/// assert!(scores.estimate(range, Grid::I8).sqnr > 45.0);
/// # Ok::<(), qcalib::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Distribution {
    /// The magnitudes of each sign, from zero outwards.
    pub(crate) negative: Vec<Span>,
    pub(crate) positive: Vec<Span>,
    zeros: u64,
    count: u64,
    extremes: Extremes,
    masked: u64,
    mask_cutoff: Option<f32>,
    non_finite: u64,
}

impl Distribution {
    pub(crate) fn of(seen: &Collector, filter: Filter) -> Result<Self, Error> {
        let non_finite = seen.non_finite();
        if non_finite > 0 && !filter.skip_non_finite {
            return Err(Error::NonFinite { count: non_finite });
        }
        let all = Self::from_bins(&seen.bins(), seen.zeros(), seen.bounds().extremes);
        let all = Self { non_finite, ..all.ok_or(Error::Empty)? };
        let cutoff = filter::mask_cutoff(&all.negative, all.count, all.max());
        let cutoff = cutoff.filter(|_| !filter.keep_masks);
        all.above(cutoff, seen.bounds().unmasked_min).ok_or(Error::Empty)
    }

    /// From bins in the order of their keys; `None` if there are no values.
    pub(crate) fn from_bins(bins: &[Bin], zeros: u64, extremes: Extremes) -> Option<Self> {
        // Indexed by the sign, as a branch on it would be unpredictable.
        let mut sides = [Vec::with_capacity(bins.len()), Vec::with_capacity(bins.len())];
        let mut count = zeros;
        for bin in bins {
            let (low, high) = bin.edges();
            sides[usize::from(bin.is_negative())].push(Span { low, high, count: bin.count });
            count += bin.count;
        }
        let [positive, negative] = sides;
        let (masked, mask_cutoff, non_finite) = (0, None, 0);
        let all =
            Self { negative, positive, zeros, count, extremes, masked, mask_cutoff, non_finite };
        (count > 0).then(|| all.ending_at(extremes))
    }

    /// Narrows the first and the last span to the `extremes` that lie in them.
    fn ending_at(mut self, extremes: Extremes) -> Self {
        let Extremes { min, max } = extremes;
        for (side, least, most) in
            [(&mut self.negative, -max, -min), (&mut self.positive, min, max)]
        {
            if let Some(first) = side.first_mut().filter(|first| first.low < least) {
                first.low = least;
            }
            if let Some(last) = side.last_mut() {
                last.high = most;
            }
        }
        Self { extremes, ..self }
    }

    /// Without the values at or below a negative `cutoff`, which count as masked.
    pub(crate) fn above(self, cutoff: Option<f32>, unmasked_min: f32) -> Option<Self> {
        let before = self.count;
        let Some(cutoff) = cutoff.filter(|&cutoff| self.min() <= cutoff) else { return Some(self) };
        let mut kept = self.within(-cutoff, f32::INFINITY)?;
        if kept.spans().next()?.high > GREATEST_MASK {
            let max = kept.max();
            kept = kept.ending_at(Extremes { min: unmasked_min, max });
        }
        Some(Self { masked: before - kept.count, mask_cutoff: Some(cutoff), ..kept })
    }

    /// Without the bins that start at or beyond the given magnitude of each sign.
    fn within(mut self, negative: f32, positive: f32) -> Option<Self> {
        for (side, limit) in [(&mut self.negative, negative), (&mut self.positive, positive)] {
            let kept = side.partition_point(|span| span.low < limit);
            self.count -= side.drain(kept..).map(|span| span.count).sum::<u64>();
        }
        let (min, max) = (self.spans().next()?.low, self.spans().next_back()?.high);
        Some(Self { extremes: Extremes { min, max }, ..self })
    }

    /// The number of values, zeros included.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The number of values that were left out as masks.
    pub fn masked(&self) -> u64 {
        self.masked
    }

    /// The number of NaNs and infinities that were skipped.
    pub fn non_finite(&self) -> u64 {
        self.non_finite
    }

    /// If masks were left out, they are the values at or below this one.
    pub fn mask_cutoff(&self) -> Option<f32> {
        self.mask_cutoff
    }

    /// Whether `x` is neither a mask nor non-finite: the test for a second pass over the data.
    #[inline]
    pub fn keeps(&self, x: f32) -> bool {
        x.is_finite() && self.mask_cutoff.is_none_or(|cutoff| x > cutoff)
    }

    /// The least value. If it is −4096 or less and masks were left out, the lower edge of its bin.
    pub fn min(&self) -> f32 {
        self.extremes.min
    }

    /// The greatest value.
    pub fn max(&self) -> f32 {
        self.extremes.max
    }

    /// An estimate of the mean, off by at most 0.4 % of the mean magnitude.
    pub fn mean(&self) -> f64 {
        self.spans().map(|span| span.weight() * span.middle()).sum::<f64>() / self.count as f64
    }

    /// An estimate of the population standard deviation. It cannot resolve one that is under about
    /// 1 % of the mean.
    pub fn std(&self) -> f64 {
        let mean = self.mean();
        let squares = self.spans().map(|span| span.weight() * span.mean_square_from(mean));
        libm::sqrt(squares.sum::<f64>() / self.count as f64)
    }

    /// The fraction of the values that are zero.
    pub fn sparsity(&self) -> f64 {
        self.zeros as f64 / self.count as f64
    }

    /// The range that `method` chooses for `grid`: the same bits on every back end.
    ///
    /// On a symmetric grid it is [−t, t]. On any other it reaches past the extremes only to take in
    /// zero. All zeros give [0, 0]. Where a method's choice is so narrow that its scale would
    /// underflow, as for a percentile of little but zeros, the result is that of min/max.
    ///
    /// # Errors
    /// [`Error::GridTooFine`] from [`Method::KL`].
    pub fn range(&self, cpu: Cpu, method: Method, grid: Grid) -> Result<Range, Error> {
        #[cfg(feature = "tracing")]
        let _span = tracing::debug_span!("range", method = method.name()).entered();
        method.check(grid)?;
        Ok(method.choose(cpu, self, Default::default(), grid))
    }

    /// Writes how many values fall in each of `out.len()` equal bins over `range`. Counts may be
    /// fractional, and values outside the range are dropped.
    pub fn histogram(&self, range: Range, out: &mut [f64]) {
        out.fill(0.0);
        spread(self.spans(), range.low(), range.high(), out);
    }

    /// The divergence of `other` from this distribution in nats, on 128 equal bins that span both.
    ///
    /// In each bin, `other` counts as having at least a millionth of this one's share. So the
    /// result is finite, and is greatest, ln 10⁶ = 13.8, when the two have no bin in common.
    pub fn kld(&self, cpu: Cpu, other: &Self) -> f64 {
        let mut both = self.extremes;
        both.merge(other.extremes);
        let shares = |values: &Self| {
            let mut counts = [0.0; SHARED_BINS];
            spread(values.spans(), both.min, both.max, &mut counts);
            counts.map(|count| count / values.count as f64)
        };
        let (p, q) = (shares(self), shares(other));
        let q = core::array::from_fn::<_, SHARED_BINS, _>(|bin| q[bin].max(LEAST_RATIO * p[bin]));
        qstats::kld(cpu, &p.map(|share| share as f32), &q.map(|share| share as f32))
            .expect("both have values within their extremes")
    }

    pub(crate) fn extremes(&self) -> Extremes {
        self.extremes
    }

    /// All values in ascending order.
    pub(crate) fn spans(&self) -> impl DoubleEndedIterator<Item = Span> {
        let negative = self.negative.iter().rev().map(|span| span.negated());
        negative.chain(self.zero_span()).chain(self.positive.iter().copied())
    }

    /// The magnitudes of all values in ascending order.
    pub(crate) fn magnitudes(&self) -> Vec<Span> {
        let mut spans = [&self.negative[..], &self.positive[..]].concat();
        spans.sort_by(|a, b| a.low.total_cmp(&b.low));
        spans.dedup_by(|later, kept| {
            let same_bin = later.low == kept.low;
            if same_bin {
                kept.high = kept.high.max(later.high);
                kept.count += later.count;
            }
            same_bin
        });
        spans.splice(..0, self.zero_span());
        spans
    }

    fn zero_span(&self) -> Option<Span> {
        (self.zeros > 0).then_some(Span { low: 0.0, high: 0.0, count: self.zeros })
    }
}
