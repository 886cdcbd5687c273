//! A tensor's values as kernels want them: of a known kind, or cast to another type.

use std::borrow::Cow;

use super::buffer::{Data, each_buffer};
use super::value::Tensor;
use crate::element::Element;
use crate::error::{Error, Result, ensure};

impl Tensor {
    pub(crate) fn floats(&self) -> Result<&[f32]> {
        self.as_floats().ok_or_else(|| self.mismatch("floats"))
    }

    pub(crate) fn integers(&self) -> Result<Cow<'_, [i64]>> {
        self.to_integers().ok_or_else(|| self.mismatch("integers"))
    }

    /// Its only value.
    pub(crate) fn float(&self) -> Result<f32> {
        ensure!(self.len() == 1, "expected one value, found a tensor of shape {:?}", self.shape);
        Ok(self.floats()?[0])
    }

    /// Its only value.
    pub(crate) fn integer(&self) -> Result<i64> {
        ensure!(self.len() == 1, "expected one value, found a tensor of shape {:?}", self.shape);
        Ok(self.integers()?[0])
    }

    pub(crate) fn mismatch(&self, expected: impl std::fmt::Display) -> Error {
        Error::Invalid(format!("expected {expected}, found {}", self.element))
    }

    /// The bytes that one value takes in memory.
    pub(crate) fn width(&self) -> usize {
        match self.data {
            Data::I64(_) => 8,
            Data::F32(_) | Data::I32(_) => 4,
            Data::I8(_) | Data::U8(_) => 1,
        }
    }

    /// In place, if nothing shares the values. Integers are left as they are.
    pub(crate) fn map_floats(self, f: impl Fn(f32) -> f32) -> Self {
        let Data::F32(values) = self.data else { return self };
        let values = match values.into_unique() {
            Ok(mut values) => {
                values.iter_mut().for_each(|x| *x = f(*x));
                values
            }
            Err(shared) => shared.iter().map(|&x| f(x)).collect(),
        };
        Self { data: values.into(), ..self }
    }

    /// As ONNX's `Cast`, to a type of floats or integers.
    pub(crate) fn cast(self, to: Element) -> Self {
        let shape = &self.shape;
        match (&self.data, to) {
            (Data::F32(_), Element::F32 | Element::F64) => Self { element: to, ..self },
            (Data::F32(values), Element::Bool) => {
                Self::wrapping(to, shape, values.iter().map(|&x| i64::from(x != 0.0)))
            }
            (Data::F32(values), _) if to.is_integer() => {
                Self::wrapping(to, shape, values.iter().map(|&x| x as i64))
            }
            #[allow(clippy::unnecessary_cast)]
            (data, _) if to.is_float() => {
                let floats =
                    each_buffer!(data, values => values.iter().map(|&x| x as f32).collect());
                Self::rounding(to, shape, floats)
            }
            _ if to == self.element => self,
            _ => Self::wrapping(to, shape, self.to_integers().unwrap_or_default().iter().copied()),
        }
    }
}

/// Evaluates the body with `$parts` bound to the values of several tensors, and makes `Data` of the
/// `Vec` that it gives. Returns an error unless they have one type. There is at least one.
macro_rules! map_buffers {
    ($tensors:expr, |$parts:ident| $body:expr) => {
        $crate::tensor::map_buffers!($tensors, $parts, $body, F32 I64 I32 I8 U8)
    };
    ($tensors:expr, $parts:ident, $body:expr, $($variant:ident)*) => {{
        use $crate::tensor::Data;
        let tensors = $tensors;
        match tensors[0].data {
            $(Data::$variant(_) => {
                let parts = tensors.iter().map(|tensor| match &tensor.data {
                    Data::$variant(values) => Ok(&values[..]),
                    _ => Err(tensor.mismatch(tensors[0].element)),
                });
                let $parts = parts.collect::<$crate::error::Result<Vec<_>>>()?;
                Data::from($body)
            })*
        }
    }};
}
pub(crate) use map_buffers;
