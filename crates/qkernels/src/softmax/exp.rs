//! The vector exponential.

use core::{f64::consts::LOG2_E, ops::RangeInclusive};

use gi_intrinsics::{Simd, Vector};

/// Rates whose fifth powers, and so the polynomial's coefficients, fit `f32`.
pub(super) const RATES: RangeInclusive<f32> = 1e-6..=1e6;

/// Adding this rounds to an integer n, and leaves n + 127, the exponent field of 2ⁿ, in the low bits.
const ROUNDER: f32 = 12_582_912.0 + 127.0;

/// x ↦ exp(rate·x), as a power of two times a polynomial of degree `N` in what is left of x.
///
/// NaN stays NaN, and results below 2⁻¹²⁶·⁵ are 0. Results must not overflow.
#[derive(Clone, Copy, Debug)]
pub(super) struct Exp<const N: usize> {
    binades_per_unit: f32,
    units_per_binade: f32,
    /// The argument whose power of two has an exponent field of 0.
    floor: f32,
    /// Of x, x², …; the constant term is 1.
    coefficients: [f32; N],
}

impl Exp<5> {
    /// At a rate of 1, within 6 ULP where multiply-add is fused, and 6 + |x| ULP elsewhere.
    #[inline]
    #[allow(clippy::approx_constant, reason = "the fit is near ln 2, not at it")]
    pub(super) fn fine(rate: f32) -> Self {
        Self::new(rate, [0.693_147, 0.240_222_42, 0.055_507_34, 0.009_671_515, 0.001_326_472_5])
    }
}

impl Exp<3> {
    /// Within about 10⁻⁴ of the result: a fortieth of a step of an 8-bit output.
    #[inline]
    pub(super) fn coarse(rate: f32) -> Self {
        Self::new(rate, [0.693_282_96, 0.242_211_04, 0.055_008_91])
    }

    pub(super) const WORDS: usize = 6;

    pub(super) fn to_words(self) -> [f32; Self::WORDS] {
        let Self { binades_per_unit, units_per_binade, floor, coefficients: [a, b, c] } = self;
        [binades_per_unit, units_per_binade, floor, a, b, c]
    }

    pub(super) const fn from_words(words: [f32; Self::WORDS]) -> Self {
        let [binades_per_unit, units_per_binade, floor, coefficients @ ..] = words;
        Self { binades_per_unit, units_per_binade, floor, coefficients }
    }
}

impl<const N: usize> Exp<N> {
    /// `fit` is the minimax polynomial for 2ʳ on [−½, ½], by relative error.
    #[inline]
    fn new(rate: f32, fit: [f64; N]) -> Self {
        let binades_per_unit = f64::from(rate) * LOG2_E;
        let (units_per_binade, mut power) = ((1.0 / binades_per_unit) as f32, 1.0);
        let coefficients = fit.map(|coefficient| {
            power *= binades_per_unit;
            (coefficient * power) as f32
        });
        let floor = -127.0 * units_per_binade;
        Self { binades_per_unit: binades_per_unit as f32, units_per_binade, floor, coefficients }
    }

    #[inline(always)]
    pub(super) fn apply<S: Simd>(self, x: Vector<f32, S>) -> Vector<f32, S> {
        let simd = x.simd();
        let (x, rounder) = (simd.splat(self.floor).max(x), simd.splat(ROUNDER));
        let rounded = x.mul_add(simd.splat(self.binades_per_unit), rounder);
        let rest = (rounder - rounded).mul_add(simd.splat(self.units_per_binade), x);
        let power = (rounded.cast::<u32>() << 23).cast();
        let mut sum = simd.splat(self.coefficients[N - 1]);
        for i in 2..N + 1 {
            sum = sum.mul_add(rest, simd.splat(self.coefficients[N - i]));
        }
        sum.mul_add(rest * power, power)
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::{println, vec::Vec};

    use gi_intrinsics::{Kernel, Simd};

    use super::Exp;

    struct Apply<'a>(&'a mut [f32]);

    impl Kernel for Apply<'_> {
        type Output = bool;

        #[inline(always)]
        fn run<S: Simd>(self, simd: S) -> bool {
            let exp = Exp::fine(1.0);
            simd.for_each_block(
                self.0,
                simd.lanes::<f32>(),
                #[inline(always)]
                |_, block| exp.apply(simd.load(block, 0)).store(block, 0),
            );
            S::FUSED
        }
    }

    /// Over the arguments with normal results: a sample, or all with `QCALIB_EXHAUSTIVE=1`.
    #[test]
    fn error_stays_within_the_documented_ulps() {
        let sampled = std::env::var_os("QCALIB_EXHAUSTIVE").is_none();
        let step = if sampled { ((1 << 30) / testkit::cases(1 << 18)) | 1 } else { 1 };
        let mut arguments =
            (0..87.336f32.to_bits()).step_by(step).map(|bits| -f32::from_bits(bits)).peekable();
        let mut worst: Vec<_> = testkit::backends().into_iter().map(|cpu| (cpu, 0f64)).collect();
        while arguments.peek().is_some() {
            let x: Vec<f32> = arguments.by_ref().take(4096).collect();
            let want: Vec<f64> = x.iter().map(|&x| f64::from(x).exp()).collect();
            for (cpu, worst) in &mut worst {
                let mut y = x.clone();
                let fused = cpu.run(Apply(&mut y));
                for ((&x, &got), &want) in x.iter().zip(&y).zip(&want) {
                    let ulp =
                        f64::from_bits(want.to_bits() & 0x7ff << 52) * f64::from(f32::EPSILON);
                    let error = (f64::from(got) - want).abs() / ulp;
                    assert!(
                        error <= 6.0 + if fused { 0.0 } else { f64::from(-x) },
                        "{cpu:?}: exp({x}) is {error} ULP off"
                    );
                    *worst = worst.max(error);
                }
            }
        }
        for (cpu, worst) in worst {
            println!("{}: worst error {worst:.2} ULP", cpu.backend());
        }
    }
}
