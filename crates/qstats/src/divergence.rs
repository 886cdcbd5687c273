//! The Kullback–Leibler divergence of two lists of weights.
//!
//! The terms p·ln(p/q) have both signs and nearly cancel when the distributions are close. The
//! kernel sums p·ln(p/q) − p + q instead: the total is the same, and no term is negative.

use core::f64::consts::LN_2;

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use crate::{
    Element, Error,
    scan::{GRAIN, Sum, for_each_window},
    survey::{EXTREMES, SUMS, Survey},
};

/// The divergence of the weights `b` from the weights `a`, in nats, with a flat cost for a bin
/// that `b` leaves empty.
///
/// Each slice is divided by its own sum, giving p and q. A bin then adds p·ln(p/q); but 0 where
/// p = 0, and 1 where only q = 0. That 1 is the convention of calibration tools, which keeps the
/// result finite: a tiny q can cost more than a zero. [`relative_entropy`] is the true divergence.
///
/// The result is never negative, and keeps its relative accuracy when p and q are close.
///
/// # Errors
/// [`Error::Length`], [`Error::Empty`], [`Error::NonFinite`], [`Error::NegativeWeight`],
/// [`Error::ZeroWeights`].
///
/// ```
/// let cpu = qstats::Cpu::detect();
/// assert!((qstats::kld(cpu, &[1, 3], &[3, 1])? - 0.549_306).abs() < 1e-6);
/// assert!((qstats::kld(cpu, &[1, 1], &[1, 0])? - 0.653_426).abs() < 1e-6);
/// assert_eq!(qstats::relative_entropy(cpu, &[1, 1], &[1, 0])?, f64::INFINITY);
/// # Ok::<(), qstats::Error>(())
/// ```
pub fn kld<T: Element>(cpu: Cpu, a: &[T], b: &[T]) -> Result<f64, Error> {
    divergence(cpu, a, b, 1.0)
}

/// The true Kullback–Leibler divergence, as SciPy's `entropy(a, b)`: [`kld`], but +∞ if `b` leaves
/// a bin empty that `a` does not.
///
/// # Errors
/// As [`kld`].
pub fn relative_entropy<T: Element>(cpu: Cpu, a: &[T], b: &[T]) -> Result<f64, Error> {
    divergence(cpu, a, b, f64::INFINITY)
}

fn divergence<T: Element>(cpu: Cpu, a: &[T], b: &[T], empty_cost: f64) -> Result<f64, Error> {
    let b_survey = Survey::of_second::<T, { SUMS | EXTREMES }>(cpu, a, b)?;
    let a_survey = Survey::of::<T, { SUMS | EXTREMES }>(cpu, a)?;
    let scales = [normalizer(a_survey)?, normalizer(b_survey)?];
    Ok(cpu.fold_ranges(
        a.len(),
        GRAIN,
        |range| cpu.run(Terms { a: &a[range.clone()], b: &b[range], scales, empty_cost }),
        |earlier, later| earlier + later,
    ))
}

/// The factor that makes the weights sum to 1.
fn normalizer(weights: Survey) -> Result<f64, Error> {
    if weights.min < 0.0 {
        Err(Error::NegativeWeight(weights.min))
    } else if weights.max == 0.0 {
        Err(Error::ZeroWeights)
    } else {
        Ok(1.0 / (weights.moments.mean() * weights.moments.count as f64))
    }
}

/// Stands in for a probability of 0, whose term then comes out as its limit. Adding it changes no
/// other probability, as those are above 2⁻³⁴¹, and it is too large to lead to subnormals.
const NEARLY_ZERO: f64 = 1e-150;

struct Terms<'a, T> {
    a: &'a [T],
    b: &'a [T],
    scales: [f64; 2],
    empty_cost: f64,
}

impl<T: Element> Kernel for Terms<'_, T> {
    type Output = f64;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> f64 {
        let (zero, floor) = (simd.splat(0.0), simd.splat(NEARLY_ZERO));
        let mut sum = Sum::new(simd);
        for_each_window(
            simd,
            self.a,
            self.b,
            #[inline(always)]
            |_, a, b| {
                for half in 0..2 {
                    let at = half * simd.lanes::<f64>();
                    let (a, b) = (simd.load_as(a, at), simd.load_as(b, at));
                    let p = a.mul_add(simd.splat(self.scales[0]), floor);
                    let q = b.mul_add(simd.splat(self.scales[1]), floor);
                    let missing = b.eq(zero) & a.gt(zero);
                    sum.0[0] += missing.select(simd.splat(self.empty_cost) - p, term(p, q));
                }
            },
        );
        sum.total()
    }
}

/// p·ln(p/q) − p + q, for positive normal p and q.
///
/// Take k so that r = q·2ᵏ is near p, and s = (p − r)/(p + r). Then ln(p/q) = k·ln 2 + 2·atanh s,
/// and the term is p·k·ln 2 + (q − r) + s·(p − r) + 2p·(s³/3 + s⁵/5 + …). Close p and q have k = 0,
/// so nothing cancels.
#[inline(always)]
fn term<S: Simd>(p: Vector<f64, S>, q: Vector<f64, S>) -> Vector<f64, S> {
    const TWO_TO_52: f64 = (1_u64 << 52) as f64;
    let simd = p.simd();
    // The bits of a float are its log₂ to within 0.09, which keeps |s| below 0.21. The bias of
    // 2048 makes k positive, for an unsigned shift.
    let bias = simd.splat(2048_u64 << 52);
    let biased_k = (p.cast::<u64>() - q.cast() + (bias + simd.splat(1 << 51))) >> 52;
    let r = (q.cast::<u64>() + (biased_k << 52) - bias).cast::<f64>();
    let k = (biased_k.cast::<f64>() | simd.splat(TWO_TO_52)) - simd.splat(TWO_TO_52 + 2048.0);

    let s = (p - r) / (p + r);
    let square = s * s;
    let mut series = simd.splat(2.0 / 19.0);
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0] {
        series = series.mul_add(square, simd.splat(2.0 / odd));
    }
    let factor = series.mul_add(square * s, k * simd.splat(LN_2));
    p.mul_add(factor, s.mul_add(p - r, q - r))
}
