//! Where results go.

use std::path::{Path, PathBuf};

use qcalib_io::Sink;

use crate::error::{Error, Result};

/// Where a job writes its result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Destination {
    /// Standard output.
    StandardOutput,
    /// A file, which appears whole or not at all. It is tried before the work starts, and refused
    /// if the job reads it.
    File(PathBuf),
}

/// Writes a result in a form of the caller's choice.
pub type Render<T> = fn(&T, &mut Sink) -> std::result::Result<(), Error>;

impl Destination {
    pub(crate) fn open(&self, inputs: &[&Path]) -> Result<Sink> {
        Ok(match self {
            Self::StandardOutput => Sink::standard_output(),
            Self::File(path) => Sink::open(path, inputs)?,
        })
    }
}

/// Commits outputs that were written with these outcomes: all of them or, after a failure, none.
/// A closed pipe is reported, but does not cost the other outputs.
pub(crate) fn commit_all(written: Vec<(Sink, Result<()>)>) -> Result<()> {
    let mut errors = written.iter().filter_map(|(_, outcome)| outcome.as_ref().err());
    if let Some(error) = errors.find(|error| !error.is_closed_pipe()) {
        return Err(error.clone());
    }
    let mut closed = Ok(());
    for (sink, outcome) in written {
        sink.commit()?;
        closed = closed.and(outcome);
    }
    closed
}
