//! Finds tensor files and reads them.
//!
//! Headers are parsed into [`Batch`]es, which hold no data and no descriptor. Values are then read
//! a block at a time, so memory depends on neither the size nor the number of the files.

mod batch;
mod block;
mod catalog;
mod discover;
mod dump;
mod format;
mod index;
mod json;
mod npy;
mod npz;
mod reader;
mod safetensors;
mod window;

pub(crate) use self::safetensors::METADATA;
pub(crate) use batch::{Batch, Kind};
pub(crate) use block::{BLOCK_VALUES, Block, Piece};
pub(crate) use catalog::{Catalog, Rules, Skipped};
pub(crate) use discover::Files;
pub(crate) use dump::Dump;
pub(crate) use format::{Contents, read_histograms};
pub(crate) use window::Window;
#[cfg(feature = "model")]
pub(crate) use {format::first_bytes, index::beside};
