//! Tensors to and from ONNX Runtime's values.

use half::{bf16, f16};
use ort::value::{DynValue, TensorElementType as Type};

use crate::element::Element;
use crate::error::{Error, Result};
use crate::tensor::Tensor;

pub(super) fn fault(error: impl std::fmt::Display) -> Error {
    Error::OnnxRuntime(error.to_string().trim_end().into())
}

pub(super) fn to_value(tensor: &Tensor) -> Result<DynValue> {
    macro_rules! filled {
        ($values:expr, $convert:expr) => {{
            let shape = Vec::from_iter(tensor.shape.iter().map(|&extent| extent as i64));
            let mut value = ort::value::Tensor::new(&Default::default(), shape).map_err(fault)?;
            let places = value.extract_tensor_mut().1.iter_mut();
            places.zip($values?.iter().copied().map($convert)).for_each(|(place, x)| *place = x);
            value.into_dyn()
        }};
    }
    Ok(match tensor.element {
        Element::F32 => filled!(tensor.floats(), |x| x),
        Element::F64 => filled!(tensor.floats(), f64::from),
        Element::F16 => filled!(tensor.floats(), f16::from_f32),
        Element::Bf16 => filled!(tensor.floats(), bf16::from_f32),
        Element::Bool => filled!(tensor.integers(), |x| x != 0),
        Element::I8 => filled!(tensor.integers(), |x| x as i8),
        Element::U8 => filled!(tensor.integers(), |x| x as u8),
        Element::I16 => filled!(tensor.integers(), |x| x as i16),
        Element::U16 => filled!(tensor.integers(), |x| x as u16),
        Element::I32 => filled!(tensor.integers(), |x| x as i32),
        Element::U32 => filled!(tensor.integers(), |x| x as u32),
        Element::I64 => filled!(tensor.integers(), |x| x),
        Element::U64 => filled!(tensor.integers(), |x| x as u64),
        other => return Err(fault(format!("an input of type {other} cannot be fed"))),
    })
}

pub(super) fn from_value(value: &DynValue) -> Result<Tensor> {
    macro_rules! copied {
        ($type:ty, $element:ident, $convert:expr) => {{
            let (shape, values) = value.try_extract_tensor::<$type>().map_err(fault)?;
            let shape = Vec::from_iter(shape.iter().map(|&extent| extent as usize));
            Tensor::new(
                Element::$element,
                &shape,
                Vec::from_iter(values.iter().copied().map($convert)),
            )
        }};
    }
    Ok(match value.dtype().tensor_type().filter(|_| value.is_tensor()) {
        Some(Type::Float32) => copied!(f32, F32, |x| x),
        Some(Type::Float64) => copied!(f64, F64, |x| x as f32),
        Some(Type::Float16) => copied!(f16, F16, f32::from),
        Some(Type::Bfloat16) => copied!(bf16, Bf16, f32::from),
        Some(Type::Bool) => copied!(bool, Bool, u8::from),
        Some(Type::Int8) => copied!(i8, I8, |x| x),
        Some(Type::Uint8) => copied!(u8, U8, |x| x),
        Some(Type::Int16) => copied!(i16, I16, i32::from),
        Some(Type::Uint16) => copied!(u16, U16, i32::from),
        Some(Type::Int32) => copied!(i32, I32, |x| x),
        Some(Type::Uint32) => copied!(u32, U32, i64::from),
        Some(Type::Int64) => copied!(i64, I64, |x| x),
        Some(Type::Uint64) => copied!(u64, U64, |x| x as i64),
        _ => Tensor::undefined(),
    })
}
