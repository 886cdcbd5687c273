//! The crate's error type.

use std::fmt::Display;
use std::io;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a job failed. Each message names the file, the tensor and the cause, as far as they apply.
///
/// Messages call options by the command's flags: `--skip-non-finite` is `skip_non_finite`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option has a value that it cannot take, or contradicts another.
    #[error("{0}")]
    Usage(String),
    /// A file is damaged, or does not hold what the job needs.
    #[error("{0}")]
    Input(String),
    /// The input is past a stated limit.
    #[error("{0}")]
    Limit(String),
    /// A model could not be read or run.
    #[error("{0}")]
    Model(String),
    /// A fault in this library, which no input should cause.
    #[error("{0}")]
    Internal(String),
    /// The operating system refused to read or write.
    #[error("{1}")]
    System(io::ErrorKind, String),
    /// [`Progress::is_cancelled`](crate::Progress::is_cancelled) said so. No file was replaced.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// Whether the reader of an output went away, as `head` does. All other outputs were written.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::System(io::ErrorKind::BrokenPipe, _))
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    pub(crate) fn input(message: impl Display) -> Self {
        Self::Input(message.to_string())
    }
}

impl From<qcalib_io::Error> for Error {
    fn from(error: qcalib_io::Error) -> Self {
        match error {
            qcalib_io::Error::Limit(message) => Self::Limit(message),
            qcalib_io::Error::System(kind, message) => Self::System(kind, message),
            other => Self::input(other),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        qcalib_io::Error::from(error).into()
    }
}

impl From<qcalib::Error> for Error {
    fn from(error: qcalib::Error) -> Self {
        match error {
            qcalib::Error::Limit { .. } => Self::Limit(error.to_string()),
            qcalib::Error::Parameter { .. } => Self::usage(error),
            _ => Self::input(error),
        }
    }
}

impl From<qkernels::Error> for Error {
    fn from(error: qkernels::Error) -> Self {
        Self::input(error)
    }
}

impl From<qstats::Error> for Error {
    fn from(error: qstats::Error) -> Self {
        Self::input(error)
    }
}

#[cfg(feature = "model")]
impl From<qcalib_onnx::Error> for Error {
    fn from(error: qcalib_onnx::Error) -> Self {
        match error {
            qcalib_onnx::Error::Io(error) => error.into(),
            qcalib_onnx::Error::Limit(message) => Self::Limit(message),
            qcalib_onnx::Error::Internal(_) => Self::Internal(error.to_string()),
            other => Self::Model(other.to_string()),
        }
    }
}

/// Says where an error happened.
pub(crate) trait Context<T> {
    fn at<P: Display>(self, place: impl FnOnce() -> P) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for std::result::Result<T, E> {
    fn at<P: Display>(self, place: impl FnOnce() -> P) -> Result<T> {
        use Error::*;
        let mut result = self.map_err(E::into);
        if let Err(Usage(text) | Input(text) | Limit(text) | Model(text) | System(_, text)) =
            &mut result
        {
            text.insert_str(0, &format!("{}: ", place()));
        }
        result
    }
}

/// Returns [`Error::Input`].
macro_rules! bail {
    ($($words:tt)+) => { return Err($crate::error::Error::Input(format!($($words)+))) };
}

macro_rules! ensure {
    ($test:expr, $($words:tt)+) => { if !$test { $crate::error::bail!($($words)+) } };
}

pub(crate) use {bail, ensure};
