//! Sums, means, extremes and their indices along any one axis.
//!
//! Each function reads a row-major tensor as its [`Axis`] sees it, `[outer, extent, inner]`, and
//! writes `[outer, inner]`. To reduce several neighbouring axes, give their product as the extent.
//!
//! ```
//! use qkernels::{Axis, Cpu, reduce};
//!
//! let cpu = Cpu::detect();
//! let x: [i8; 6] = [1, 9, -4,
//!                   2, 0, -5];
//!
//! let mut column_means = [0; 3];
//! reduce::mean(cpu, &x, Axis::of(&[2, 3], 0)?, &mut column_means)?;
//! assert_eq!(column_means, [2, 5, -5]);
//!
//! let mut best_of_row = [0_u32; 2];
//! reduce::argmax(cpu, &x, Axis::of(&[2, 3], 1)?, &mut best_of_row)?;
//! assert_eq!(best_of_row, [1, 0]);
//! # Ok::<(), qkernels::Error>(())
//! ```
//!
//! Integer results, extremes and indices have the same bits on every back end. Float sums and
//! products may differ between back ends, within their stated bounds. No result depends on the
//! number of threads or on the address of a slice.
//!
//! The working memory is on the stack. Its arrays take up to 14 KB on bare metal and eight times
//! as much elsewhere.

mod byte_sum;
mod checks;
mod column_kernels;
mod columns;
mod element;
mod extremes;
mod ordered;
mod reduction;
mod rescaled;
mod rows;
mod scratch;
mod sums;
mod tiles;

use checks::{check_lengths, check_not_empty, check_summable};
use element::Divisor;
pub use element::{Element, Index};
use extremes::{ArgExtreme, Extreme};
use gi_intrinsics::Cpu;
use ordered::Ordered;
pub use rescaled::mean_rescaled;
use sums::{FloatSum, Product};
use tiles::reduce;

use crate::{Axis, Error, Float};

/// The sum along `axis`; 0 if that is empty.
///
/// Integer sums are exact. A float sum of n terms, however many, is within 1e-5·Σ|x| + n·2⁻¹⁴⁹ of
/// the true one. NaN and infinities propagate as in IEEE 754; if Σ|x| exceeds 2¹²⁷, the sum may be
/// infinite or NaN too.
///
/// # Errors
/// [`Error::Length`] unless the slices match the axis. [`Error::SumOverflow`] for an axis of more
/// than 2³² `i32`.
pub fn sum<T: Element>(cpu: Cpu, x: &[T], axis: Axis, out: &mut [T::Sum]) -> Result<(), Error> {
    check_lengths(x, axis, out).and(check_summable::<T>(axis))?;
    reduce::<T::Adder, _>(cpu, x, axis, T::sum, out);
    Ok(())
}

/// The sum of squares along `axis`; 0 if that is empty. The rules of [`sum`] hold for the squares.
///
/// # Errors
/// [`Error::Length`] unless the slices match the axis.
pub fn sum_sqr<F: Float>(cpu: Cpu, x: &[F], axis: Axis, out: &mut [f32]) -> Result<(), Error> {
    check_lengths(x, axis, out)?;
    reduce::<FloatSum<F, true>, _>(cpu, x, axis, to_f32, out);
    Ok(())
}

/// The product along `axis`; 1 if that is empty.
///
/// The factors are multiplied in no particular order, in `f32` or wider. Partial products may
/// overflow or underflow even where the true product does not.
///
/// # Errors
/// [`Error::Length`] unless the slices match the axis.
pub fn product<F: Float>(cpu: Cpu, x: &[F], axis: Axis, out: &mut [f32]) -> Result<(), Error> {
    check_lengths(x, axis, out)?;
    reduce::<Product<F>, _>(cpu, x, axis, to_f32, out);
    Ok(())
}

/// The [`sum`] along `axis` divided by its length.
///
/// For integers that is exact, then rounded to the nearest with ties away from zero. Quantized
/// codes keep their scale and zero point; [`mean_rescaled`] changes them.
///
/// # Errors
/// Those of [`sum`], and [`Error::EmptyAxis`].
pub fn mean<T: Element>(cpu: Cpu, x: &[T], axis: Axis, out: &mut [T::Value]) -> Result<(), Error> {
    check_not_empty(x, axis, out).and(check_summable::<T>(axis))?;
    let count = Divisor::new(axis.extent());
    reduce::<T::Adder, _>(cpu, x, axis, move |total| T::mean(total, count), out);
    Ok(())
}

/// The greatest element along `axis`, or NaN if any is NaN. Infinities are ordinary values, and a
/// zero of either sign comes out as +0.
///
/// # Errors
/// [`Error::Length`] unless the slices match the axis; [`Error::EmptyAxis`].
pub fn max<T: Element>(cpu: Cpu, x: &[T], axis: Axis, out: &mut [T::Value]) -> Result<(), Error> {
    check_not_empty(x, axis, out)?;
    reduce::<Extreme<T, true>, _>(cpu, x, axis, Ordered::canonical, out);
    Ok(())
}

/// The least element along `axis`, by the rules of [`max`].
///
/// # Errors
/// As [`max`].
pub fn min<T: Element>(cpu: Cpu, x: &[T], axis: Axis, out: &mut [T::Value]) -> Result<(), Error> {
    check_not_empty(x, axis, out)?;
    reduce::<Extreme<T, false>, _>(cpu, x, axis, Ordered::canonical, out);
    Ok(())
}

/// The lowest index along `axis` that holds the greatest element, where −0 equals +0. If there is
/// a NaN it is the lowest index that holds one, as in NumPy (ONNX Runtime passes over NaN).
///
/// # Errors
/// Those of [`max`], and [`Error::IndexOverflow`] if `I` cannot hold the last index of the axis.
pub fn argmax<T: Element, I: Index>(
    cpu: Cpu,
    x: &[T],
    axis: Axis,
    out: &mut [I],
) -> Result<(), Error> {
    arg_extreme::<T, I, true>(cpu, x, axis, out)
}

/// The lowest index along `axis` that holds the least element, by the rules of [`argmax`].
///
/// # Errors
/// As [`argmax`].
pub fn argmin<T: Element, I: Index>(
    cpu: Cpu,
    x: &[T],
    axis: Axis,
    out: &mut [I],
) -> Result<(), Error> {
    arg_extreme::<T, I, false>(cpu, x, axis, out)
}

#[inline]
fn arg_extreme<T: Element, I: Index, const MAX: bool>(
    cpu: Cpu,
    x: &[T],
    axis: Axis,
    out: &mut [I],
) -> Result<(), Error> {
    check_not_empty(x, axis, out)?;
    if (axis.extent() - 1) as u64 > I::GREATEST {
        return Err(Error::IndexOverflow(axis.extent()));
    }
    reduce::<ArgExtreme<T, MAX>, _>(cpu, x, axis, |found| I::from_index(found.index), out);
    Ok(())
}

#[inline(always)]
fn to_f32(total: f64) -> f32 {
    total as f32
}
