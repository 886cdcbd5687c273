//! The last stage of every kernel that writes 8-bit codes.
//!
//! Kernels count codes from the type's least value ("levels", 0 to 255), so that `i8` and `u8`
//! share their machine code.

use gi_intrinsics::{Simd, Vector};

use crate::{Code, QuantParams};

/// The output side of [`QuantParams`], in levels.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Encoder {
    pub(crate) zero: u8,
    pub(crate) least: u8,
    pub(crate) greatest: u8,
    pub(crate) flip: u8,
}

impl Encoder {
    #[inline]
    pub(crate) fn new<Q: Code>(params: QuantParams<Q>) -> Self {
        let level = |code: i32| (code - Q::LEAST) as u8;
        Self {
            zero: level(params.zero_point()),
            least: level(params.least()),
            greatest: level(params.greatest()),
            flip: Q::FLIP,
        }
    }

    /// The bytes of the codes at these levels, clamped.
    #[inline(always)]
    pub(crate) fn encode<S: Simd>(self, levels: [Vector<i32, S>; 4]) -> Vector<u8, S> {
        let simd = levels[0].simd();
        encode(levels, [simd.splat(self.least), simd.splat(self.greatest)], self.flip)
    }
}

/// As [`Encoder::encode`], with a clamp for each lane.
#[inline(always)]
pub(crate) fn encode<S: Simd>(
    levels: [Vector<i32, S>; 4],
    [least, greatest]: [Vector<u8, S>; 2],
    flip: u8,
) -> Vector<u8, S> {
    Vector::narrow(levels).max(least).min(greatest) ^ least.simd().splat(flip)
}

/// One level, in the 16.16 fixed point that [`levels_unless_near_tie`] takes.
pub(crate) const ONE_LEVEL: f32 = 65536.0;

/// Rounds estimates to levels, or gives up if the exact values might round another way.
///
/// Each estimate is `(level + ½)·65536 + margin`, to within less than `margin` wherever the level
/// is 0 to 255. Its integer part is then the nearest level, unless its fraction is under twice the
/// margin. NaN and overflow convert to a fraction of 0, so they give up too.
#[inline(always)]
pub(crate) fn levels_unless_near_tie<S: Simd>(
    [a, b, c, d]: [Vector<f32, S>; 4],
    margin: i32,
) -> Option<[Vector<i32, S>; 4]> {
    let simd = a.simd();
    let [a, b, c, d] = [a.round_to_i32(), b.round_to_i32(), c.round_to_i32(), d.round_to_i32()];
    let least = a.cast::<u16>().min(b.cast()).min(c.cast::<u16>().min(d.cast()));
    let least_fraction = least.cast::<i32>() & simd.splat(0xffff);
    if least_fraction.lt(simd.splat(2 * margin)).any() {
        rarely();
        return None;
    }
    Some([a >> 16, b >> 16, c >> 16, d >> 16])
}

/// Marks the path that calls it as unlikely.
#[cold]
#[inline(always)]
fn rarely() {}
