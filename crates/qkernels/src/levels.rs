//! The values that a block of codes can stand for.

use gi_intrinsics::{Simd, Vector};

/// The levels of ggml's IQ4 formats, which lie closer together where weights are common.
pub(crate) const IQ4: [i8; 16] =
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// Adding this and taking it away again rounds a float under 2²² to an integer, ties to even.
const NO_FRACTION: f32 = 12_582_912.0;

/// What codes stand for before their block's [`Step`] is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Levels {
    /// Every integer between two.
    Integers {
        /// The least.
        least: i8,
        /// The greatest.
        greatest: i8,
    },
    /// The sixteen of ggml's IQ4 formats, from −127 to 113.
    Iq4,
    /// The finite 8-bit floats of E4M3, from −448 to 448.
    E4m3,
}

/// Turns a block's levels into values: `scale · level − offset`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Step {
    /// It may be negative or zero.
    pub scale: f32,
    /// Zero in a symmetric format.
    pub offset: f32,
}

impl Levels {
    /// The least level and the greatest.
    #[inline(always)]
    pub(crate) fn ends(self) -> (f32, f32) {
        match self {
            Self::Integers { least, greatest } => (least.into(), greatest.into()),
            Self::Iq4 => (IQ4[0].into(), IQ4[15].into()),
            Self::E4m3 => (-448.0, 448.0),
        }
    }

    /// The level that is nearest to each lane. NaN gets the least.
    #[doc(hidden)]
    #[inline(always)]
    pub fn nearest<S: Simd>(self, x: Vector<f32, S>) -> Vector<f32, S> {
        let simd = x.simd();
        let (least, greatest) = self.ends();
        let x = x.max(simd.splat(least)).min(simd.splat(greatest));
        match self {
            Self::Integers { .. } => x + simd.splat(NO_FRACTION) - simd.splat(NO_FRACTION),
            Self::Iq4 => of_nearest_iq4(x, IQ4),
            Self::E4m3 => {
                // Three bits of mantissa, and none below the least normal exponent.
                let binade = (x & simd.splat(f32::INFINITY)).max(simd.splat(1.0 / 64.0));
                let no_fraction = binade * simd.splat(NO_FRACTION / 8.0);
                x + no_fraction - no_fraction
            }
        }
    }
}

/// The entry of `table` at the place of the nearest of the [`IQ4`] levels.
#[inline(always)]
pub(crate) fn of_nearest_iq4<S: Simd>(x: Vector<f32, S>, table: [i8; 16]) -> Vector<f32, S> {
    let simd = x.simd();
    let mut entry = simd.splat(f32::from(table[0]));
    for place in 1..IQ4.len() {
        let boundary = (f32::from(IQ4[place - 1]) + f32::from(IQ4[place])) / 2.0;
        entry = x.gt(simd.splat(boundary)).select(simd.splat(f32::from(table[place])), entry);
    }
    entry
}

/// One over each scale, and zero for a scale of zero.
#[inline(always)]
pub(crate) fn gain<S: Simd>(scale: Vector<f32, S>) -> Vector<f32, S> {
    let zero = scale.simd().splat(0.0);
    scale.eq(zero).select(zero, scale.simd().splat(1.0) / scale)
}
