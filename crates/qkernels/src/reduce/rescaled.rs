//! The mean of quantized codes, with a change of scale.

use core::sync::atomic::{AtomicBool, Ordering};

use gi_intrinsics::Cpu;

use super::{byte_sum::ByteSum, check_not_empty, tiles::reduce};
use crate::{Axis, Error, Multiplier, QuantParams};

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

    // Only an axis with no outputs is long enough for this to wrap.
    let zero_points = (count as i64).wrapping_mul(input.zero_point().into());
    let overflowed = &AtomicBool::new(false);
    let finish = move |total: i64| {
        let centred = total - zero_points;
        // Testing the count first lets the compiler drop the check from the usual loop.
        if count > 1 << 23 && i32::try_from(centred).is_err() {
            overflowed.store(true, Ordering::Relaxed);
        }
        output.code(multiplier.apply(centred as i32))
    };
    reduce::<ByteSum<i8>, _>(cpu, x, axis, finish, out);
    if overflowed.load(Ordering::Relaxed) { Err(Error::SumOverflow) } else { Ok(()) }
}
