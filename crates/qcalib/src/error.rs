//! The crate's error type.

/// Why a call was refused. A failed call leaves its receiver as it was.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is nothing to choose a range from.
    #[error("there are no finite values")]
    Empty,

    /// The data holds NaN or infinity.
    #[error("{count} of the values {} NaN or infinite", if *.count == 1 { "is" } else { "are" })]
    #[non_exhaustive]
    NonFinite {
        /// How many such values there are.
        count: u64,
    },

    /// A count would pass `u64::MAX`.
    #[error("there are more values than a 64-bit count holds")]
    Overflow,

    /// A slice has the wrong number of elements.
    #[error("expected {expected} elements, found {found}")]
    #[non_exhaustive]
    Length {
        /// The length that the call needs.
        expected: usize,
        /// The length of the slice.
        found: usize,
    },

    /// Two batches of one tensor disagree on the number of channels.
    #[error("expected {expected} channels, found {found}")]
    #[non_exhaustive]
    Channels {
        /// The channels of the collector.
        expected: usize,
        /// The channels of the new data.
        found: usize,
    },

    /// A parameter is outside the values that it may take.
    #[error("{name} must be {allowed}, not {value}")]
    #[non_exhaustive]
    Parameter {
        /// What the parameter is.
        name: &'static str,
        /// The values that it may take, in words.
        allowed: &'static str,
        /// The value that was given.
        value: f64,
    },

    /// The `kl` method has too few bins to tell the grid's codes apart.
    #[error("a grid of {codes} codes is too fine for the kl method, which takes at most 2048")]
    #[non_exhaustive]
    GridTooFine {
        /// The number of codes in the grid.
        codes: u64,
    },

    /// Something is larger than its stated limit.
    #[error("too many {what}: {found}, and the limit is {limit}")]
    #[non_exhaustive]
    Limit {
        /// What was counted.
        what: &'static str,
        /// How many there are.
        found: u64,
        /// How many there may be.
        limit: u64,
    },

    /// Two tensors for one `.qcal` file have the same name.
    #[error("two tensors are named {name:?}")]
    #[non_exhaustive]
    DuplicateName {
        /// That name.
        name: alloc::string::String,
    },

    /// The bytes do not start as a `.qcal` file does.
    #[error("not a .qcal file")]
    NotQcal,

    /// The `.qcal` file is of a later version.
    #[error("the .qcal file has version {version}, which needs a newer qcalib")]
    #[non_exhaustive]
    NewerVersion {
        /// The version of the file.
        version: u32,
    },

    /// The `.qcal` file was cut short or altered, or contradicts itself.
    #[error("the .qcal file is damaged: {cause}")]
    #[non_exhaustive]
    Damaged {
        /// The first fault that was found.
        cause: &'static str,
    },

    /// A [`Range`](crate::Range), [`Grid`](crate::Grid) or [`Axis`](crate::Axis) could not be built.
    /// It lets `?` pass on their constructors' errors.
    #[error(transparent)]
    Argument(#[from] qkernels::Error),
}

impl Error {
    pub(crate) fn check_length(expected: usize, found: usize) -> Result<(), Self> {
        if expected == found { Ok(()) } else { Err(Self::Length { expected, found }) }
    }

    pub(crate) fn check_limit(what: &'static str, found: u64, limit: usize) -> Result<(), Self> {
        let limit = limit as u64;
        if found <= limit { Ok(()) } else { Err(Self::Limit { what, found, limit }) }
    }

    pub(crate) fn check_parameter(
        name: &'static str,
        allowed: &'static str,
        value: f64,
        valid: bool,
    ) -> Result<(), Self> {
        if valid { Ok(()) } else { Err(Self::Parameter { name, allowed, value }) }
    }
}
