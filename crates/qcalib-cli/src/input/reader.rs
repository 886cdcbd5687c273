//! Reads a batch from front to back as little-endian, row-major values, however it is stored.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytemuck::Pod;

use qcalib::{Cpu, bf16, f16};
use safetensors::Dtype;

use super::batch::{Batch, Storage};
use super::npz;
use super::window::{Mapping, Window};

const _: () = assert!(cfg!(target_endian = "little"), "stored values are used in place");

pub(crate) struct Reader<'a> {
    batch: &'a Batch,
    bytes: Bytes<'a>,
    converted: &'a mut Vec<f32>,
}

struct Bytes<'a> {
    source: Source<'a>,
    /// The size of the words to reverse, if the values are big-endian.
    swap: Option<usize>,
    copied: Vec<u8>,
}

enum Source<'a> {
    File { file: &'a Arc<Path>, offset: u64, mapping: &'a mut Mapping },
    Stream { stream: &'a mut dyn Read, left: usize },
    Memory(&'a [u8]),
}

impl Batch {
    /// Lends out a reader that stands at the value `start`, which must be 0 unless the batch is
    /// seekable.
    pub(crate) fn read<T>(
        &self,
        window: &mut Window,
        start: usize,
        use_reader: impl FnOnce(&mut Reader) -> Result<T>,
    ) -> Result<T> {
        if self.column_major {
            return self.seekable()?.read(window, start, use_reader);
        }
        let Window { mapping, converted } = window;
        let skip = start * self.word();
        let (mut member, mut stream);
        let source = match &self.storage {
            Storage::Plain(offset) => {
                Source::File { file: &self.file, offset: offset + skip as u64, mapping }
            }
            Storage::Zipped(closed) => {
                assert_eq!(start, 0, "a zipped batch is read from its start");
                member = closed.clone();
                stream = member.open().with_context(|| self.place())?;
                Source::Stream { stream: &mut stream, left: self.byte_len() }
            }
            Storage::Memory(memory) => Source::Memory(&(**memory).as_ref()[skip..]),
        };
        // Complex numbers are pairs of 32-bit words.
        let word = if self.dtype == Dtype::C64 { 4 } else { self.word() };
        let bytes = Bytes { source, swap: self.big_endian.then_some(word), copied: Vec::new() };
        use_reader(&mut Reader { batch: self, bytes, converted })
    }

    /// The same batch, loaded into memory if it could not otherwise be read from the middle.
    pub(crate) fn seekable(&self) -> Result<Self> {
        if self.is_seekable() {
            return Ok(self.clone());
        }
        let as_stored = Self { column_major: false, ..self.clone() };
        let loaded = as_stored.read(&mut Window::default(), 0, |reader| {
            let mut loaded = Vec::new();
            resize(&mut loaded, self.byte_len()).with_context(|| self.place())?;
            let stored = reader.bytes(loaded.len())?;
            if self.column_major {
                transpose(stored, &self.shape, self.word(), &mut loaded);
            } else {
                loaded.copy_from_slice(stored);
            }
            Ok(loaded)
        })?;
        Ok(Self { storage: Storage::Memory(Arc::new(loaded)), big_endian: false, ..as_stored })
    }

    fn word(&self) -> usize {
        self.dtype.bitsize() / 8
    }
}

impl Reader<'_> {
    pub(crate) fn bytes(&mut self, len: usize) -> Result<&[u8]> {
        self.bytes.next(len).with_context(|| self.batch.place())
    }

    /// The next `count` values of a float batch.
    pub(crate) fn floats(&mut self, cpu: Cpu, count: usize) -> Result<&[f32]> {
        let Self { batch, bytes, converted } = self;
        let bytes = bytes.next(count * batch.word()).with_context(|| batch.place())?;
        if let (Dtype::F32, Ok(values)) = (batch.dtype, bytemuck::try_cast_slice(bytes)) {
            return Ok(values);
        }
        resize(converted, count.max(converted.len())).with_context(|| batch.place())?;
        let widened = &mut converted[..count];
        match batch.dtype {
            Dtype::F32 => bytemuck::cast_slice_mut(widened).copy_from_slice(bytes),
            Dtype::F16 => qkernels::widen(cpu, &aligned::<f16>(bytes), widened)?,
            Dtype::BF16 => qkernels::widen(cpu, &aligned::<bf16>(bytes), widened)?,
            Dtype::F64 => {
                for (narrow, &wide) in widened.iter_mut().zip(&*aligned::<f64>(bytes)) {
                    *narrow = wide as f32;
                    if narrow.is_infinite() && wide.is_finite() {
                        bail!("{} holds a value beyond the range of f32: {wide:e}", batch.place());
                    }
                }
            }
            other => bail!("{} holds {other} values, not floats", batch.place()),
        }
        Ok(widened)
    }
}

impl Bytes<'_> {
    fn next(&mut self, len: usize) -> Result<&[u8]> {
        let Self { source, swap, copied } = self;
        let borrowed = match source {
            Source::File { file, offset, mapping } => {
                let mapped = mapping.show(file, *offset, len)?;
                *offset += len as u64;
                Some(mapped)
            }
            Source::Memory(rest) => rest.split_off(..len),
            Source::Stream { stream, left } => {
                resize(copied, len)?;
                *left -= len;
                npz::fill(stream, copied, *left == 0)?;
                None
            }
        };
        if let Some(bytes) = borrowed {
            if swap.is_none() {
                return Ok(bytes);
            }
            resize(copied, len)?;
            copied.copy_from_slice(bytes);
        }
        if let Some(word) = *swap {
            copied.chunks_exact_mut(word).for_each(<[u8]>::reverse);
        }
        Ok(copied)
    }
}

/// A file decides these sizes, so running out of memory is an input error.
fn resize<T: Pod>(buffer: &mut Vec<T>, len: usize) -> Result<()> {
    (buffer.try_reserve_exact(len.saturating_sub(buffer.len())))
        .with_context(|| format!("no memory for {} bytes", len.saturating_mul(size_of::<T>())))?;
    buffer.resize(len, T::zeroed());
    Ok(())
}

fn aligned<T: Pod>(bytes: &[u8]) -> Cow<'_, [T]> {
    bytemuck::try_cast_slice(bytes)
        .map_or_else(|_| Cow::Owned(bytemuck::pod_collect_to_vec(bytes)), Cow::Borrowed)
}

/// Reorders words whose first index runs fastest so that the last one does.
fn transpose(stored: &[u8], shape: &[usize], word: usize, out: &mut [u8]) {
    let mut stride = word;
    let mut digits = Vec::new();
    for &extent in shape.iter().filter(|&&extent| extent > 1) {
        digits.push((0, extent, stride));
        stride *= extent;
    }
    let mut from = 0;
    for value in out.chunks_exact_mut(word) {
        value.copy_from_slice(&stored[from..from + word]);
        for (index, extent, stride) in digits.iter_mut().rev() {
            *index += 1;
            if index < extent {
                from += *stride;
                break;
            }
            from -= (*extent - 1) * *stride;
            *index = 0;
        }
    }
}
