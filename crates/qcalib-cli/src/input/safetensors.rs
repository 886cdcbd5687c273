//! The header of a `.safetensors` file.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use safetensors::tensor::Metadata;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::batch::{Batch, Storage};
use super::format::{Contents, check_length};
use super::json::ByTensor;
use crate::limits;

/// The member of the header that is not a tensor.
pub(crate) const METADATA: &str = "__metadata__";

const BAD_HEADER: &str = "bad safetensors header";

/// Enough of a tensor to check the limits. Parsing it in full takes 20 times the header's size.
#[derive(Deserialize)]
struct Outline {
    shape: Vec<IgnoredAny>,
}

pub(super) fn contents(path: &Arc<Path>, mut file: File, file_len: u64) -> Result<Contents> {
    let mut prefix = [0; 8];
    ensure!(file_len >= 8, "truncated: {file_len} bytes cannot hold a safetensors header");
    file.read_exact(&mut prefix)?;
    let header_len = u64::from_le_bytes(prefix);
    ensure!(
        header_len <= file_len - 8,
        "truncated, or not safetensors: the header claims {header_len} bytes of a file of {file_len}"
    );
    limits::SAFETENSORS_HEADER.check(header_len)?;
    let mut header = vec![0; header_len as usize];
    file.read_exact(&mut header)?;
    let ByTensor::<Outline>(outlines) = serde_json::from_slice(&header).context(BAD_HEADER)?;
    for (name, Outline { shape }) in outlines {
        limits::RANK.check(shape.len()).with_context(|| format!("tensor {name}"))?;
    }
    let header: Metadata = serde_json::from_slice(&header).context(BAD_HEADER)?;

    let data_start = 8 + header_len;
    check_length(u128::from(data_start) + header.data_len() as u128, file_len)?;
    let mut tensors = Vec::from_iter(header.tensors());
    tensors.sort_unstable_by(|a, b| (a.1.data_offsets, &a.0).cmp(&(b.1.data_offsets, &b.0)));
    let batches = tensors.into_iter().map(|(name, info)| {
        let storage = Storage::Plain(data_start + info.data_offsets.0 as u64);
        Batch::new(path, name, info.dtype, info.shape.clone(), storage)
    });
    Ok(Contents {
        batches: batches.collect::<Result<_>>()?,
        metadata: header.metadata().clone().into_iter().flatten().collect(),
        ..Contents::default()
    })
}
