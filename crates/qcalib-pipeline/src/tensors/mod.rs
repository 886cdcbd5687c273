//! Where a job's tensors come from, and the first pass over them.

#[cfg(feature = "model")]
mod activations;
mod block;
mod catalog;
mod dump;
mod extremes;
mod gather;
mod source;

pub(crate) use block::{BLOCK_VALUES, Block, Piece};
pub(crate) use catalog::{Catalog, Rules};
pub(crate) use dump::Dump;
pub(crate) use extremes::survey;
pub(crate) use gather::{NonFinite, Seen};
pub use source::Source;
pub(crate) use source::Tensors;
