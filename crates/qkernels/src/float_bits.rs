//! Rounding and small float formats, by way of the bits of an `f32`.

use gi_intrinsics::{Simd, Vector};

/// The bits of +∞, which are also the mask of the exponent. NaNs have greater magnitudes.
pub(crate) const INFINITY: i32 = 0x7f80_0000;

/// The bits of |x|. They have the order of the magnitudes.
#[inline(always)]
pub(crate) fn magnitude<S: Simd>(x: Vector<f32, S>) -> Vector<i32, S> {
    x.abs().cast()
}

/// The nearest integer to a value under 2²², ties away from zero. NaN and ±∞ give `i32::MIN`.
#[inline(always)]
pub(crate) fn round_away<S: Simd>(x: Vector<f32, S>) -> Vector<i32, S> {
    // A tie's last bit is clear, so setting it moves a tie away from zero, and nothing onto one.
    (x | x.simd().splat(1).cast()).round_to_i32()
}

/// The least and the greatest of 0 and the values so far, as bits: −∞ and NaN count as extreme.
#[derive(Clone, Copy)]
pub(crate) struct Extremes<S: Simd> {
    pub(crate) low: Vector<u32, S>,
    pub(crate) high: Vector<i32, S>,
}

impl<S: Simd> Extremes<S> {
    #[inline(always)]
    pub(crate) fn zero(simd: S) -> Self {
        Self { low: simd.splat(1 << 31), high: simd.splat(0) }
    }

    #[inline(always)]
    pub(crate) fn with(self, x: Vector<f32, S>) -> Self {
        Self { low: self.low.max(x.cast()), high: self.high.max(x.cast()) }
    }
}

/// The magnitudes of a float format of up to 8 bits, which has subnormals.
#[derive(Clone, Copy)]
pub(crate) struct Minifloat {
    pub(crate) mantissa_bits: u32,
    pub(crate) bias: i32,
}

impl Minifloat {
    /// The bits that an `f32` has beyond this format's.
    #[inline(always)]
    fn dropped(self) -> u32 {
        23 - self.mantissa_bits
    }

    /// The code nearest to a [`magnitude`], ties to even, as if the exponent had no upper limit.
    #[inline(always)]
    pub(crate) fn encode<S: Simd>(self, magnitude: Vector<i32, S>) -> Vector<i32, S> {
        let (simd, least_normal) = (magnitude.simd(), (128 - self.bias) << 23);
        let binade = magnitude.max(simd.splat(least_normal)) & simd.splat(INFINITY);
        // The last place of this power of two is the format's step, so adding to it rounds.
        let anchor = binade + simd.splat((self.dropped() as i32) << 23);
        let steps = (magnitude.cast::<f32>() + anchor.cast()).cast::<i32>() - anchor;
        steps + ((binade - simd.splat(least_normal)) >> self.dropped())
    }

    /// The bits of the value of a code without its sign. No step sees a subnormal `f32`.
    #[inline(always)]
    pub(crate) fn decode<S: Simd>(self, code: Vector<i32, S>) -> Vector<i32, S> {
        let simd = code.simd();
        let normal = (code << self.dropped()) + simd.splat((127 - self.bias) << 23);
        let step = simd.splat((128 - self.bias - self.mantissa_bits as i32) << 23);
        let subnormal = (code.round_to_f32() * step.cast()).cast();
        code.lt(simd.splat(1 << self.mantissa_bits)).select(subnormal, normal)
    }
}
