//! Statistics of one array, and of two.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use qstats::{Comparison, Cpu, Summary};

use crate::arrays::{Floats, with_floats};
use crate::error::{Result, value_error};

#[pyfunction]
pub(crate) fn summary(py: Python, x: Floats) -> Result<(u64, f64, f64, f64, f64, f64)> {
    let Summary { count, min, max, mean, std, sparsity, .. } =
        with_floats!(py, x => qstats::summary(Cpu::detect(), x))?;
    Ok((count, min, max, mean, std, sparsity))
}

#[pyfunction]
pub(crate) fn quantiles(py: Python, x: Floats, q: Vec<f64>) -> Result<Vec<f64>> {
    let mut out = vec![0.0; q.len()];
    with_floats!(py, x => qstats::quantiles(Cpu::detect(), x, &q, &mut out))?;
    Ok(out)
}

#[pyfunction]
pub(crate) fn compare(py: Python, a: Floats, b: Floats) -> Result<(f64, f64, f64, f64)> {
    fn of<T: qstats::Element + numpy::Element>(
        py: Python,
        pair: [&PyReadonlyArray1<T>; 2],
    ) -> Result<Comparison> {
        let (a, b) = (pair[0].as_slice()?, pair[1].as_slice()?);
        Ok(py.detach(|| qstats::compare(Cpu::detect(), a, b))?)
    }
    let Comparison { sqnr, cosine, mse, clip_rate, .. } = match (&a, &b) {
        (Floats::F32(a), Floats::F32(b)) => of(py, [a, b])?,
        (Floats::F16(a), Floats::F16(b)) => of(py, [a, b])?,
        _ => return Err(value_error("the arrays differ in type").into()),
    };
    Ok((sqnr, cosine, mse, clip_rate))
}

#[pyfunction]
pub(crate) fn kld(py: Python, a: PyReadonlyArray1<f32>, b: PyReadonlyArray1<f32>) -> Result<f64> {
    let (a, b) = (a.as_slice()?, b.as_slice()?);
    Ok(py.detach(|| qstats::kld(Cpu::detect(), a, b))?)
}
