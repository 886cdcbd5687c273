//! A vector logarithm that gives the same bits on every back end.
//!
//! It uses only operations that IEEE 754 defines exactly, and never a fused multiply-add. That is
//! what lets vector code decide a search, and not merely prune it.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2};

use gi_intrinsics::{Simd, Vector};

/// ln x to within 2e-13 for positive, normal x. It is finite for 0 too, so that 0·ln 0 is 0.
#[inline(always)]
pub(super) fn ln<S: Simd>(x: Vector<f64, S>) -> Vector<f64, S> {
    const TWO_TO_52: f64 = (1_u64 << 52) as f64;
    let simd = x.simd();
    // Split x into 2^exponent times a mantissa from √½ to √2.
    let shifted = x.cast::<u64>() + simd.splat(1_f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let biased = (shifted >> 52).cast() | simd.splat(TWO_TO_52);
    let exponent = biased - simd.splat(TWO_TO_52 + 1023.0);
    let fraction = shifted & simd.splat((1 << 52) - 1);
    let mantissa = (fraction + simd.splat(FRAC_1_SQRT_2.to_bits())).cast::<f64>();

    // ln m = 2·atanh s = 2·(s + s³/3 + s⁵/5 + …), with |s| < 0.172.
    let s = (mantissa - simd.splat(1.0)) / (mantissa + simd.splat(1.0));
    let s2 = s * s;
    let s4 = s2 * s2;
    let low = two_terms(s2, 1.0) + two_terms(s2, 5.0) * s4;
    let high = two_terms(s2, 9.0) + two_terms(s2, 13.0) * s4;
    exponent * simd.splat(LN_2) + s * (low + high * (s4 * s4))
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
        type Output = f64;

        #[inline(always)]
        fn run<S: Simd>(self, simd: S) -> f64 {
            ln(simd.splat(self.0)).first()
        }
    }

    #[test]
    fn is_accurate_and_the_same_on_every_back_end() {
        let (mut rng, cpus) = (Rng::new(1), testkit::backends());
        let edges = [f64::MIN_POSITIVE, FRAC_1_SQRT_2, FRAC_1_SQRT_2.next_down(), 1.0, f64::MAX];
        let random = rng.vec(testkit::cases(20_000), |rng| f64::from_bits(rng.bits::<u64>() >> 1));
        for x in edges.into_iter().chain(random).filter(|x| x.is_normal()) {
            let first = cpus[0].run(Ln(x));
            assert!((first - libm::log(x)).abs() < 2e-13, "ln {x:e} = {first}");
            assert!(cpus.iter().all(|cpu| cpu.run(Ln(x)) == first), "ln {x:e}");
        }
        assert!(cpus.iter().all(|cpu| cpu.run(Ln(0.0)).is_finite()));
    }
}
