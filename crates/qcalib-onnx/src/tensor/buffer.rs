//! A tensor's values, shared with its clones or with the model that they came from.

use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;
use prost::bytes::Bytes;

#[derive(Clone, Debug)]
pub(crate) enum Buffer<T> {
    Computed(Arc<Vec<T>>),
    /// A whole number of aligned elements, and at least one.
    Stored(Bytes),
}

impl<T: Pod> Buffer<T> {
    /// Shares the bytes if their alignment allows.
    pub(crate) fn from_bytes(bytes: Bytes) -> Self {
        match bytemuck::try_cast_slice::<u8, T>(&bytes) {
            Ok([_, ..]) => Self::Stored(bytes),
            _ => bytemuck::pod_collect_to_vec(&bytes).into(),
        }
    }

    /// The values, if nothing else shares them.
    pub(crate) fn into_unique(self) -> Result<Vec<T>, Self> {
        match self {
            Self::Computed(values) => Arc::try_unwrap(values).map_err(Self::Computed),
            stored => Err(stored),
        }
    }

    pub(crate) fn into_vec(self) -> Vec<T> {
        self.into_unique().unwrap_or_else(|shared| shared.to_vec())
    }
}

impl<T: Pod + Send + Sync> Buffer<T> {
    pub(crate) fn to_bytes(&self) -> Bytes {
        struct Owner<T>(Arc<Vec<T>>);
        impl<T: Pod> AsRef<[u8]> for Owner<T> {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }
        match self {
            Self::Computed(values) => Bytes::from_owner(Owner(Arc::clone(values))),
            Self::Stored(bytes) => bytes.clone(),
        }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Computed(values) => values,
            Self::Stored(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}

impl<T: Pod + PartialEq> PartialEq for Buffer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        Self::Computed(Arc::new(values))
    }
}

/// Floats of any width are held as `F32`, and integers and booleans in the narrowest that fits.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Data {
    F32(Buffer<f32>),
    I64(Buffer<i64>),
    I32(Buffer<i32>),
    I8(Buffer<i8>),
    U8(Buffer<u8>),
}

/// Evaluates the body with `$buffer` bound to the data's buffer, whichever type it has.
macro_rules! each_buffer {
    ($data:expr, $buffer:ident => $body:expr) => {
        match $data {
            $crate::tensor::Data::F32($buffer) => $body,
            $crate::tensor::Data::I64($buffer) => $body,
            $crate::tensor::Data::I32($buffer) => $body,
            $crate::tensor::Data::I8($buffer) => $body,
            $crate::tensor::Data::U8($buffer) => $body,
        }
    };
}
pub(crate) use each_buffer;

macro_rules! data_from {
    ($($variant:ident: $type:ty),*) => {$(
        impl From<Vec<$type>> for Data {
            fn from(values: Vec<$type>) -> Self {
                Self::$variant(values.into())
            }
        }
    )*};
}
data_from!(F32: f32, I64: i64, I32: i32, I8: i8, U8: u8);
