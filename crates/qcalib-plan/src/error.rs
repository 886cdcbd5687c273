//! What can go wrong while planning.

use std::fmt::Display;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no plan.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The subject, its feeds or the supervisor failed. The caller can downcast the cause.
    #[error(transparent)]
    Outside(Box<dyn std::error::Error + Send + Sync>),
    /// A tensor that must be rounded has values that cannot be.
    #[error("holds non-finite values (NaN or infinity)")]
    NonFinite,
    /// The arithmetic of a layer refused its values.
    #[error(transparent)]
    Arithmetic(#[from] qcalib::Error),
    /// One of the others, with where it happened.
    #[error("{place}: {cause}")]
    At {
        /// A layer, tensor or feed, in the user's words.
        place: String,
        /// What happened there.
        cause: Box<Error>,
    },
}

impl Error {
    /// Carries a subject's or a supervisor's own error through the planner.
    pub fn outside(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Outside(Box::new(cause))
    }
}

impl From<qkernels::Error> for Error {
    fn from(error: qkernels::Error) -> Self {
        Self::Arithmetic(error.into())
    }
}

/// Says where an error happened.
pub trait Context<T> {
    /// Puts the place before the message.
    ///
    /// # Errors
    /// If `self` is one.
    fn at<P: Display>(self, place: impl FnOnce() -> P) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn at<P: Display>(self, place: impl FnOnce() -> P) -> Result<T> {
        self.map_err(|cause| Error::At { place: place().to_string(), cause: cause.into().into() })
    }
}
