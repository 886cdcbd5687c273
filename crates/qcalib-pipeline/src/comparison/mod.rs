//! How far the tensors of one dump are from those of another.

mod keep;
mod pairs;
mod result;
mod tally;

pub(crate) use pairs::Pairs;
pub use result::{ComparedTensor, Comparison};
pub(crate) use tally::tally;
