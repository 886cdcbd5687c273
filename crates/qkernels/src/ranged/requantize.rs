//! 32-bit range-based codes to 8-bit ones.

use gi_intrinsics::{Cpu, Simd, Vector};

use super::width::{unusable, width};
use crate::{
    Error, Range,
    elementwise::{Elementwise, map, quarters},
    error::check_len,
};

/// Codes in `range` to the nearest codes in `out_range`, saturating, by TensorFlow's fixed-point
/// method with nothing left to wrap. An `out_range` of no width gives zeros.
///
/// For compatibility it does not snap the low end of `out_range`, whereas
/// [`to_float`](super::to_float) does. Unless that end is a whole number of steps, the two grids are
/// up to half a step apart.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length; [`Error::RangeWidth`] if a width overflows
/// `f32`, or `out_range` is so narrow that a fixed-point constant does not fit `i64`.
#[inline]
pub fn requantize_range(
    cpu: Cpu,
    x: &[i32],
    range: Range,
    out_range: Range,
    out: &mut [u8],
) -> Result<(), Error> {
    check_len(x.len(), out.len())?;
    let (in_width, out_width) = (width(range)?, width(out_range)?);
    if out_width == 0.0 {
        out.fill(0);
        return Ok(());
    }
    let fixed = |real: f64| {
        let fits = (i64::MIN as f64..i64::MAX as f64).contains(&real);
        if fits { Ok(real as i64) } else { Err(unusable(out_range)) }
    };
    let gain = fixed(255.0 * 65536.0 * in_width / out_width)?;
    let middle = fixed(
        65536.0 * f64::from((range.low() + range.high()) / 2.0 * (255.0 / out_width) as f32),
    )?;
    let low = fixed(65536.0 * (f64::from(out_range.low()) * 255.0) / out_width)?;
    // A scaled code is within ±gain/2, so an offset beyond these limits saturates every output.
    // Within them the sum fits `i64`: the gain is below 2⁶³, and a code is at most 2³¹ − 1.
    let limit = gain / 2 + 1;
    let offset = middle.saturating_sub(low).saturating_add(32768).clamp(-limit, limit + (1 << 24));
    map(cpu, x, Rescale { gain, offset }, out)
}

/// code ↦ (⌊code·gain / 2³²⌋ + offset) >> 16, with the 64-bit sum in two 32-bit halves.
#[derive(Clone, Copy)]
struct Rescale {
    gain: i64,
    offset: i64,
}

impl Elementwise<&[i32]> for Rescale {
    type Out = u8;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[i32], out: &mut [u8]) {
        let (gain_high, gain_low) =
            (simd.splat((self.gain >> 32) as i32), simd.splat(self.gain as i32));
        let offset = [simd.splat((self.offset >> 32) as i32), simd.splat(self.offset as i32)];
        Vector::narrow(quarters!(simd, |at| {
            let code = simd.load(x, at);
            // The low half of the gain is unsigned.
            let small = code.mul_high(gain_low) + (code & gain_low >> 31);
            let scaled =
                add_wide([code.mul_high(gain_high), code * gain_high], [small >> 31, small]);
            let [high, low] = add_wide(scaled, offset);
            high.max(simd.splat(-1)).min(simd.splat(1)) << 16 | (low.cast::<u32>() >> 16).cast()
        }))
        .store(out, 0);
    }
}

/// The sum of two 64-bit integers, each as its high and low halves.
#[inline(always)]
fn add_wide<S: Simd>(a: [Vector<i32, S>; 2], b: [Vector<i32, S>; 2]) -> [Vector<i32, S>; 2] {
    let (simd, low) = (a[0].simd(), a[1] + b[1]);
    let carry = low.cast::<u32>().lt(a[1].cast()).cast().select(simd.splat(1), simd.splat(0));
    [a[0] + b[0] + carry, low]
}
