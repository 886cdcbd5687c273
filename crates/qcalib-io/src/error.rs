//! The crate's error type.

use std::fmt::Display;
use std::io;

/// A parser may quote all of what it could not parse.
const LONGEST_CAUSE: usize = 2000;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a file could not be read or written. Each message names the file and the cause.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is damaged, or is not what was needed.
    #[error("{0}")]
    Invalid(String),
    /// The file is past a stated limit.
    #[error("{0}")]
    Limit(String),
    /// The operating system refused.
    #[error("{1}")]
    System(io::ErrorKind, String),
}

impl Error {
    pub(crate) fn invalid(cause: impl Display) -> Self {
        let mut text = cause.to_string();
        if text.len() > LONGEST_CAUSE {
            text.replace_range(text.floor_char_boundary(LONGEST_CAUSE).., "…");
        }
        Self::Invalid(text)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::System(error.kind(), error.to_string())
    }
}

/// Says where an error happened.
pub(crate) trait Context<T> {
    fn at<P: Display>(self, place: impl FnOnce() -> P) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for std::result::Result<T, E> {
    fn at<P: Display>(self, place: impl FnOnce() -> P) -> Result<T> {
        self.map_err(|error| {
            let mut error = error.into();
            let (Error::Invalid(text) | Error::Limit(text) | Error::System(_, text)) = &mut error;
            *text = format!("{}: {text}", place());
            error
        })
    }
}

/// Returns [`Error::Invalid`].
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::error::Error::Invalid(format!($($message)+))) };
}

macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => { if !$holds { $crate::error::bail!($($message)+) } };
}

pub(crate) use {bail, ensure};
