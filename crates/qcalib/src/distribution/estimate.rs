//! What quantizing would cost, worked out from the bins.

use qkernels::{Grid, Range, choose_params};

use super::{Distribution, Span, span::mean_square};

/// What quantizing and restoring a tensor would cost, without reading it again.
///
/// On continuous data the SQNR is within a few tenths of a decibel of the measured one. It is too
/// low for data that already lies on the grid, as bins do not show where in them the values are.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The ratio of signal to quantization noise in dB; +∞ if there is no error.
    pub sqnr: f64,
    /// The cosine between the values and their restored copies; 1 if both are all zero.
    pub cosine: f64,
    /// The fraction of the values that are not [`unclipped`].
    pub clip_rate: f64,
}

impl Distribution {
    /// What quantizing to `grid` would cost, with the scale and zero point that `range` gives.
    pub fn estimate(&self, range: Range, grid: Grid) -> Estimate {
        ErrorSums::of(self, range, grid).estimate()
    }
}

/// The values that are rounded, not clipped, when `range` is mapped to `grid`: those in `range`, and
/// those within half a step of what a code stands for.
///
/// ```
/// use qcalib::{Grid, Range, unclipped};
///
/// let kept = unclipped(Range::new(0.0, 255.0)?, Grid::U8);
/// assert_eq!((kept.low(), kept.high()), (-0.5, 255.5));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn unclipped(range: Range, grid: Grid) -> Range {
    let Levels { step, least, most } = Levels::new(range, grid);
    let [low, high] = [least - 0.5, most + 0.5].map(|steps| (steps * step) as f32);
    Range::new(low.clamp(f32::MIN, range.low()), high.clamp(range.high(), f32::MAX))
        .expect("the ends are finite, and no nearer than those of a range")
}

/// Sums over the values x and their restored copies y.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ErrorSums {
    pub(crate) count: f64,
    pub(crate) clipped: f64,
    pub(crate) xx: f64,
    pub(crate) xy: f64,
    pub(crate) yy: f64,
    /// Σ(x − y)², kept apart because it would cancel out of the others.
    pub(crate) noise: f64,
}

impl ErrorSums {
    pub(crate) fn of(values: &Distribution, range: Range, grid: Grid) -> Self {
        let (levels, kept) = (Levels::new(range, grid), unclipped(range, grid));
        let mut sums = Self::default();
        values.spans().for_each(|span| {
            sums.add_span(span, levels);
            sums.clipped += span.weight() * share_outside(span, kept);
        });
        sums
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            clipped: self.clipped + other.clipped,
            xx: self.xx + other.xx,
            xy: self.xy + other.xy,
            yy: self.yy + other.yy,
            noise: self.noise + other.noise,
        }
    }

    pub(crate) fn estimate(self) -> Estimate {
        let sqnr =
            if self.noise > 0.0 { 10.0 * libm::log10(self.xx / self.noise) } else { f64::INFINITY };
        let cosine = match (self.xx > 0.0, self.yy > 0.0) {
            (true, true) => (self.xy / libm::sqrt(self.xx * self.yy)).clamp(-1.0, 1.0),
            (false, false) => 1.0,
            _ => 0.0,
        };
        Estimate { sqnr, cosine, clip_rate: self.clipped / self.count }
    }

    /// A span has a piece that goes to its first level, one for its last, and whole steps between.
    fn add_span(&mut self, span: Span, levels: Levels) {
        let (low, high) = span.ends();
        self.count += span.weight();
        self.xx += span.weight() * mean_square(low, high);
        let (first, last) = (levels.nearest(low), levels.nearest(high));
        if first == last {
            return self.add_piece(span.weight(), low, high, first);
        }
        let density = span.weight() / (high - low);
        let (from, to) = (first + levels.step / 2.0, last - levels.step / 2.0);
        self.add_piece(density * (from - low), low, from, first);
        self.add_piece(density * (high - to), to, high, last);
        let (weight, noise) = (density * (to - from), levels.step * levels.step / 12.0);
        let restored = weight * (mean_square(from, to) - noise);
        self.noise += weight * noise;
        self.xy += restored;
        self.yy += restored;
    }

    fn add_piece(&mut self, weight: f64, low: f64, high: f64, level: f64) {
        self.noise += weight * mean_square(low - level, high - level);
        self.xy += weight * level * (low + high) / 2.0;
        self.yy += weight * level * level;
    }
}

/// The values that codes stand for: whole steps from `least` to `most`.
#[derive(Clone, Copy)]
struct Levels {
    step: f64,
    least: f64,
    most: f64,
}

impl Levels {
    fn new(range: Range, grid: Grid) -> Self {
        let (scale, zero_point) = choose_params(range, grid);
        let steps = |code: i32| f64::from(code) - f64::from(zero_point);
        Self { step: scale.into(), least: steps(grid.least()), most: steps(grid.greatest()) }
    }

    /// Rounded to `f32`, as `dequantize` does.
    fn nearest(self, x: f64) -> f64 {
        let level = libm::round((x / self.step).clamp(self.least, self.most)) * self.step;
        f64::from((level as f32).clamp(f32::MIN, f32::MAX))
    }
}

fn share_outside(span: Span, kept: Range) -> f64 {
    let (least, greatest) = (f64::from(kept.low()), f64::from(kept.high()));
    let (low, high) = span.ends();
    if least <= low && high <= greatest {
        0.0
    } else if high <= least || greatest <= low {
        1.0
    } else {
        1.0 - (high.min(greatest) - low.max(least)) / (high - low)
    }
}
