//! Lets the planner use a job's progress and feeds, and brings its errors back.

use qcalib::Cpu;
use qcalib_onnx::Tensor;
use qcalib_plan::Supervisor;

use crate::error::{Context, Error};
use crate::feeds::Feeds;
use crate::job::Job;

impl Supervisor for Job<'_> {
    fn cpu(&self) -> Cpu {
        self.cpu
    }

    fn start(&self, stage: &str, steps: usize) {
        self.progress.start(stage, steps as u64);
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

impl qcalib_onnx::quantize::Feeds for Feeds {
    fn count(&self) -> usize {
        self.len()
    }

    fn inputs(&self, index: usize) -> qcalib_plan::Result<Vec<Tensor>> {
        self.get(index).map_err(qcalib_plan::Error::outside)
    }

    fn origin(&self, index: usize) -> String {
        self.origin(index).display().to_string()
    }
}

impl From<qcalib_plan::Error> for Error {
    fn from(error: qcalib_plan::Error) -> Self {
        match error {
            qcalib_plan::Error::At { place, cause } => {
                Err::<(), _>(*cause).at(|| place).unwrap_err()
            }
            qcalib_plan::Error::Outside(cause) => match cause.downcast::<Self>() {
                Ok(own) => *own,
                Err(other) => other
                    .downcast::<qcalib_onnx::Error>()
                    .map_or_else(Self::input, |error| (*error).into()),
            },
            other => Self::input(other),
        }
    }
}
