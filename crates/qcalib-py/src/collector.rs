//! The one-pass collector.

use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;
use qcalib::{Cpu, Filter, Method};
use qcalib_pipeline::method_by_name;

use crate::arrays::{Codes, Floats, with_floats};
use crate::error::Result;

/// The lock is taken only without the GIL, so that threads can share one.
#[pyclass(frozen, module = "qcalib._native")]
#[derive(Default)]
pub(crate) struct Collector(Mutex<qcalib::Collector>);

impl Collector {
    fn lock(&self) -> MutexGuard<'_, qcalib::Collector> {
        self.0.lock().expect("nothing panics under the lock")
    }
}

#[pymethods]
impl Collector {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn observe(&self, py: Python, x: Floats) -> Result<()> {
        Ok(with_floats!(py, x => self.lock().observe(Cpu::detect(), x))?)
    }

    fn merge(&self, py: Python, other: &Self) -> Result<()> {
        py.detach(|| {
            let other = other.lock().clone();
            Ok(self.lock().merge(&other)?)
        })
    }

    /// The finite values, the masks among them, and the others.
    fn counts(&self, py: Python) -> (u64, u64, u64) {
        py.detach(|| {
            let seen = self.lock();
            (seen.count(), seen.masked(), seen.non_finite())
        })
    }

    fn range(
        &self,
        py: Python,
        method: (Option<String>, Option<f64>, Option<f64>),
        codes: Codes,
        keep_masks: bool,
        skip_non_finite: bool,
    ) -> Result<(f32, f32)> {
        let (name, power, percentile) = method;
        let method = method_by_name(name.as_deref(), power, percentile, Method::default())?;
        let grid = codes.grid()?;
        let filter = Filter::default().keep_masks(keep_masks).skip_non_finite(skip_non_finite);
        let range =
            py.detach(|| self.lock().distribution(filter)?.range(Cpu::detect(), method, grid))?;
        Ok((range.low(), range.high()))
    }
}
