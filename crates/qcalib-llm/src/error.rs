//! The crate's error type.

use std::fmt::Display;
use std::io;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be read, run or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An option has a value that it cannot take.
    #[error("{0}")]
    Usage(String),
    /// A file is damaged, or does not hold what the job needs.
    #[error("{0}")]
    Input(String),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] qcalib_io::Error),
    /// The planner failed, or its supervisor stopped it.
    #[error(transparent)]
    Plan(#[from] qcalib_plan::Error),
    /// One of the others, with where it happened.
    #[error("{place}: {cause}")]
    At {
        /// A file or a tensor.
        place: String,
        /// What happened there.
        cause: Box<Error>,
    },
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error.into())
    }
}

impl From<qcalib::Error> for Error {
    fn from(error: qcalib::Error) -> Self {
        Self::Plan(error.into())
    }
}

impl From<qkernels::Error> for Error {
    fn from(error: qkernels::Error) -> Self {
        Self::Plan(error.into())
    }
}

impl From<Error> for qcalib_plan::Error {
    fn from(error: Error) -> Self {
        if let Error::Plan(own) = error { own } else { Self::outside(error) }
    }
}

/// Says where an error happened.
pub(crate) trait Context<T> {
    fn at<P: Display>(self, place: impl FnOnce() -> P) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn at<P: Display>(self, place: impl FnOnce() -> P) -> Result<T> {
        self.map_err(|cause| Error::At { place: place().to_string(), cause: cause.into().into() })
    }
}

/// Maps items on all threads. The error is the first in order, not in time.
pub(crate) fn try_map<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    map: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    qcalib_plan::try_map(items, |item| Ok(map(item)))?.into_iter().collect()
}

/// Returns [`Error::Input`].
macro_rules! bail {
    ($($words:tt)+) => { return Err($crate::error::Error::Input(format!($($words)+))) };
}

macro_rules! ensure {
    ($test:expr, $($words:tt)+) => { if !$test { $crate::error::bail!($($words)+) } };
}

pub(crate) use {bail, ensure};
