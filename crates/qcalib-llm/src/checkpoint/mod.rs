//! Checkpoints for transformers, and their quantized form, the compressed-tensors layout.

mod architecture;
mod choose;
mod compress;
mod config;
mod encode;
mod experts;
mod family;
mod ignore;
mod layers;
mod request;
mod restore;
mod shard;
mod stored;
mod weights;
mod write;

pub use architecture::decoder;
pub use compress::Compression;
pub use config::Config;
pub use request::Request;
pub use shard::Folder;
pub use stored::{Checkpoint, locate};
pub use weights::CheckpointWeights;
