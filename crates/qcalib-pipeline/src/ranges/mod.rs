//! Chooses ranges, finds what they cost, and writes them.

mod choose;
pub(crate) mod export;
mod json;
mod measure;
mod mixture;
mod plan;
mod quantizer;
mod result;
mod warnings;

pub(crate) use choose::choose_all;
pub(crate) use plan::{Needs, Plan};
pub(crate) use quantizer::Quantizer;
pub(crate) use result::Detail;
pub use result::{CalibratedTensor, Calibration, Cost, Statistics};
pub(crate) use warnings::LOW_SQNR;
