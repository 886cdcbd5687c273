#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod element;
mod error;
mod file;
mod graph;
mod model;
mod ops;
mod passes;
mod port;
mod proto;
#[doc(hidden)]
pub mod quantize;
mod runner;
mod tensor;

pub use element::Element;
pub use error::{Error, Result};
pub use model::Model;
pub use port::{Extent, Port};
pub use runner::{Limits, RunOptions, Runner, Session};
pub use tensor::Tensor;
