//! Errors as Python's exceptions.

use std::io;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use qcalib_pipeline::text::printable;

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Error(PyErr);

impl Error {
    /// What a job said before it failed is often the clue, so the traceback shows it.
    pub(crate) fn with_notes<'a>(self, mut notes: impl Iterator<Item = &'a String>) -> Self {
        let added = Python::attach(|py| {
            notes.try_for_each(|note| self.0.value(py).call_method1("add_note", (note,)).map(drop))
        });
        added.map_or_else(Self, |()| self)
    }
}

impl From<Error> for PyErr {
    fn from(Error(error): Error) -> Self {
        error
    }
}

impl From<qcalib_pipeline::Error> for Error {
    fn from(error: qcalib_pipeline::Error) -> Self {
        let message = printable(&error.to_string());
        Self(match error {
            qcalib_pipeline::Error::System(kind, _) => io::Error::new(kind, message).into(),
            qcalib_pipeline::Error::Internal(_) => PyRuntimeError::new_err(message),
            _ => PyValueError::new_err(message),
        })
    }
}

macro_rules! convert {
    ($($source:ty => $exception:expr,)+) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self($exception(error))
            }
        }
    )+};
}

convert! {
    PyErr => PyErr::from,
    numpy::AsSliceError => PyErr::from,
    qcalib::Error => value_error,
    qkernels::Error => value_error,
    qstats::Error => value_error,
}

pub(crate) fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}
