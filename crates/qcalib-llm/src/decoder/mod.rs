//! Runs a decoder of Llama's kind in float, one block at a time.

mod attention;
mod batch;
mod block;
mod linear;
mod model;
mod names;
mod norm;
mod rope;
mod shape;
mod tensors;

pub(crate) use batch::Batch;
pub(crate) use block::{Block, Input};
pub(crate) use linear::Linear;
pub use model::Decoder;
pub(crate) use names::Names;
pub(crate) use norm::Norm;
pub(crate) use rope::{Pairs, Rope, Yarn};
pub(crate) use shape::Shape;
pub(crate) use tensors::Tensors;
