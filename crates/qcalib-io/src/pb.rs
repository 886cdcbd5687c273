//! A lone ONNX `TensorProto`, as in the `input_0.pb` of a model's test data.

use std::path::Path;
use std::sync::Arc;

use prost::Message;
use prost::bytes::Bytes;
use safetensors::Dtype;

use crate::array::{Array, Storage};
use crate::contents::Contents;
use crate::error::{Context, Error, Result, bail, ensure};
use crate::limits::Limit;
use crate::names::spelled;
use crate::open::read_whole;

const NOT_A_TENSOR: &str = "truncated, or not an ONNX tensor";

/// The fields that say what the values are.
#[derive(Message)]
struct Stored {
    #[prost(int64, repeated, tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(float, repeated, tag = "4")]
    floats: Vec<f32>,
    /// Every narrower type too, f16 as its bits.
    #[prost(int32, repeated, tag = "5")]
    int32s: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    int64s: Vec<i64>,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(bytes = "bytes", tag = "9")]
    raw: Bytes,
    #[prost(double, repeated, tag = "10")]
    doubles: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    uint64s: Vec<u64>,
}

pub(crate) fn contents(path: &Arc<Path>) -> Result<Contents> {
    use Dtype::*;
    let file = Bytes::from(read_whole(path, Limit::PROTOBUF)?);
    let stored = Stored::decode(file.clone()).map_err(Error::invalid).at(|| NOT_A_TENSOR)?;
    let name = match stored.name.as_str() {
        "" => spelled(path.file_stem().unwrap_or_default()),
        name => name.into(),
    };
    let dtype = match stored.data_type {
        0 => bail!("{NOT_A_TENSOR}: it has no type"),
        code @ 1..=7 => [F32, U8, I8, U16, I16, I32, I64][code as usize - 1],
        code @ 9..=13 => [BOOL, F16, F64, U32, U64][code as usize - 9],
        16 => BF16,
        code => {
            let reason = if code == 8 { "holds text" } else { "has a type that is not read" };
            return Ok(Contents { unreadable: vec![(name, reason)], ..Contents::default() });
        }
    };
    let (len, storage) = if stored.raw.is_empty() {
        let bytes = stored.typed_bytes(dtype);
        (bytes.len(), Storage::Memory(Arc::new(bytes)))
    } else {
        // `raw` is a view of `file`.
        let offset = stored.raw.as_ptr().addr() - file.as_ptr().addr();
        (stored.raw.len(), Storage::Plain(offset as u64))
    };
    let shape = stored.dims.iter().map(|&extent| extent.try_into().unwrap_or(usize::MAX));
    let array = Array::new(path, name, dtype, shape.collect(), storage)?;
    ensure!(
        array.byte_len() == len,
        "{NOT_A_TENSOR}: {dtype} {:?} takes {} bytes, but found {len}",
        array.shape,
        array.byte_len()
    );
    Ok(Contents { arrays: vec![array], ..Contents::default() })
}

impl Stored {
    fn typed_bytes(&self, dtype: Dtype) -> Vec<u8> {
        let (words, size): (&[u8], _) = match dtype {
            Dtype::F32 => (bytemuck::cast_slice(&self.floats), 4),
            Dtype::F64 => (bytemuck::cast_slice(&self.doubles), 8),
            Dtype::I64 => (bytemuck::cast_slice(&self.int64s), 8),
            Dtype::U32 | Dtype::U64 => (bytemuck::cast_slice(&self.uint64s), 8),
            _ => (bytemuck::cast_slice(&self.int32s), 4),
        };
        words.chunks_exact(size).flat_map(|word| &word[..dtype.bitsize() / 8]).copied().collect()
    }
}
