//! The last stage of every kernel that writes 8-bit codes.
//!
//! Kernels count codes from the middle of the type ("levels", −128 to 127), so that `i8` and `u8`
//! share their machine code.

use gi_intrinsics::{Simd, Vector};

use crate::{Code, QuantParams};

/// The output side of [`QuantParams`], in levels.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Encoder {
    pub(crate) zero: i8,
    pub(crate) least: i8,
    pub(crate) greatest: i8,
    pub(crate) flip: u8,
}

impl Encoder {
    #[inline]
    pub(crate) fn new<Q: Code>(params: QuantParams<Q>) -> Self {
        let level = |code: i32| (code as u8 ^ Q::FLIP) as i8;
        Self {
            zero: level(params.zero_point()),
            least: level(params.least()),
            greatest: level(params.greatest()),
            flip: Q::FLIP,
        }
    }

    /// Whether the clamp is narrower than the type.
    #[inline(always)]
    pub(crate) fn clamps(self) -> bool {
        (self.least, self.greatest) != (i8::MIN, i8::MAX)
    }

    /// The byte of the code at this level, clamped.
    #[inline(always)]
    pub(crate) fn encode_one(self, level: i32) -> u8 {
        level.max(self.least.into()).min(self.greatest.into()) as u8 ^ self.flip
    }

    /// The bytes of the codes at these levels, clamped.
    #[inline(always)]
    pub(crate) fn encode<S: Simd>(self, levels: [Vector<i32, S>; 4]) -> Vector<u8, S> {
        self.encode_levels(Vector::narrow(levels))
    }

    /// As [`encode`](Self::encode), from saturated levels.
    #[inline(always)]
    pub(crate) fn encode_levels<S: Simd>(self, levels: Vector<i8, S>) -> Vector<u8, S> {
        let simd = levels.simd();
        encode(levels, [simd.splat(self.least), simd.splat(self.greatest)], self.flip)
    }
}

/// As [`Encoder::encode`], from saturated levels and with a clamp for each lane.
#[inline(always)]
pub(crate) fn encode<S: Simd>(
    levels: Vector<i8, S>,
    [least, greatest]: [Vector<i8, S>; 2],
    flip: u8,
) -> Vector<u8, S> {
    levels.max(least).min(greatest).cast() ^ levels.simd().splat(flip)
}

/// Marks the path that calls it as unlikely.
#[cold]
#[inline(always)]
pub(crate) fn rarely() {}
