//! The Kullback–Leibler divergence of two lists of weights.
//!
//! The terms p·ln(p/q) have both signs and nearly cancel when the distributions are close. The
//! kernel sums p·ln(p/q) − p + q instead: the total is the same, and no term is negative.
//!
//! For one term, take k so that r = q·2ᵏ is near p, and s = (p − r)/(p + r). Then
//! ln(p/q) = k·ln 2 + 2·atanh s, and the term is p·k·ln 2 + (q − r) + s·(p − r) + p·(2·atanh s − 2s).
//! Close p and q have k = 0, so nothing cancels.

use core::f64::consts::LN_2;

use gi_intrinsics::{Cpu, Kernel, MAX_VECTOR_BYTES, Simd, Vector};

use crate::{
    Element, Error,
    scan::GRAIN,
    survey::{MIN, SUM, Survey},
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
    let b_survey = Survey::of_second::<T, { SUM | MIN }>(cpu, a, b)?;
    let (a_total, b_total) = (total(Survey::of::<T, { SUM | MIN }>(cpu, a)?)?, total(b_survey)?);
    let (b_scale, empty_cost) =
        (a_total / b_total, (b_survey.min == 0.0).then_some(empty_cost * a_total));
    let terms = |a: &[T], b: &[T]| cpu.run(Terms { a, b, b_scale, empty_cost });

    let whole = a.len() - a.len() % WIDEST;
    let sum =
        cpu.fold_ranges(whole, GRAIN, |range| terms(&a[range.clone()], &b[range]), |a, b| a + b);
    let [a_end, b_end] = [a, b].map(|x| {
        let mut padded = [T::default(); WIDEST];
        padded[..x.len() - whole].copy_from_slice(&x[whole..]);
        padded
    });
    Ok((sum + terms(&a_end, &b_end)) / a_total)
}

fn total(weights: Survey) -> Result<f64, Error> {
    let total = weights.moments.mean() * weights.moments.count as f64;
    if weights.min < 0.0 {
        Err(Error::NegativeWeight(weights.min))
    } else if total == 0.0 {
        Err(Error::ZeroWeights)
    } else {
        Ok(total)
    }
}

/// The lanes of the widest vector.
const WIDEST: usize = MAX_VECTOR_BYTES / size_of::<f64>();

/// Stands in for a weight of 0, whose term then comes out as its limit. Adding it changes no other
/// weight, as those are above 2⁻⁴⁹⁰ even once scaled, and it is too large to lead to subnormals.
const NEARLY_ZERO: f64 = 1e-200;

/// (2·atanh s − 2s)/s³ in descending powers of s², interpolated at the Chebyshev nodes of
/// s² ≤ 0.0405. It is within 4e-13, which is 5e-14 of a term.
const SERIES: [f64; 6] = [
    0.171_193_641_392_856_5,
    0.181_010_419_240_402_54,
    0.222_239_359_176_758_4,
    0.285_714_122_161_714_3,
    0.400_000_000_569_395_16,
    0.666_666_666_666_345_8,
];

/// The sum of the terms, with weights in the units of `a`. It takes whole vectors only.
struct Terms<'a, T> {
    a: &'a [T],
    b: &'a [T],
    b_scale: f64,
    /// `None` if no bin of `b` is empty.
    empty_cost: Option<f64>,
}

impl<T: Element> Kernel for Terms<'_, T> {
    type Output = f64;

    /// A term is a long chain of dependent steps. So each turn takes one vector as far as the
    /// division, and an earlier one through the series, which keeps both units of the CPU busy.
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> f64 {
        const DELAY: usize = 16;
        let (lanes, zero) = (simd.lanes::<f64>(), simd.splat(0.0));
        let mut waiting = [Divided { p: zero, difference: zero, s: zero }; DELAY];
        let [mut doublings, mut shifts, mut rest] = [zero; 3];
        for (turn, (a, b)) in self.a.chunks_exact(lanes).zip(self.b.chunks_exact(lanes)).enumerate()
        {
            let (a, b) = (simd.load_as(a, 0), simd.load_as(b, 0));
            let p = a + simd.splat(NEARLY_ZERO);
            let mut q = b.mul_add(simd.splat(self.b_scale), simd.splat(NEARLY_ZERO));
            if let Some(cost) = self.empty_cost {
                // Taking q as p makes the term zero, so that the cost stands in for it.
                let missing = b.eq(zero) & a.gt(zero);
                rest += missing.select(simd.splat(cost) - p, zero);
                q = missing.select(p, q);
            }
            let (k, r) = bring_near(p, q);
            doublings = p.mul_add(k, doublings);
            shifts += q - r;
            let slot = &mut waiting[turn % DELAY];
            rest = slot.add_to(rest);
            *slot = Divided { p, difference: p - r, s: (p - r) / (p + r) };
        }
        for slot in &waiting[..DELAY.min(self.a.len() / lanes)] {
            rest = slot.add_to(rest);
        }
        (doublings.mul_add(simd.splat(LN_2), shifts) + rest).sum()
    }
}

/// Terms that wait for their series.
#[derive(Clone, Copy)]
struct Divided<S: Simd> {
    p: Vector<f64, S>,
    /// p − r.
    difference: Vector<f64, S>,
    s: Vector<f64, S>,
}

impl<S: Simd> Divided<S> {
    /// `sum` + s·(p − r) + p·(2·atanh s − 2s).
    #[inline(always)]
    fn add_to(self, sum: Vector<f64, S>) -> Vector<f64, S> {
        let (Self { p, difference, s }, simd) = (self, sum.simd());
        let (square, mut series) = (s * s, simd.splat(SERIES[0]));
        for power in 1..SERIES.len() {
            series = series.mul_add(square, simd.splat(SERIES[power]));
        }
        series.mul_add(p * square, difference).mul_add(s, sum)
    }
}

/// The integer k and r = q·2ᵏ such that p/r lies within 2^±0.587, for positive normal p and q.
#[inline(always)]
fn bring_near<S: Simd>(p: Vector<f64, S>, q: Vector<f64, S>) -> (Vector<f64, S>, Vector<f64, S>) {
    const TWO_TO_52: f64 = (1_u64 << 52) as f64;
    let simd = p.simd();
    // The bits of a float are its log₂ to within 0.087. The bias of 2048 makes k positive, for an
    // unsigned shift.
    let bias = simd.splat(2048_u64 << 52);
    let biased_k = (p.cast::<u64>() - q.cast() + (bias + simd.splat(1 << 51))) >> 52;
    let k = (biased_k.cast::<f64>() | simd.splat(TWO_TO_52)) - simd.splat(TWO_TO_52 + 2048.0);
    (k, (q.cast::<u64>() + (biased_k << 52) - bias).cast())
}
