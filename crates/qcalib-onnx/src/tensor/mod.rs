//! Tensors in memory, and their conversion to and from a file's.

mod buffer;
mod convert;
mod stored;
mod transpose;
mod value;

pub(crate) use buffer::{Buffer, Data, each_buffer};
pub(crate) use convert::map_buffers;
pub(crate) use transpose::transposed;
pub use value::Tensor;
pub(crate) use value::element_count;
