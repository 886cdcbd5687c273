//! Reads an array from front to back as little-endian, row-major values, however it is stored.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::Pod;
use qkernels::{Cpu, bf16, f16};
use safetensors::Dtype;

use crate::array::{Array, Storage};
use crate::element::Kind;
use crate::error::{Context, Error, Result, bail, ensure};
use crate::member;
use crate::window::{Mapping, Window};

const _: () = assert!(cfg!(target_endian = "little"), "stored values are used in place");

/// Hands out an [`Array`]'s values from front to back.
pub struct Reader<'a> {
    array: &'a Array,
    bytes: Bytes<'a>,
    converted: &'a mut Vec<f32>,
}

struct Bytes<'a> {
    source: Source<'a>,
    left: usize,
    /// The size of the words to reverse, if the values are big-endian.
    swap: Option<usize>,
    copied: Vec<u8>,
}

enum Source<'a> {
    File { file: &'a Arc<Path>, offset: u64, mapping: &'a mut Mapping },
    Stream(&'a mut dyn Read),
    Memory(&'a [u8]),
}

impl Array {
    /// Lends out a reader that stands at the value `start`.
    ///
    /// An array in Fortran order is loaded whole, as is a zipped one unless `start` is 0.
    pub fn read<T, E: From<Error>>(
        &self,
        window: &mut Window,
        start: usize,
        use_reader: impl FnOnce(&mut Reader) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        if start > self.len() {
            return Err(Error::invalid(format!("{self} has no value {start}")).into());
        }
        if self.column_major || start > 0 && !self.is_seekable() {
            return self.loaded()?.read(window, start, use_reader);
        }
        let Window { mapping, converted } = window;
        let skip = self.element().bytes_of(&[start]);
        let (mut member, mut stream);
        let source = match &self.storage {
            Storage::Plain(offset) => {
                Source::File { file: &self.file, offset: offset + skip as u64, mapping }
            }
            Storage::Copied(file) => Source::File { file, offset: skip as u64, mapping },
            Storage::Zipped(closed) => {
                member = closed.clone();
                stream = member.open().at(|| self)?;
                Source::Stream(&mut stream)
            }
            Storage::Memory(memory) => Source::Memory(&(**memory).as_ref()[skip..]),
        };
        // Complex numbers are pairs of 32-bit words.
        let word = if self.dtype == Dtype::C64 { 4 } else { self.word() };
        let (left, swap) = (self.byte_len() - skip, self.big_endian.then_some(word));
        let bytes = Bytes { source, left, swap, copied: Vec::new() };
        use_reader(&mut Reader { array: self, bytes, converted })
    }

    /// The same array in a form that [is seekable](Self::is_seekable). If that takes a copy, it is
    /// written to the file that `scratch` names, which must then outlive the result.
    pub fn make_seekable(&self, scratch: impl FnOnce() -> io::Result<PathBuf>) -> Result<Self> {
        if self.is_seekable() {
            return Ok(self.clone());
        }
        let in_place = match &self.storage {
            Storage::Zipped(member) if !self.column_major => member.clone().offset(),
            _ => None,
        };
        if let Some(offset) = in_place {
            // Only for the checksum.
            self.copy_to(&mut io::sink())?;
            return Ok(Self { storage: Storage::Plain(offset), ..self.clone() });
        }
        let path: Arc<Path> = scratch().at(|| "cannot make a temporary file")?.into();
        self.copy_to(&mut File::create(&path).at(|| path.display())?)?;
        let storage = Storage::Copied(path);
        Ok(Self { storage, big_endian: false, column_major: false, ..self.clone() })
    }

    fn copy_to(&self, out: &mut dyn Write) -> Result<()> {
        const STEP: usize = 1 << 20;
        self.read(&mut Window::default(), 0, |reader| {
            (0..self.byte_len()).step_by(STEP).try_for_each(|at| {
                let bytes = reader.bytes(STEP.min(self.byte_len() - at))?;
                out.write_all(bytes).at(|| format!("cannot unpack {self}"))
            })
        })
    }

    fn loaded(&self) -> Result<Self> {
        let as_stored = Self { column_major: false, ..self.clone() };
        let loaded = as_stored.read(&mut Window::default(), 0, |reader| {
            let mut loaded = Vec::new();
            resize(&mut loaded, self.byte_len()).at(|| self)?;
            let stored = reader.bytes(loaded.len())?;
            if self.column_major {
                transpose(stored, &self.shape, self.word(), &mut loaded);
            } else {
                loaded.copy_from_slice(stored);
            }
            Ok::<_, Error>(loaded)
        })?;
        Ok(Self { storage: Storage::Memory(Arc::new(loaded)), big_endian: false, ..as_stored })
    }

    fn word(&self) -> usize {
        self.dtype.bitsize() / 8
    }
}

impl Reader<'_> {
    /// The next `len` bytes of whole, little-endian values.
    pub fn bytes(&mut self, len: usize) -> Result<&[u8]> {
        self.bytes.next(len).at(|| self.array)
    }

    /// The next `count` values of a float array, as `f32`.
    pub fn floats(&mut self, cpu: Cpu, count: usize) -> Result<&[f32]> {
        let Self { array, bytes, converted } = self;
        let bytes = bytes.next(count.saturating_mul(array.word())).at(|| *array)?;
        if let (Dtype::F32, Ok(values)) = (array.dtype, bytemuck::try_cast_slice(bytes)) {
            return Ok(values);
        }
        resize(converted, count.max(converted.len())).at(|| *array)?;
        let widened = &mut converted[..count];
        match array.dtype {
            Dtype::F32 => bytemuck::cast_slice_mut(widened).copy_from_slice(bytes),
            Dtype::F16 => {
                qkernels::widen(cpu, &aligned::<f16>(bytes), widened).map_err(Error::invalid)?
            }
            Dtype::BF16 => {
                qkernels::widen(cpu, &aligned::<bf16>(bytes), widened).map_err(Error::invalid)?
            }
            Dtype::F64 => {
                for (narrow, &wide) in widened.iter_mut().zip(&*aligned::<f64>(bytes)) {
                    *narrow = wide as f32;
                    if narrow.is_infinite() && wide.is_finite() {
                        bail!("{array} holds a value beyond the range of f32: {wide:e}");
                    }
                }
            }
            other => bail!("{array} holds {other} values, not floats"),
        }
        Ok(widened)
    }

    /// The next `count` values of an integer or boolean array, each of which must fit in `T`.
    pub fn integers<T: TryFrom<i128>>(&mut self, count: usize) -> Result<Vec<T>> {
        let (array, word) = (self.array, self.array.word());
        let is_integer = matches!(array.element().kind(), Kind::Integer | Kind::Boolean);
        ensure!(is_integer, "{array} holds {} values, not integers", array.dtype);
        let is_signed = matches!(array.dtype, Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64);
        let values = self.bytes(count.saturating_mul(word))?.chunks_exact(word).map(|bytes| {
            let mut wide = [if is_signed && bytes[word - 1] >= 0x80 { 0xff } else { 0 }; 16];
            wide[..word].copy_from_slice(bytes);
            let (value, target) = (i128::from_le_bytes(wide), std::any::type_name::<T>());
            T::try_from(value).or_else(|_| {
                bail!("{array}: expected integers that fit in {target}, found {value}")
            })
        });
        values.collect()
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes left of {}", self.bytes.left, self.array)
    }
}

impl Bytes<'_> {
    fn next(&mut self, len: usize) -> Result<&[u8]> {
        let Self { source, left, swap, copied } = self;
        ensure!(len <= *left, "{len} bytes were asked for, and {left} are left");
        *left -= len;
        let borrowed = match source {
            Source::File { file, offset, mapping } => {
                let mapped = mapping.show(file, *offset, len)?;
                *offset += len as u64;
                Some(mapped)
            }
            Source::Memory(rest) => rest.split_off(..len),
            Source::Stream(stream) => {
                resize(copied, len)?;
                member::fill(stream, copied, *left == 0)?;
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
    let reserved = buffer.try_reserve_exact(len.saturating_sub(buffer.len()));
    ensure!(reserved.is_ok(), "no memory for {} bytes", len.saturating_mul(size_of::<T>()));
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
