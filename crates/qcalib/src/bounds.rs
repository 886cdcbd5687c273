//! The exact ends of a tensor, which its bins would only give roughly.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

/// No value above this is ever taken for a mask. It is the edge of a bin.
pub(crate) const GREATEST_MASK: f32 = -4096.0;

/// The least and the greatest of some finite values. Zero is always +0, so that the order of the
/// values leaves no trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extremes {
    pub(crate) min: f32,
    pub(crate) max: f32,
}

impl Default for Extremes {
    fn default() -> Self {
        Self { min: f32::INFINITY, max: f32::NEG_INFINITY }
    }
}

impl Extremes {
    /// Of the lanes of two running extremes, which must hold no NaN.
    #[inline(always)]
    pub(crate) fn of_lanes<S: Simd>(min: Vector<f32, S>, max: Vector<f32, S>) -> Self {
        Self {
            min: min
                .fold_lanes(
                    #[inline(always)]
                    |a, b| a.min(b),
                )
                .first(),
            max: max
                .fold_lanes(
                    #[inline(always)]
                    |a, b| a.max(b),
                )
                .first(),
        }
    }

    /// The largest magnitude; 0 if there are no values.
    pub(crate) fn magnitude(self) -> f32 {
        self.max.max(-self.min).max(0.0)
    }

    pub(crate) fn merge(&mut self, other: Self) {
        if other.min < self.min {
            self.min = other.min + 0.0;
        }
        if other.max > self.max {
            self.max = other.max + 0.0;
        }
    }
}

/// All that is known exactly about where a tensor's values lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    pub(crate) extremes: Extremes,
    /// The least value above [`GREATEST_MASK`]. It is the minimum once masks are left out, as a rule.
    pub(crate) unmasked_min: f32,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { extremes: Extremes::default(), unmasked_min: f32::INFINITY }
    }
}

impl Bounds {
    /// Of the finite values in `x`.
    pub(crate) fn of(cpu: Cpu, x: &[f32]) -> Self {
        let above = |floor| cpu.run(FiniteAbove { x, floor });
        let extremes = above(f32::NEG_INFINITY);
        Self::without_masks(extremes)
            .unwrap_or_else(|| Self { extremes, unmasked_min: above(GREATEST_MASK).min })
    }

    /// The bounds that follow from `extremes` alone, if no value could be a mask.
    pub(crate) fn without_masks(extremes: Extremes) -> Option<Self> {
        (extremes.min > GREATEST_MASK).then_some(Self { extremes, unmasked_min: extremes.min })
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.extremes.merge(other.extremes);
        self.unmasked_min = self.unmasked_min.min(other.unmasked_min + 0.0);
    }
}

struct FiniteAbove<'a> {
    x: &'a [f32],
    floor: f32,
}

impl Kernel for FiniteAbove<'_> {
    type Output = Extremes;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Extremes {
        let (infinity, nan) = (simd.splat(f32::INFINITY), simd.splat(f32::NAN));
        let (mut min, mut max) = (infinity, -infinity);
        simd.for_each_block(
            self.x,
            simd.lanes::<f32>(),
            #[inline(always)]
            |_, block| {
                let x = simd.load_or(block, 0, nan);
                let finite = (x.gt(simd.splat(self.floor)) & x.lt(infinity)).select(x, nan);
                (min, max) = (finite.min(min), finite.max(max));
            },
        );
        Extremes::of_lanes(min, max)
    }
}
