//! Writes a model's folder: whole or not at all, and with the files that come with the model.

mod beside;
mod companions;
mod staged;

pub(crate) use beside::{files_beside_config, is_safetensors};
pub(crate) use companions::Companions;
pub(crate) use staged::Staged;
