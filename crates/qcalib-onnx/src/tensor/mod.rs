//! Tensors in memory, and their conversion to and from a file's.

mod buffer;
mod stored;
mod value;

pub(crate) use buffer::{Buffer, Data, each_buffer};
pub use value::Tensor;
pub(crate) use value::element_count;
