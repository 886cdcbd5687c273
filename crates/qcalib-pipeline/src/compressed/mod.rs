//! A checkpoint in the compressed-tensors layout, which `transformers` loads.

mod job;
mod options;
mod result;

pub use job::compress_checkpoint;
pub use options::CompressOptions;
pub(crate) use options::{is_checkpoint, is_for_transformers};
pub use result::CompressedCheckpoint;
