//! A lone ONNX `TensorProto`, as in the `input_0.pb` of a model's test data.

use std::path::Path;
use std::sync::Arc;

use qcalib_onnx::{Element, StoredTensor};
use safetensors::Dtype;

use crate::array::{Array, Storage};
use crate::contents::Contents;
use crate::error::{Context, Error, Result};
use crate::limits::Limit;
use crate::names::spelled;
use crate::open::read_whole;

const NOT_A_TENSOR: &str = "truncated, or not an ONNX tensor";

pub(crate) fn contents(path: &Arc<Path>) -> Result<Contents> {
    let file = read_whole(path, Limit::PROTOBUF)?;
    let file_start = file.as_ptr().addr();
    let stored = StoredTensor::decode(file).map_err(Error::invalid).at(|| NOT_A_TENSOR)?;
    let name = match stored.name() {
        "" => spelled(path.file_stem().unwrap_or_default()),
        name => name.into(),
    };
    let Some(dtype) = dtype(stored.element()) else {
        let is_text = stored.element() == Element::String;
        let reason = if is_text { "holds text" } else { "has a type that is not read" };
        return Ok(Contents { unreadable: vec![(name, reason)], ..Contents::default() });
    };
    let shape = stored.shape().map_err(Error::invalid).at(|| NOT_A_TENSOR)?;
    let bytes = stored.bytes().map_err(Error::invalid).at(|| NOT_A_TENSOR)?;
    let storage = match stored.raw_bytes() {
        // They are read from the file again, so that an array holds no memory.
        Some(raw) => Storage::Plain((raw.as_ptr().addr() - file_start) as u64),
        None => Storage::Memory(Arc::new(bytes)),
    };
    let array = Array::new(path, name, dtype, shape, storage)?;
    Ok(Contents { arrays: vec![array], ..Contents::default() })
}

fn dtype(element: Element) -> Option<Dtype> {
    Some(match element {
        Element::F16 => Dtype::F16,
        Element::Bf16 => Dtype::BF16,
        Element::F32 => Dtype::F32,
        Element::F64 => Dtype::F64,
        Element::I8 => Dtype::I8,
        Element::I16 => Dtype::I16,
        Element::I32 => Dtype::I32,
        Element::I64 => Dtype::I64,
        Element::U8 => Dtype::U8,
        Element::U16 => Dtype::U16,
        Element::U32 => Dtype::U32,
        Element::U64 => Dtype::U64,
        Element::Bool => Dtype::BOOL,
        _ => return None,
    })
}
