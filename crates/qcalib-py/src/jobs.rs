//! The jobs. They take the command's own arguments, so that the two cannot come to differ.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{panic, thread};

use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use qcalib_pipeline::text::printable;
use qcalib_pipeline::{Element, Progress, Tensor};

use crate::error::{Result, value_error};

/// How long Ctrl-C may go unnoticed.
const POLL: Duration = Duration::from_millis(50);

/// Passes each message to the calling thread, with whether it is a warning.
struct Relay<'a> {
    messages: Sender<(bool, String)>,
    cancelled: &'a AtomicBool,
}

impl Progress for Relay<'_> {
    fn note(&self, message: &str) {
        let _ = self.messages.send((false, printable(message)));
    }

    fn warn(&self, messages: &[String]) {
        for message in messages {
            let _ = self.messages.send((true, printable(message)));
        }
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}

/// Runs a job, and returns its messages. What `quantize` would print goes to the file `summary`.
///
/// Python handles signals only on its main thread, so the job gets another and this one watches.
#[pyfunction]
pub(crate) fn call(
    py: Python,
    args: Vec<OsString>,
    summary: PathBuf,
) -> Result<Vec<(bool, String)>> {
    let (cancelled, (messages, inbox)) = (&AtomicBool::new(false), mpsc::channel());
    py.detach(move || {
        thread::scope(move |scope| {
            let job = scope
                .spawn(move || qcalib_cli::call(args, &Relay { messages, cancelled }, summary));
            let mut heard = Vec::new();
            loop {
                match inbox.recv_timeout(POLL) {
                    Ok(message) => heard.push(message),
                    Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                        .inspect_err(|_| cancelled.store(true, Ordering::Relaxed))?,
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
            job.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
            Ok(heard)
        })
    })
}

/// The whole command. Returns its exit status.
#[pyfunction]
pub(crate) fn command(py: Python, args: Vec<OsString>) -> u8 {
    py.detach(|| qcalib_cli::main(args))
}

#[derive(FromPyObject)]
enum Values<'py> {
    Floats(PyReadonlyArray1<'py, f32>),
    Integers(PyReadonlyArray1<'py, i64>),
}

/// A temporary folder of feeds.
#[pyclass(module = "qcalib._native")]
pub(crate) struct Spool(Option<qcalib_pipeline::Spool>);

#[pymethods]
impl Spool {
    #[new]
    fn new() -> Result<Self> {
        Ok(Self(Some(qcalib_pipeline::Spool::new()?)))
    }

    /// Adds a feed of arrays, each with its name and shape, and returns the folder.
    fn push(&mut self, py: Python, arrays: Vec<(String, Vec<usize>, Values)>) -> Result<PathBuf> {
        let spool = self.0.as_mut().ok_or_else(|| value_error("the spool is closed"))?;
        let mut feed = Vec::new();
        for (name, shape, values) in arrays {
            let tensor = match values {
                Values::Floats(x) => Tensor::from_floats(&shape, x.to_vec()?),
                Values::Integers(x) => Tensor::from_integers(Element::I64, &shape, x.to_vec()?),
            };
            feed.push((name, tensor.map_err(value_error)?));
        }
        py.detach(|| spool.push(&feed))?;
        Ok(spool.path().into())
    }

    fn close(&mut self) {
        self.0 = None;
    }
}
