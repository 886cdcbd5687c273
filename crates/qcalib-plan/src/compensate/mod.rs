//! The steps for a model of which only the weights are quantized, in a format that chooses its own
//! scales. They need one float pass and no other, so they serve one block of a model at a time.

mod choose;
mod inputs;
mod order;
mod scaling;

pub use choose::{Compensated, Storage};
pub use order::compensate;
