//! The step from a 32-bit accumulator to an 8-bit code, for one value and for vectors.

use gi_intrinsics::{Simd, Vector};

use crate::{Multiplier, encode::Encoder};

/// An [`AccRequantizer`](crate::AccRequantizer) without its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rescale {
    /// The mantissa of the fixed method, or the bits of the float method's ratio.
    pub(crate) factor: i32,
    /// If positive, the mantissa is at least 2³⁰.
    pub(crate) exponent: i32,
    pub(crate) is_fixed: bool,
    pub(crate) encoder: Encoder,
}

/// More steps than this from the zero point saturate any code.
pub(crate) const FAR: f32 = 512.0;

/// The nearest integer to `steps`, ties to even. They are within [`FAR`].
#[inline(always)]
pub(crate) fn round_near(steps: f32) -> i32 {
    // Adding this rounds to an integer, and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    (steps + ROUNDER).to_bits() as i32 - ROUNDER.to_bits() as i32
}

impl Rescale {
    /// The byte of the code for `x`.
    #[inline(always)]
    pub(crate) fn apply(self, x: i32) -> u8 {
        let steps = if self.is_fixed {
            Multiplier::apply_for_code(self.factor, self.exponent, x)
        } else {
            round_near((x as f32 * f32::from_bits(self.factor as u32)).clamp(-FAR, FAR))
        };
        self.encoder.encode_one(steps.saturating_add(self.encoder.zero.into()))
    }
}

/// The steps of the float method, exact wherever they decide a code.
#[inline(always)]
pub(crate) fn float_steps<S: Simd>(x: Vector<i32, S>, ratio: Vector<f32, S>) -> Vector<i32, S> {
    let steps = x.round_to_f32() * ratio;
    if S::SATURATES {
        steps.round_to_i32_saturating()
    } else {
        // What is too far below zero converts to the least integer by itself.
        steps.min(x.simd().splat(FAR)).round_to_i32()
    }
}

/// The levels at these steps from `zero`, saturated.
#[inline(always)]
pub(crate) fn levels<S: Simd>(
    [a, b, c, d]: [Vector<i32, S>; 4],
    zero: [Vector<i16, S>; 2],
) -> Vector<i8, S> {
    let low = Vector::<i16, S>::narrow([a, b]).saturating_add(zero[0]);
    let high = Vector::<i16, S>::narrow([c, d]).saturating_add(zero[1]);
    Vector::narrow([low, high])
}
