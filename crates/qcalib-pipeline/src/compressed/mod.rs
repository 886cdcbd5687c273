//! A checkpoint in the compressed-tensors layout, which `transformers` loads.

mod choose;
mod config;
mod encode;
mod experts;
mod family;
mod folder;
mod ignore;
mod job;
mod layers;
mod options;
mod result;
mod shard;
mod weights;

pub(crate) use folder::files_beside_config;
pub use job::compress_checkpoint;
pub use options::CompressOptions;
pub(crate) use options::is_for_transformers;
pub use result::{CompressedCheckpoint, CompressedTensor};
pub use weights::CheckpointWeights;
