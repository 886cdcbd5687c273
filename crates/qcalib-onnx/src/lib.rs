#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![allow(dead_code, unused_imports)]

mod element;
mod error;
mod file;
mod graph;
mod model;
mod port;
mod proto;
mod tensor;

pub use element::Element;
pub use error::{Error, Result};
pub use model::Model;
pub use port::{Extent, Port};
pub use tensor::Tensor;
