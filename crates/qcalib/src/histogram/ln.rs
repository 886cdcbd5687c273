//! Vector logarithms: a rough one to prune a search with, and one to decide it.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2};

use gi_intrinsics::{Simd, Vector};

/// The most by which [`rough_ln`] is off.
pub(super) const ROUGH_ERROR: f64 = 3e-7;

/// ln x to within 2e-13 for positive, normal x. It is finite for 0 too, so that 0·ln 0 is 0.
///
/// It gives the same bits on every back end, as it uses only operations that IEEE 754 defines
/// exactly, and no fused multiply-add.
#[inline(always)]
pub(super) fn ln<S: Simd>(x: Vector<f64, S>) -> Vector<f64, S> {
    let (simd, (exponent, mantissa)) = (x.simd(), split(x));
    // ln m = 2·atanh s = 2·(s + s³/3 + s⁵/5 + …), with |s| < 0.172.
    let s = (mantissa - simd.splat(1.0)) / (mantissa + simd.splat(1.0));
    let s2 = s * s;
    let s4 = s2 * s2;
    let low = two_terms(s2, 1.0) + two_terms(s2, 5.0) * s4;
    let high = two_terms(s2, 9.0) + two_terms(s2, 13.0) * s4;
    exponent * simd.splat(LN_2) + s * (low + high * (s4 * s4))
}

/// ln x to within [`ROUGH_ERROR`], with no division. Its bits depend on the back end.
#[inline(always)]
pub(super) fn rough_ln<S: Simd>(x: Vector<f64, S>) -> Vector<f64, S> {
    /// The Chebyshev interpolant of ln(1 + u), by rising powers.
    const C: [f64; 8] = [
        3.59022928e-8,
        1.00000422,
        -0.500014284,
        0.332982997,
        -0.249028028,
        0.206900397,
        -0.18732522,
        0.113242185,
    ];
    let (simd, (exponent, mantissa)) = (x.simd(), split(x));
    let u = mantissa - simd.splat(1.0);
    let u2 = u * u;
    let mut pairs = [u; 4];
    for i in 0..4 {
        pairs[i] = u.mul_add(simd.splat(C[2 * i + 1]), simd.splat(C[2 * i]));
    }
    let low = exponent.mul_add(simd.splat(LN_2), pairs[1].mul_add(u2, pairs[0]));
    pairs[3].mul_add(u2, pairs[2]).mul_add(u2 * u2, low)
}

/// The exponent and mantissa of x, with the mantissa from √½ to √2.
#[inline(always)]
fn split<S: Simd>(x: Vector<f64, S>) -> (Vector<f64, S>, Vector<f64, S>) {
    const TWO_TO_52: f64 = (1_u64 << 52) as f64;
    let simd = x.simd();
    let shifted = x.cast::<u64>() + simd.splat(1_f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let biased = (shifted >> 52).cast() | simd.splat(TWO_TO_52);
    let mantissa = (shifted & simd.splat((1 << 52) - 1)) + simd.splat(FRAC_1_SQRT_2.to_bits());
    (biased - simd.splat(TWO_TO_52 + 1023.0), mantissa.cast())
}

#[inline(always)]
fn two_terms<S: Simd>(s2: Vector<f64, S>, divisor: f64) -> Vector<f64, S> {
    let simd = s2.simd();
    simd.splat(2.0 / divisor) + simd.splat(2.0 / (divisor + 2.0)) * s2
}

#[cfg(test)]
mod tests {
    use gi_intrinsics::Kernel;
    use testkit::Rng;

    use super::*;

    struct Ln(f64);

    impl Kernel for Ln {
        type Output = (f64, f64);

        #[inline(always)]
        fn run<S: Simd>(self, simd: S) -> (f64, f64) {
            (ln(simd.splat(self.0)).first(), rough_ln(simd.splat(self.0)).first())
        }
    }

    #[test]
    fn is_accurate_and_the_same_on_every_back_end() {
        let (mut rng, cpus) = (Rng::new(1), testkit::backends());
        let edges = [f64::MIN_POSITIVE, FRAC_1_SQRT_2, FRAC_1_SQRT_2.next_down(), 1.0, f64::MAX];
        let random = rng.vec(testkit::cases(20_000), |rng| f64::from_bits(rng.bits::<u64>() >> 1));
        for x in edges.into_iter().chain(random).filter(|x| x.is_normal()) {
            let first = cpus[0].run(Ln(x)).0;
            assert!((first - libm::log(x)).abs() < 2e-13, "ln {x:e} = {first}");
            for (exact, rough) in cpus.iter().map(|cpu| cpu.run(Ln(x))) {
                assert!(exact == first && (rough - exact).abs() < ROUGH_ERROR, "ln {x:e}");
            }
        }
        assert!(cpus.iter().all(|cpu| cpu.run(Ln(0.0)).0.is_finite()));
    }
}
