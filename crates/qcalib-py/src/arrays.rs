//! NumPy's arrays, borrowed as slices.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use qcalib::{Grid, f16};
use qcalib_pipeline::Scheme;

use crate::error::Result;

#[derive(FromPyObject)]
pub(crate) enum Floats<'py> {
    F32(PyReadonlyArray1<'py, f32>),
    F16(PyReadonlyArray1<'py, f16>),
}

/// Evaluates `$body` with `$x` as a slice of either type, and without the GIL.
macro_rules! with_floats {
    ($py:expr, $x:ident => $body:expr) => {
        match &$x {
            $crate::arrays::Floats::F32($x) => $x.as_slice().map(|$x| $py.detach(|| $body))?,
            $crate::arrays::Floats::F16($x) => $x.as_slice().map(|$x| $py.detach(|| $body))?,
        }
    };
}

pub(crate) use with_floats;

/// The values of `--type`, `--symmetric` and `--reduce-range`.
#[derive(FromPyObject)]
pub(crate) struct Codes(String, bool, bool);

impl Codes {
    pub(crate) fn grid(&self) -> Result<Grid> {
        let mut scheme = Scheme::default();
        (scheme.code_type, scheme.symmetric, scheme.reduce_range) =
            (self.0.parse()?, self.1, self.2);
        Ok(scheme.grid())
    }
}
