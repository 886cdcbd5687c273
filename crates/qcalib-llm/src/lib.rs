#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod calibration;
mod check;
pub mod checkpoint;
mod decoder;
mod error;
mod floats;
pub mod gguf;
mod open;
mod record;

pub use calibration::{Text, Window};
pub use check::{Check, compare};
pub use decoder::Decoder;
pub use error::{Error, Result};
pub use open::open;
pub use record::{CompressedTensor, Reasons, Written};
