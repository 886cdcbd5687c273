//! Writes a model's folder: whole or not at all, and with the files that come with the model.

mod companions;
mod staged;

pub(crate) use companions::Companions;
pub(crate) use staged::{Staged, parent};
