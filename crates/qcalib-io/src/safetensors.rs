//! The header of a `.safetensors` file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::array::{Array, Storage, check_limits};
use crate::contents::{Contents, check_length};
use crate::element::Element;
use crate::error::{Context, Result, ensure};
use crate::json::{self, ByTensor, METADATA};
use crate::limits::Limit;

const BAD_HEADER: &str = "bad safetensors header";

/// Enough of a tensor to check the limits. Parsing it in full takes 20 times the header's size.
#[derive(Deserialize)]
struct Outline {
    shape: Vec<IgnoredAny>,
}

pub(crate) fn contents(path: &Arc<Path>, mut file: File, file_len: u64) -> Result<Contents> {
    let mut prefix = [0; 8];
    ensure!(file_len >= 8, "truncated: {file_len} bytes cannot hold a safetensors header");
    file.read_exact(&mut prefix)?;
    let header_len = u64::from_le_bytes(prefix);
    ensure!(
        header_len <= file_len - 8,
        "truncated, or not safetensors: the header claims {header_len} bytes of a file of {file_len}"
    );
    Limit::SAFETENSORS_HEADER.check(header_len)?;
    let mut header = vec![0; header_len as usize];
    file.read_exact(&mut header)?;
    let ByTensor::<Outline>(outlines) = json::parse(&header).at(|| BAD_HEADER)?;
    for (name, Outline { shape }) in outlines {
        Limit::RANK.check(shape.len()).at(|| format!("tensor {name}"))?;
    }
    let header: Metadata = json::parse(&header).at(|| BAD_HEADER)?;

    let data_start = 8 + header_len;
    check_length(u128::from(data_start) + header.data_len() as u128, file_len)?;
    let mut tensors = Vec::from_iter(header.tensors());
    tensors.sort_unstable_by(|a, b| (a.1.data_offsets, &a.0).cmp(&(b.1.data_offsets, &b.0)));
    let arrays = tensors.into_iter().map(|(name, info)| {
        let storage = Storage::Plain(data_start + info.data_offsets.0 as u64);
        Array::new(path, name, info.dtype, info.shape.clone(), storage)
    });
    Ok(Contents {
        arrays: arrays.collect::<Result<_>>()?,
        metadata: header.metadata().clone().into_iter().flatten().collect(),
        ..Contents::default()
    })
}

/// The start of a safetensors file, to be followed by the values of `tensors` in this order.
///
/// A file can thus be streamed. Put the widest elements first, which keeps every tensor aligned.
///
/// # Errors
/// If a name is used twice or reserved, or if the file would be past a limit of this crate's reader.
pub fn safetensors_header<'a>(
    tensors: impl IntoIterator<Item = (&'a str, Element, &'a [usize])>,
    metadata: &BTreeMap<String, String>,
) -> Result<Vec<u8>> {
    let (mut members, mut end) = (serde_json::Map::new(), 0);
    for (name, element, shape) in tensors {
        check_limits(name, element, shape)?;
        ensure!(name != METADATA, "tensor {name}: safetensors reserves this name");
        let data_offsets = (end, end + element.bytes_of(shape));
        end = data_offsets.1;
        let info = TensorInfo { dtype: element.0, shape: shape.into(), data_offsets };
        ensure!(members.insert(name.into(), json!(info)).is_none(), "two tensors are named {name}");
        Limit::TENSORS.check(members.len())?;
    }
    members.insert(METADATA.into(), json!(metadata));
    let mut header = serde_json::Value::Object(members).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    Limit::SAFETENSORS_HEADER.check(header.len())?;
    Ok([&(header.len() as u64).to_le_bytes(), &header[..]].concat())
}
