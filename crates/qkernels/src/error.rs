//! The crate's errors.

/// Why parameters were refused or a kernel did not run. Unless a function says otherwise, a failed
/// call leaves its output untouched.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A slice does not have the length that the other arguments call for.
    #[error("expected {expected} elements, found {found}")]
    Length {
        /// The length that would fit.
        expected: usize,
        /// The slice's length.
        found: usize,
    },
    /// The shape has no such axis.
    #[error("axis {axis} does not exist in a shape of rank {rank}")]
    NoSuchAxis {
        /// The axis asked for.
        axis: usize,
        /// The number of axes.
        rank: usize,
    },
    /// The product of a shape's extents does not fit `usize`.
    #[error("the shape has too many elements")]
    ShapeOverflow,
    /// The operation needs at least one element along its axis.
    #[error("the axis is empty")]
    EmptyAxis,
    /// The axis has indices that the output type cannot hold.
    #[error("an axis of {0} elements is too long for the index type")]
    IndexOverflow(usize),
    /// A sum along the axis does not fit the integer type that the operation defines it in.
    #[error("a sum along the axis does not fit its integer type")]
    SumOverflow,
    /// The input is not a whole number of rows.
    #[error("{len} elements are not a whole number of rows of {row_len}")]
    PartialRow {
        /// The input's length.
        len: usize,
        /// The length of a row.
        row_len: usize,
    },
    /// A scale is not finite and positive.
    #[error("scale {0:?} is not finite and positive")]
    Scale(f32),
    /// A zero point lies outside its type, or is not 0 for `i32`.
    #[error("zero point {0} is not valid for this type")]
    ZeroPoint(i32),
    /// The codes of a grid or clamp are reversed, too few, or outside the type.
    #[error("codes {least} to {greatest} are reversed, too few or outside the type")]
    Codes {
        /// The least code.
        least: i32,
        /// The greatest code.
        greatest: i32,
    },
    /// The ends of a range are reversed or not finite.
    #[error("range [{low:?}, {high:?}] is reversed or not finite")]
    Range {
        /// The low end.
        low: f32,
        /// The high end.
        high: f32,
    },
    /// A range is so wide or narrow that the constants derived from it overflow or underflow.
    #[error("range [{low:?}, {high:?}] is too wide or too narrow for this operation")]
    RangeWidth {
        /// The low end.
        low: f32,
        /// The high end.
        high: f32,
    },
    /// A multiplier, often a ratio of scales, is negative, not finite or too large.
    #[error("multiplier {0:?} is negative, not finite or too large")]
    Multiplier(f64),
    /// A multiplier's mantissa is negative, or its exponent lies outside −31 to 30.
    #[error("mantissa {mantissa} is negative or exponent {exponent} is outside -31 to 30")]
    MultiplierParts {
        /// The mantissa.
        mantissa: i32,
        /// The exponent.
        exponent: i32,
    },
    /// The requantizers of one axis do not all use the same method.
    #[error("the requantizers mix the fixed and float methods")]
    MixedMethods,
    /// Softmax's β is not finite and positive, or overflows when multiplied by the input scale.
    #[error("beta {0:?} is not finite and positive, or overflows with the input scale")]
    Beta(f32),
    /// Softmax's output scale is below 2⁻³².
    #[error("softmax output scale {0:?} is below 2^-32")]
    SoftmaxScale(f32),
    /// The input holds a NaN, which has no code.
    #[error("the input holds a NaN")]
    Nan,
    /// The layout has no blocks of this length.
    #[error("blocks of {0} elements do not fit the layout")]
    BlockLen(usize),
    /// MXFP4 was given where a format needs scales that can be chosen freely.
    #[error("the scales of MXFP4 are powers of two, which only `quantize` chooses")]
    FixedScales,
    /// A bias is not finite, or does not fit `i32` at its scale. A larger weight scale makes room.
    #[error("bias {index} is not finite, or too large for its scale")]
    Bias {
        /// Which one.
        index: usize,
    },
    /// A window or stride is empty, or the window exceeds the padded image, fits in the padding of a
    /// pool, or is not the one that the weights are for.
    #[error("the window, stride and padding do not fit the image")]
    Window,
    /// The groups do not divide a convolution's outputs, or a matrix product was given groups.
    #[error("{0} groups do not fit the layer")]
    Groups(usize),
    /// The bytes are not what this release writes for this type.
    #[error("the bytes were not packed by this release, for this type")]
    PackedForm,
    /// A shape has over 8 axes.
    #[error("a shape of rank {0} has more than {MOST_AXES} axes")]
    Rank(usize),
    /// Two shapes differ along an axis where neither has an extent of 1.
    #[error("extents {a} and {b} cannot be broadcast")]
    Broadcast {
        /// The first shape's extent.
        a: usize,
        /// The second's.
        b: usize,
    },
    /// A pad is longer than the mirror image that should fill it.
    #[error("axis {axis} is too short for its mirrored pad")]
    Mirror {
        /// Which one.
        axis: usize,
    },
    /// An epsilon is negative or not finite.
    #[error("epsilon {0:?} is negative or not finite")]
    Epsilon(f32),
}

/// The greatest rank of a tensor that is padded or broadcast.
pub(crate) const MOST_AXES: usize = 8;

#[inline]
pub(crate) fn check_len(expected: usize, found: usize) -> Result<(), Error> {
    if expected == found { Ok(()) } else { Err(Error::Length { expected, found }) }
}

#[inline]
pub(crate) fn check_scale(scale: f32) -> Result<(), Error> {
    if scale.is_finite() && scale > 0.0 { Ok(()) } else { Err(Error::Scale(scale)) }
}

#[inline]
pub(crate) fn check_rows(len: usize, row_len: usize) -> Result<(), Error> {
    match len.checked_rem(row_len) {
        None => Err(Error::EmptyAxis),
        Some(0) => Ok(()),
        Some(_) => Err(Error::PartialRow { len, row_len }),
    }
}

/// For parameters that are common to all channels, or given for each.
#[inline]
pub(crate) fn check_one_or_each(channels: usize, found: usize) -> Result<(), Error> {
    if found == 1 { Ok(()) } else { check_len(channels, found) }
}
