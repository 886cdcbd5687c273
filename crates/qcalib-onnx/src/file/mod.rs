//! A model's files: the message itself, and weights that are kept beside it.

mod external;
mod lone_tensor;
mod read;
mod stream;
mod write;

pub(crate) use external::{load_external, write_external};
pub use lone_tensor::StoredTensor;
pub(crate) use read::{decode, read};
pub(crate) use write::write;
