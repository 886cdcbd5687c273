//! The width of a range.

use crate::{Error, Range};

pub(super) fn unusable(range: Range) -> Error {
    Error::RangeWidth { low: range.low(), high: range.high() }
}

/// The width, rounded to `f32`.
#[inline]
pub(super) fn width(range: Range) -> Result<f64, Error> {
    let width = range.high() - range.low();
    if width.is_finite() { Ok(width.into()) } else { Err(unusable(range)) }
}
