//! Feeds that are in memory, as files that a job can read many times.

use std::path::PathBuf;

use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use qcalib_pipeline::{Element, Tensor};

use crate::error::{Result, value_error};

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
