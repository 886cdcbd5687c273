//! The header of a NumPy array, in a `.npy` file or inside an `.npz` archive.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use safetensors::Dtype;

use super::batch::{Batch, Storage};
use super::format::{Contents, check_length};
use crate::contain::contain;
use crate::limits;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

pub(super) fn contents(path: &Arc<Path>, mut file: File, len: u64) -> Result<Contents> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut contents = Contents::default();
    add_array(&mut contents, path, name, &mut file, len, Storage::Plain)?;
    Ok(contents)
}

/// Lists the array in the `len` bytes of `stream`. `storage` is given the length of its header.
pub(super) fn add_array(
    contents: &mut Contents,
    path: &Arc<Path>,
    name: String,
    stream: &mut dyn Read,
    len: u64,
    storage: impl FnOnce(u64) -> Storage,
) -> Result<()> {
    let bytes = header_bytes(stream, len)?;
    // The parser multiplies the extents without checking for overflow.
    let header = contain(|| NpyHeader::from_reader(&bytes[..]))
        .context("the header's shape is too large")?
        .context("damaged .npy header")?;
    let DType::Plain(element) = header.dtype() else {
        contents.unreadable.push((name, "holds records"));
        return Ok(());
    };
    let dtype = match dtype(&element) {
        Ok(dtype) => dtype,
        Err(reason) => {
            contents.unreadable.push((name, reason));
            return Ok(());
        }
    };
    let shape = header.shape().iter().map(|&extent| extent.try_into().unwrap_or(usize::MAX));
    let header_len = bytes.len() as u64;
    let mut batch = Batch::new(path, name, dtype, shape.collect(), storage(header_len))?;
    check_length(u128::from(header_len) + batch.byte_len() as u128, len)?;
    batch.big_endian = element.endianness() == Endianness::Big;
    batch.column_major = header.order() == Order::Fortran;
    contents.batches.push(batch);
    Ok(())
}

/// Reads the header, unless it would take its parser too much memory or time.
fn header_bytes(stream: &mut dyn Read, len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read_up_to = |bytes: &mut Vec<u8>, end: u64| {
        stream.take(end - bytes.len() as u64).read_to_end(bytes).map_err(super::npz::explain)?;
        ensure!(bytes.iter().zip(MAGIC).all(|(a, b)| a == b), "not a NumPy array");
        ensure!(bytes.len() as u64 == end, "truncated: it ends inside the header");
        Ok(())
    };
    read_up_to(&mut bytes, 8)?;
    // The major version decides whether the length takes two bytes or four.
    let text_start = if bytes[6] == 1 { 10 } else { 12 };
    read_up_to(&mut bytes, text_start)?;
    let text_len = bytes[8..].iter().rfold(0, |len, &byte| len << 8 | u64::from(byte));
    ensure!(text_start + text_len <= len, "truncated: the header claims {text_len} bytes of {len}");
    limits::NPY_HEADER.check(text_len)?;
    read_up_to(&mut bytes, text_start + text_len)?;

    let mut depth = 0_usize;
    for byte in &bytes[text_start as usize..] {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => continue,
        }
        limits::NPY_NESTING.check(depth)?;
    }
    Ok(bytes)
}

fn dtype(element: &TypeStr) -> Result<Dtype, &'static str> {
    Ok(match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 2) => Dtype::F16,
        (TypeChar::Float, 4) => Dtype::F32,
        (TypeChar::Float, 8) => Dtype::F64,
        (TypeChar::Int, 1) => Dtype::I8,
        (TypeChar::Int, 2) => Dtype::I16,
        (TypeChar::Int, 4) => Dtype::I32,
        (TypeChar::Int, 8) => Dtype::I64,
        (TypeChar::Uint, 1) => Dtype::U8,
        (TypeChar::Uint, 2) => Dtype::U16,
        (TypeChar::Uint, 4) => Dtype::U32,
        (TypeChar::Uint, 8) => Dtype::U64,
        (TypeChar::Bool, _) => Dtype::BOOL,
        (TypeChar::Complex, 8) => Dtype::C64,
        (TypeChar::Complex, _) => return Err("holds complex numbers"),
        (TypeChar::Float, _) => return Err("holds long doubles: save it as float32"),
        (TypeChar::ByteStr | TypeChar::UnicodeStr, _) => return Err("holds text"),
        (TypeChar::DateTime | TypeChar::TimeDelta, _) => return Err("holds times"),
        (TypeChar::Object, _) => {
            return Err("is a pickled object array: save each array by itself, with numpy.savez");
        }
        (TypeChar::RawData, 2) => {
            return Err("holds untyped 2-byte data, probably bf16: save it as safetensors");
        }
        _ => return Err("holds untyped data"),
    })
}
