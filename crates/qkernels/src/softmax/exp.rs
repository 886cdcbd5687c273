//! The vector exponential.

use gi_intrinsics::{Simd, Vector};

/// Minimax fits of (2ʳ − 1)/r on [−½, ½], highest power first: relative errors of 9·10⁻⁸ and 10⁻⁴.
#[allow(clippy::approx_constant, reason = "the fit is near ln 2, not at it")]
const FINE: [f32; 5] = [0.001_326_472_5, 0.009_671_515, 0.055_507_34, 0.240_222_42, 0.693_147];
const COARSE: [f32; 3] = [0.055_008_91, 0.242_211_04, 0.693_282_96];

/// Adding this rounds to an integer n, and leaves n + 127, the exponent field of 2ⁿ, in the low bits.
const ROUNDER: f32 = 12_582_912.0 + 127.0;

/// x ↦ exp(rate·x). Results must not overflow. NaN stays NaN, and results below 2⁻¹²⁶·⁵ are 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Exp {
    /// rate·log₂e as the sum of two floats.
    rate: [f32; 2],
    /// The argument whose power of two has an exponent field of 0.
    floor: f32,
}

impl Exp {
    /// Rates whose constants neither overflow nor underflow.
    pub(super) const RATES: core::ops::RangeInclusive<f32> = 1e-30..=1e30;

    #[inline]
    pub(super) fn new(rate: f32) -> Self {
        let exact = f64::from(rate) * core::f64::consts::LOG2_E;
        let high = exact as f32;
        Self { rate: [high, (exact - f64::from(high)) as f32], floor: -127.0 / high }
    }

    /// To within 3 ULP where multiply-add is fused. Elsewhere the rounded product of rate and
    /// argument adds up to 0.7 ULP for each binade that the result lies below 1.
    #[inline(always)]
    pub(super) fn fine<S: Simd>(self, x: [Vector<f32, S>; 4]) -> [Vector<f32, S>; 4] {
        self.apply::<S, _, true>(x, FINE)
    }

    /// To within about 10⁻⁴ of the result: a fortieth of a step of an 8-bit output.
    #[inline(always)]
    pub(super) fn coarse<S: Simd>(self, x: [Vector<f32, S>; 4]) -> [Vector<f32, S>; 4] {
        self.apply::<S, _, false>(x, COARSE)
    }

    /// The result is 2ʳ·2ⁿ. The four vectors go step by step together, so that the CPU has
    /// independent work at hand.
    #[inline(always)]
    fn apply<S: Simd, const N: usize, const WHOLE_RATE: bool>(
        self,
        x: [Vector<f32, S>; 4],
        fit: [f32; N],
    ) -> [Vector<f32, S>; 4] {
        macro_rules! each {
            (|$k:ident| $value:expr) => {
                [
                    {
                        let $k = 0;
                        $value
                    },
                    {
                        let $k = 1;
                        $value
                    },
                    {
                        let $k = 2;
                        $value
                    },
                    {
                        let $k = 3;
                        $value
                    },
                ]
            };
        }
        let simd = x[0].simd();
        let (rate, rounder) = (simd.splat(self.rate[0]), simd.splat(ROUNDER));
        let x = each!(|k| simd.splat(self.floor).max(x[k]));
        let rounded = each!(|k| x[k].mul_add(rate, rounder));
        let mut r = each!(|k| x[k].mul_add(rate, rounder - rounded[k]));
        if WHOLE_RATE {
            r = each!(|k| x[k].mul_add(simd.splat(self.rate[1]), r[k]));
        }
        let mut sum = [simd.splat(fit[0]); 4];
        for i in 1..N {
            sum = each!(|k| sum[k].mul_add(r[k], simd.splat(fit[i])));
        }
        let sum = each!(|k| sum[k].mul_add(r[k], simd.splat(1.0)));
        each!(|k| sum[k] * (rounded[k].cast::<u32>() << 23).cast())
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
            let exp = Exp::new(1.0);
            simd.for_each_block(
                self.0,
                simd.lanes::<f32>(),
                #[inline(always)]
                |_, block| exp.fine([simd.load(block, 0); 4])[0].store(block, 0),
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
                    let binades =
                        if fused { 0.0 } else { f64::from(-x) * core::f64::consts::LOG2_E };
                    assert!(error <= 3.0 + 0.7 * binades, "{cpu:?}: exp({x}) is {error} ULP off");
                    *worst = worst.max(error);
                }
            }
        }
        for (cpu, worst) in worst {
            println!("{}: worst error {worst:.2} ULP", cpu.backend());
        }
    }
}
