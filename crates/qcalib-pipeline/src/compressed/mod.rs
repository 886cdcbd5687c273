//! A checkpoint in the compressed-tensors layout, which `transformers` and vLLM load.

mod config;
mod encode;
mod folder;
mod job;
mod layers;
mod result;
mod shard;
mod weights;

pub use job::{CompressOptions, compress_checkpoint};
pub use result::{CompressedCheckpoint, CompressedTensor};
pub use weights::CheckpointWeights;
