//! What a reduction asks of its arguments.

use super::element::Element;
use crate::{Axis, Error, error::check_len};

#[inline]
pub(super) fn check_lengths<T, O>(x: &[T], axis: Axis, out: &[O]) -> Result<(), Error> {
    check_len(axis.elements(), x.len())?;
    check_len(axis.outer() * axis.inner(), out.len())
}

#[inline]
pub(super) fn check_not_empty<T, O>(x: &[T], axis: Axis, out: &[O]) -> Result<(), Error> {
    check_lengths(x, axis, out)?;
    if axis.extent() == 0 { Err(Error::EmptyAxis) } else { Ok(()) }
}

#[inline]
pub(super) fn check_summable<T: Element>(axis: Axis) -> Result<(), Error> {
    if axis.extent() as u64 > T::LONGEST { Err(Error::SumOverflow) } else { Ok(()) }
}
