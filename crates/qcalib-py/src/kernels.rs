//! Floats to codes and back.

use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use qkernels::{Axis, Code, Cpu, QuantParams, Range, Rounding};

use crate::arrays::{Codes, Floats, with_floats};
use crate::error::Result;

/// The array's shape, its axis if it has a scale for each channel, and the scales and zero points.
#[derive(FromPyObject)]
pub(crate) struct Affine(Vec<usize>, Option<usize>, Vec<(f32, i32)>);

impl Affine {
    /// Without an axis, the array is one channel.
    fn parts<Q: Code>(&self) -> Result<(Axis, Vec<QuantParams<Q>>)> {
        let Self(shape, axis, params) = self;
        let whole = || Axis::new(1, 1, shape.iter().product());
        let axis = axis.map_or_else(whole, |axis| Axis::of(shape, axis))?;
        let even = |&(scale, zero_point): &(f32, i32)| {
            Ok(QuantParams::from_scale(scale, zero_point)?.with_rounding(Rounding::Even))
        };
        Ok((axis, params.iter().map(even).collect::<Result<_>>()?))
    }
}

#[derive(FromPyObject)]
pub(crate) enum Either<I, U> {
    I8(I),
    U8(U),
}

#[pyfunction]
pub(crate) fn choose_params(low: f32, high: f32, codes: Codes) -> Result<(f32, i32)> {
    Ok(qkernels::choose_params(Range::new(low, high)?, codes.grid()?))
}

#[pyfunction]
pub(crate) fn quantize(
    py: Python,
    x: Floats,
    affine: Affine,
    out: Either<PyReadwriteArray1<i8>, PyReadwriteArray1<u8>>,
) -> Result<()> {
    fn to<Q: Code>(py: Python, x: Floats, affine: Affine, out: &mut [Q]) -> Result<()> {
        let (axis, params) = affine.parts()?;
        Ok(
            with_floats!(py, x => qkernels::quantize_per_axis(Cpu::detect(), x, axis, &params, out))?,
        )
    }
    match out {
        Either::I8(mut out) => to(py, x, affine, out.as_slice_mut()?),
        Either::U8(mut out) => to(py, x, affine, out.as_slice_mut()?),
    }
}

#[pyfunction]
pub(crate) fn dequantize(
    py: Python,
    codes: Either<PyReadonlyArray1<i8>, PyReadonlyArray1<u8>>,
    affine: Affine,
    mut out: PyReadwriteArray1<f32>,
) -> Result<()> {
    fn from<Q: Code>(py: Python, codes: &[Q], affine: Affine, out: &mut [f32]) -> Result<()> {
        let (axis, params) = affine.parts()?;
        Ok(py.detach(|| qkernels::dequantize_per_axis(Cpu::detect(), codes, axis, &params, out))?)
    }
    match codes {
        Either::I8(codes) => from(py, codes.as_slice()?, affine, out.as_slice_mut()?),
        Either::U8(codes) => from(py, codes.as_slice()?, affine, out.as_slice_mut()?),
    }
}
