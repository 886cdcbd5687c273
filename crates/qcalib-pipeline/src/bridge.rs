//! Lets the planner use a job's progress, and brings its errors back.

use qcalib::Cpu;
use qcalib_plan::Supervisor;

use crate::error::{Context, Error};
use crate::job::Job;

impl Supervisor for Job<'_> {
    fn cpu(&self) -> Cpu {
        self.cpu
    }

    fn start(&self, stage: &str, steps: usize) {
        self.progress.start(stage, steps as u64);
    }

    fn describe(&self, part: &str) {
        self.progress.describe(part);
    }

    fn advance(&self, steps: usize) -> qcalib_plan::Result<()> {
        self.progress.advance(steps as u64);
        self.check_cancelled().map_err(qcalib_plan::Error::outside)
    }

    fn finish(&self) {
        self.progress.finish();
    }

    fn note(&self, message: &str) {
        self.progress.note(message);
    }
}

impl From<qcalib_plan::Error> for Error {
    fn from(error: qcalib_plan::Error) -> Self {
        match error {
            qcalib_plan::Error::At { place, cause } => {
                Err::<(), _>(*cause).at(|| place).unwrap_err()
            }
            qcalib_plan::Error::Outside(cause) => from_outside(cause),
            other => Self::input(other),
        }
    }
}

/// An error that passed through the planner.
fn from_outside(cause: Box<dyn std::error::Error + Send + Sync>) -> Error {
    let known = cause.downcast::<Error>().map(|own| *own);
    let known =
        known.or_else(|other| other.downcast::<qcalib_llm::Error>().map(|error| (*error).into()));
    #[cfg(feature = "model")]
    let known =
        known.or_else(|other| other.downcast::<qcalib_onnx::Error>().map(|error| (*error).into()));
    known.unwrap_or_else(Error::input)
}

impl From<qcalib_llm::Error> for Error {
    fn from(error: qcalib_llm::Error) -> Self {
        match error {
            qcalib_llm::Error::Usage(message) => Self::Usage(message),
            qcalib_llm::Error::Input(message) => Self::Input(message),
            qcalib_llm::Error::Io(error) => error.into(),
            qcalib_llm::Error::Plan(error) => error.into(),
            qcalib_llm::Error::At { place, cause } => {
                Err::<(), _>(*cause).at(|| place).unwrap_err()
            }
        }
    }
}
