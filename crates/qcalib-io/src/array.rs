//! One tensor of one file: its name, type and shape, and where its bytes are.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use safetensors::Dtype;

use crate::element::Element;
use crate::error::{Context, Result, ensure};
use crate::limits::Limit;
use crate::member::Member;

/// One tensor of one file. It holds no descriptor, and is cheap to clone.
#[derive(Clone)]
pub struct Array {
    pub(crate) file: Arc<Path>,
    pub(crate) name: String,
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    pub(crate) storage: Storage,
    pub(crate) big_endian: bool,
    pub(crate) column_major: bool,
}

#[derive(Clone)]
pub(crate) enum Storage {
    /// In the file as they are, from this offset.
    Plain(u64),
    Zipped(Member),
    /// All of another file.
    Copied(Arc<Path>),
    Memory(Arc<dyn AsRef<[u8]> + Send + Sync>),
}

impl Array {
    /// A little-endian, row-major array, checked against the limits.
    pub(crate) fn new(
        file: &Arc<Path>,
        name: String,
        dtype: Dtype,
        shape: Vec<usize>,
        storage: Storage,
    ) -> Result<Self> {
        check_limits(&name, Element(dtype), &shape)?;
        let file = Arc::clone(file);
        Ok(Self { file, name, dtype, shape, storage, big_endian: false, column_major: false })
    }

    /// An array in memory. Messages will say that it came from `origin`.
    pub fn from_floats(
        origin: &Arc<Path>,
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
        let (len, storage) = (values.len(), Storage::Memory(Arc::new(Values(values))));
        let array = Self::new(origin, name.into(), Dtype::F32, shape, storage)?;
        ensure!(array.len() == len, "{array}: {len} values do not fill {:?}", array.shape);
        Ok(array)
    }

    /// The file that it is in.
    pub fn file(&self) -> &Arc<Path> {
        &self.file
    }

    /// Its name in the file. That of a `.npy` file's array is the file's stem.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its values.
    pub fn element(&self) -> Element {
        Element(self.dtype)
    }

    /// Its extents. The last index runs fastest, however the values are stored.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether an extent is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of all its values.
    pub fn byte_len(&self) -> usize {
        self.element().bytes_of(&self.shape)
    }

    /// The index of `axis` in the shape; a negative one counts from the end.
    pub fn axis(&self, axis: isize) -> Option<usize> {
        let rank = self.shape.len();
        let start = if axis < 0 { rank } else { 0 };
        start.checked_add_signed(axis).filter(|&index| index < rank)
    }

    /// Whether reading can start in the middle at no cost.
    pub fn is_seekable(&self) -> bool {
        !self.column_major && !matches!(self.storage, Storage::Zipped(_))
    }
}

pub(crate) fn check_limits(name: &str, element: Element, shape: &[usize]) -> Result<()> {
    Limit::NAME.check(name.len())?;
    Limit::RANK.check(shape.len()).at(|| format!("tensor {name}"))?;
    // Zeros count as ones, so that no part of an empty shape overflows either.
    let word = element.bits().div_ceil(8);
    let bytes = shape.iter().try_fold(word, |bytes, &extent| bytes.checked_mul(extent.max(1)));
    ensure!(bytes.is_some(), "tensor {name}: the shape {shape:?} is too large");
    Ok(())
}

/// The file and the name, as the start of a message.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: tensor {}", self.file.display(), self.name)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}: {} {:?}", self.dtype, self.shape)
    }
}
