//! The mean of quantized codes, with a change of scale.

use core::sync::atomic::{AtomicBool, Ordering};

use gi_intrinsics::Cpu;

use super::{
    byte_sum::ByteSum,
    checks::check_not_empty,
    rows::reduce_one,
    scratch::TILE,
    tiles::{Tile, for_each_tile},
};
use crate::{AccRequantizer, Axis, Error, Multiplier, QuantParams, requantize_acc};

/// The mean along `axis` of codes of `input`, as codes of `output`: bit-exact with LiteRT's
/// reference kernel.
///
/// The division by the length n is folded into the [`Multiplier`] (m, e) for the ratio of the
/// scales. With k = min(⌊log₂ n⌋, 32, 31 + e), the multiplier (⌊m·2ᵏ/n⌋, e − k) is applied to the sum
/// of the codes less their zero points; then `output`'s zero point and clamp. So the result can
/// differ by 1 from [`mean`](super::mean) even when the parameters are equal.
///
/// # Errors
/// [`Error::Length`] unless the slices match the axis; [`Error::EmptyAxis`];
/// [`Error::Multiplier`] if the ratio of the scales is 2³⁰ or more. [`Error::SumOverflow`] if such
/// a sum does not fit `i32`, which takes an axis of over 2²³ codes and leaves `out` unspecified.
///
/// ```
/// use qkernels::{Axis, Cpu, QuantParams, reduce};
///
/// // Global average pooling of 2×2 pixels of two channels.
/// let (input, output) = (QuantParams::from_scale(0.5, 10)?, QuantParams::from_scale(0.25, 0)?);
/// let x = [10, 0, 12, 0, 14, 0, 16, 0];
/// let mut pooled = [0; 2];
/// reduce::mean_rescaled(Cpu::detect(), &x, Axis::new(1, 4, 2)?, input, output, &mut pooled)?;
/// assert_eq!(pooled, [6, -20]);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[inline]
pub fn mean_rescaled(
    cpu: Cpu,
    x: &[i8],
    axis: Axis,
    input: QuantParams<i8>,
    output: QuantParams<i8>,
    out: &mut [i8],
) -> Result<(), Error> {
    check_not_empty(x, axis, out)?;
    let count = axis.extent() as u64;
    let ratio = Multiplier::new(f64::from(input.scale()) / f64::from(output.scale()))?;
    let shift = (count.ilog2() as i32).min(32).min(31 + ratio.exponent());
    let mantissa = ((ratio.mantissa() as u64) << shift) / count;
    let multiplier = Multiplier::from_parts(mantissa as i32, ratio.exponent() - shift)?;

    if x.is_empty() {
        return Ok(());
    }
    let zero_points = count as i64 * i64::from(input.zero_point());
    if let [only] = out {
        let centred = i32::try_from(reduce_one::<ByteSum<i8>>(cpu, x) - zero_points);
        *only = output.code(multiplier.apply(centred.map_err(|_| Error::SumOverflow)?));
        return Ok(());
    }

    let requantizer = AccRequantizer::from_multiplier(multiplier, output);
    let overflowed = AtomicBool::new(false);
    let checked = |total: i64| {
        i32::try_from(total - zero_points).unwrap_or_else(|_| {
            overflowed.store(true, Ordering::Relaxed);
            0
        })
    };
    let finish = |tile: Tile<ByteSum<i8>>, out: &mut [i8]| {
        let centred = &mut [0; TILE][..out.len()];
        if count > 1 << 23 {
            tile.finish(cpu, checked, centred);
        } else {
            tile.finish(cpu, move |total| (total as i32).wrapping_sub(zero_points as i32), centred);
        }
        requantize_acc(cpu, centred, &requantizer, out).expect("the lengths are equal");
    };
    for_each_tile(cpu, x, axis, &finish, out);
    if overflowed.into_inner() { Err(Error::SumOverflow) } else { Ok(()) }
}
