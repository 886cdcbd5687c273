//! The pass over one slice, which gathers only the figures that its caller asks for.

use core::hint::black_box;

use gi_intrinsics::{Backend, Cpu, Kernel, Simd};

use crate::{
    Element, Error,
    element::{Key, Sealed},
    moments::Moments,
    scan::{GRAIN, Sum, Tally, for_each_window, keep_first},
};

pub(crate) const SUM: u8 = 1;
/// Sums that give the spread accurately.
pub(crate) const SPREAD: u8 = SUM | 2;
pub(crate) const MIN: u8 = 4;
pub(crate) const EXTREMES: u8 = MIN | 8;
pub(crate) const ZEROS: u8 = 16;
pub(crate) const OUTSIDE: u8 = 32;
/// The second pass of `SPREAD`.
const SHIFTED: u8 = SPREAD | 64;

/// Figures that were not asked for are meaningless.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Survey {
    pub(crate) moments: Moments,
    pub(crate) min: f64,
    pub(crate) max: f64,
    /// The values that are `ZEROS`, or `OUTSIDE` the bounds.
    pub(crate) counted: u64,
    finite: bool,
}

impl Default for Survey {
    fn default() -> Self {
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        Self { moments: Moments::default(), min, max, counted: 0, finite: true }
    }
}

impl Survey {
    /// Surveys `x`, which must not be empty and must be finite.
    pub(crate) fn of<T: Element, const WANT: u8>(cpu: Cpu, x: &[T]) -> Result<Self, Error> {
        Self::with_bounds::<T, WANT>(cpu, x, [0.0; 2])
    }

    /// Surveys `b`, with the errors that a pass over both `a` and `b` would give if it fails.
    pub(crate) fn of_second<T: Element, const WANT: u8>(
        cpu: Cpu,
        a: &[T],
        b: &[T],
    ) -> Result<Self, Error> {
        Error::check_length(a.len(), b.len())?;
        Error::check_not_empty(a)?;
        Self::of::<T, WANT>(cpu, b).map_err(|_| Error::non_finite(a, b))
    }

    pub(crate) fn with_bounds<T: Element, const WANT: u8>(
        cpu: Cpu,
        x: &[T],
        [low, high]: [f64; 2],
    ) -> Result<Self, Error> {
        Error::check_not_empty(x)?;
        let bounds = T::Key::bounds(low, high);
        let survey_part = |x| {
            let mut part = cpu.run(Pass::<T, WANT> { x, bounds, origin: 0.0 });
            if const { WANT & SPREAD == SPREAD } && part.moments.is_off_centre() {
                let origin = part.moments.mean();
                part.moments = cpu.run(Pass::<T, SHIFTED> { x, bounds, origin }).moments;
            }
            part
        };
        let survey = cpu.fold_ranges(x.len(), GRAIN, |range| survey_part(&x[range]), Self::merge);
        if survey.finite { Ok(survey) } else { Err(Error::non_finite(x, x)) }
    }

    pub(crate) fn merge(self, other: Self) -> Self {
        Self {
            moments: self.moments.merge(other.moments),
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            counted: self.counted.saturating_add(other.counted),
            finite: self.finite && other.finite,
        }
    }
}

struct Pass<'a, T: Element, const WANT: u8> {
    x: &'a [T],
    bounds: [<T as Sealed>::Key; 2],
    origin: f64,
}

impl<T: Element, const WANT: u8> Kernel for Pass<'_, T, WANT> {
    type Output = Survey;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Survey {
        let Self { x, bounds, origin } = self;
        let (zero, first) = (simd.splat(T::Key::default()), simd.splat(x[0].key()));
        let (mut min, mut max, mut probes) = ([first; 2], [first; 2], [zero; 2]);
        let (mut sum, mut squares, mut counted) =
            (Sum::new(simd), Sum::new(simd), Tally::new(simd));
        // Zen 5 widens on its adders, so sums go to the multipliers as far as squares leave those
        // idle. The compiler would undo that if it knew the factor.
        let multiplied_halves = match S::BACKEND {
            Backend::Avx512 if WANT & SPREAD == SPREAD => 1,
            Backend::Avx512 => 2,
            _ => 0,
        };
        let one = simd.splat(if multiplied_halves > 0 { black_box(1.0) } else { 1.0 });
        for_each_window(
            simd,
            x,
            #[inline(always)]
            |slot, x| {
                if const { WANT & SUM != 0 } {
                    for half in 0..2 {
                        let at = half * simd.lanes::<f64>();
                        let distance = if const { WANT == SHIFTED } {
                            simd.load_or(x, at, simd.splat(origin)) - simd.splat(origin)
                        } else {
                            simd.load_as(x, at)
                        };
                        if half < multiplied_halves {
                            sum.add_product(2 * slot + half, distance, one);
                        } else {
                            sum.0[2 * slot + half] += distance;
                        }
                        if const { WANT & SPREAD == SPREAD } {
                            squares.add_product(2 * slot + half, distance, distance);
                        }
                    }
                }
                let keys = simd.load_as::<T::Key, T>(x, 0);
                if const { WANT & SUM == 0 } {
                    probes[slot] = Key::taint(probes[slot], keys);
                }
                if const { WANT & EXTREMES != 0 } {
                    let keys = simd.load_or(x, 0, first);
                    min[slot] = min[slot].min(keys);
                    if const { WANT & EXTREMES == EXTREMES } {
                        max[slot] = max[slot].max(keys);
                    }
                }
                if const { WANT & ZEROS != 0 } {
                    counted.add(keep_first(simd, keys.eq(zero), x.len()));
                }
                if const { WANT & OUTSIDE != 0 } {
                    counted.add_outside(keys, x.len(), bounds);
                }
            },
        );

        let mut survey = Survey { counted: counted.total() as u64, ..Survey::default() };
        if const { WANT & SUM != 0 } {
            let (sum, squares) = (sum.total(), squares.total());
            survey.moments = Moments { count: x.len() as u64, origin, sum, squares };
            survey.finite = sum.is_finite();
        } else {
            survey.finite = !probes[0].unordered(probes[1]).any();
        }
        if const { WANT & EXTREMES != 0 } {
            let min = min[0].min(min[1]).fold_lanes(
                #[inline(always)]
                |a, b| a.min(b),
            );
            let max = max[0].max(max[1]).fold_lanes(
                #[inline(always)]
                |a, b| a.max(b),
            );
            // Adding zero turns −0 into +0.
            (survey.min, survey.max) = (min.first().to_f64() + 0.0, max.first().to_f64() + 0.0);
        }
        survey
    }
}
