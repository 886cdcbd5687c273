//! Runs a float model on text, and has the planner say how to round each block's weights.

mod block;
mod calibrator;
mod divider;
mod head;
mod sites;
mod text;

pub(crate) use calibrator::{Calibrator, Codec, Prepared};
pub use text::{Text, Window};
