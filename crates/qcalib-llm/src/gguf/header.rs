//! The start of a GGUF file: its metadata, and where its tensors are.

use std::io::Read;

use qcalib_io::Limit;

use super::bytes::{Bytes, put_string};
use super::metadata::Metadata;
use super::types::Type;
use crate::error::{Context, Result, bail, ensure};

pub(super) const MAGIC: [u8; 4] = *b"GGUF";
const VERSION: u32 = 3;
const USUAL_ALIGNMENT: u64 = 32;
/// Each tensor that is written may be padded to it.
const ALIGNMENT: Limit = Limit::new(1 << 21, "bytes of alignment");
const MOST_AXES: u32 = 4;
/// A name's length, a rank, a type and an offset.
const LEAST_TENSOR_BYTES: u64 = 24;

#[derive(Clone)]
pub(super) struct Tensor {
    pub(super) name: String,
    /// The last index runs fastest, which is the reverse of the file's order.
    pub(super) shape: Vec<usize>,
    pub(super) kind: Type,
    /// In its file.
    pub(super) start: u64,
}

impl Tensor {
    /// The length of a row.
    pub(super) fn width(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }

    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn byte_len(&self) -> u64 {
        self.kind.bytes_for(self.len())
    }

    /// Its start is still from that of the data.
    fn read(name: String, source: &mut Bytes<impl Read>) -> Result<Self> {
        let rank = source.u32()?;
        ensure!(rank <= MOST_AXES, "it is damaged: a tensor cannot have {rank} axes");
        let mut extents = (0..rank).map(|_| source.u64()).collect::<Result<Vec<_>>>()?;
        extents.reverse();
        // Zeros count as ones, so that no part of an empty shape overflows either.
        let len = extents.iter().try_fold(1_u64, |len, &extent| len.checked_mul(extent.max(1)));
        let fits = len.is_some_and(|len| isize::try_from(len).is_ok());
        ensure!(fits, "it is damaged: the shape {extents:?} is too large");
        let id = source.u32()?;
        let Some(kind) = Type::with_id(id) else { bail!("its type, number {id}, is not known") };
        let shape = extents.into_iter().map(|extent| extent as usize).collect();
        let tensor = Self { name, shape, kind, start: source.u64()? };
        let (width, kind) = (tensor.width(), kind.name);
        let is_whole = width % tensor.kind.block_len == 0;
        ensure!(is_whole, "it is damaged: rows of {width} are not whole blocks of {kind}");
        Ok(tensor)
    }
}

pub(super) struct Header {
    pub(super) metadata: Metadata,
    pub(super) tensors: Vec<Tensor>,
}

impl Header {
    /// Of a file of `len` bytes. Every tensor then lies within it, and apart from the others.
    pub(super) fn read(file: impl Read, len: u64) -> Result<Self> {
        let source = &mut Bytes::new(file, len);
        ensure!(source.array()? == MAGIC, "it does not start as a GGUF file does");
        match source.u32()? {
            2 | VERSION => {}
            swapped if swapped.swap_bytes() <= VERSION && swapped != 0 => {
                bail!("it is big-endian: llama.cpp's gguf_convert_endian.py converts it")
            }
            other => bail!(
                "it is of version {other}, and only 2 and 3 are read: convert the model again"
            ),
        }
        let (tensors, keys) = (source.u64()?, source.u64()?);
        Limit::TENSORS.check(source.expect(tensors, LEAST_TENSOR_BYTES, "tensors")?)?;
        let mut header = Self { metadata: Metadata::read(source, keys)?, tensors: Vec::new() };
        for _ in 0..tensors {
            let name = source.name()?;
            header
                .tensors
                .push(Tensor::read(name.clone(), source).at(|| format!("tensor {name}"))?);
        }
        header.place_tensors(source.position, len)?;
        Ok(header)
    }

    fn place_tensors(&mut self, header_len: u64, file_len: u64) -> Result<()> {
        let alignment = self.alignment()?;
        let data = header_len.next_multiple_of(alignment);
        let mut in_order = Vec::from_iter(&mut self.tensors);
        in_order.sort_by_key(|tensor| (tensor.start, tensor.byte_len()));
        let mut end = data;
        for tensor in in_order {
            let (name, is_aligned) = (&tensor.name, tensor.start % alignment == 0);
            ensure!(is_aligned, "it is damaged: tensor {name} is not aligned to {alignment} bytes");
            tensor.start = tensor.start.saturating_add(data);
            ensure!(tensor.start >= end, "it is damaged: tensor {name} overlaps another");
            end = tensor.start.saturating_add(tensor.byte_len());
            ensure!(
                end <= file_len,
                "it is cut short: tensor {name} ends at byte {end}, but the file has {file_len}"
            );
        }
        Ok(())
    }

    pub(super) fn alignment(&self) -> Result<u64> {
        let alignment = self.metadata.count("general.alignment")?.unwrap_or(USUAL_ALIGNMENT);
        ensure!(alignment.is_power_of_two(), "its alignment, {alignment}, is no power of two");
        ALIGNMENT.check(alignment)?;
        Ok(alignment)
    }

    /// With its padding, for a file in which the tensors follow in order, each padded too.
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        let (alignment, mut out) = (self.alignment()?, MAGIC.to_vec());
        out.extend(VERSION.to_le_bytes());
        out.extend((self.tensors.len() as u64).to_le_bytes());
        out.extend((self.metadata.len() as u64).to_le_bytes());
        self.metadata.write(&mut out);
        let mut offset = 0_u64;
        for tensor in &self.tensors {
            put_string(&mut out, &tensor.name);
            out.extend((tensor.shape.len() as u32).to_le_bytes());
            out.extend(tensor.shape.iter().rev().flat_map(|&extent| (extent as u64).to_le_bytes()));
            out.extend(tensor.kind.id.to_le_bytes());
            out.extend(offset.to_le_bytes());
            offset += tensor.byte_len().next_multiple_of(alignment);
        }
        out.resize(out.len().next_multiple_of(alignment as usize), 0);
        Ok(out)
    }
}
