//! What can be wrong with an input.

/// Why a statistic could not be computed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There are no values.
    #[error("there are no values")]
    Empty,
    /// A value is NaN or infinite.
    #[error("the value at index {index} is NaN or infinite")]
    NonFinite {
        /// The lowest index at which a slice of the call holds one.
        index: usize,
    },
    /// Two slices that go together have different lengths.
    #[error("expected {expected} elements, found {found}")]
    Length {
        /// The length of the first slice.
        expected: usize,
        /// The length of the second.
        found: usize,
    },
    /// The `q` of a quantile is NaN or outside [0, 1].
    #[error("a quantile must lie in [0, 1], not at {0}")]
    Quantile(f64),
    /// Clip bounds are NaN or reversed.
    #[error("the clip bounds [{low}, {high}] are NaN or reversed")]
    Bounds {
        /// The lower bound.
        low: f64,
        /// The upper bound.
        high: f64,
    },
    /// A weight of a distribution is below zero.
    #[error("a weight is negative: {0}")]
    NegativeWeight(f64),
    /// All the weights of a distribution are zero.
    #[error("the weights of a distribution are all zero")]
    ZeroWeights,
}

impl Error {
    pub(crate) fn check_length(expected: usize, found: usize) -> Result<(), Self> {
        if expected == found { Ok(()) } else { Err(Self::Length { expected, found }) }
    }

    pub(crate) fn check_not_empty<T>(x: &[T]) -> Result<(), Self> {
        if x.is_empty() { Err(Self::Empty) } else { Ok(()) }
    }

    /// Locates a non-finite value that a kernel has seen in `a` or `b`, which have one length.
    #[cold]
    pub(crate) fn non_finite<T: crate::Element>(a: &[T], b: &[T]) -> Self {
        let finite = |(a, b): &(&T, &T)| a.to_f64().is_finite() && b.to_f64().is_finite();
        Self::NonFinite { index: a.iter().zip(b).take_while(finite).count() }
    }
}
