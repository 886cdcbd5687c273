//! One tensor of one file: its name, type and shape, and where its bytes are.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use safetensors::Dtype;

use super::npz::Member;
use crate::limits;

#[derive(Clone)]
pub(crate) struct Batch {
    pub(crate) file: Arc<Path>,
    pub(crate) name: String,
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    pub(super) storage: Storage,
    pub(super) big_endian: bool,
    pub(super) column_major: bool,
}

#[derive(Clone)]
pub(super) enum Storage {
    /// In the file as they are, from this offset.
    Plain(u64),
    Zipped(Member),
    Memory(Arc<dyn AsRef<[u8]> + Send + Sync>),
}

/// What the command can do with an element type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Float,
    Integer,
    Boolean,
    Other,
}

impl Batch {
    /// A little-endian, row-major batch, checked against the limits.
    pub(super) fn new(
        file: &Arc<Path>,
        name: String,
        dtype: Dtype,
        shape: Vec<usize>,
        storage: Storage,
    ) -> Result<Self> {
        limits::NAME.check(name.len())?;
        limits::RANK.check(shape.len()).with_context(|| format!("tensor {name}"))?;
        // Zeros count as ones, so that no part of an empty shape overflows either.
        let bytes = dtype.bitsize().div_ceil(8);
        (shape.iter().try_fold(bytes, |bytes, &extent| bytes.checked_mul(extent.max(1))))
            .with_context(|| format!("tensor {name}: the shape {shape:?} is too large"))?;
        let file = Arc::clone(file);
        Ok(Self { file, name, dtype, shape, storage, big_endian: false, column_major: false })
    }

    /// A batch that was computed from `file`.
    #[cfg(feature = "model")]
    pub(crate) fn from_values(
        file: &Arc<Path>,
        name: &str,
        shape: Vec<usize>,
        values: Vec<f32>,
    ) -> Result<Self> {
        struct Values(Vec<f32>);
        impl AsRef<[u8]> for Values {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }
        Self::new(file, name.into(), Dtype::F32, shape, Storage::Memory(Arc::new(Values(values))))
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn byte_len(&self) -> usize {
        (self.len() as u128 * self.dtype.bitsize() as u128 / 8) as usize
    }

    pub(crate) fn kind(&self) -> Kind {
        use Dtype::*;
        match self.dtype {
            F16 | BF16 | F32 | F64 => Kind::Float,
            I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 => Kind::Integer,
            BOOL => Kind::Boolean,
            _ => Kind::Other,
        }
    }

    /// The index of `axis` in the shape; a negative one counts from the end.
    pub(crate) fn axis(&self, axis: isize) -> Option<usize> {
        let rank = self.shape.len();
        let start = if axis < 0 { rank } else { 0 };
        start.checked_add_signed(axis).filter(|&index| index < rank)
    }

    /// Whether reading can start in the middle at no cost.
    pub(super) fn is_seekable(&self) -> bool {
        !self.column_major && !matches!(self.storage, Storage::Zipped(_))
    }

    /// The start of an error message.
    pub(crate) fn place(&self) -> String {
        format!("{}: tensor {}", self.file.display(), self.name)
    }
}
