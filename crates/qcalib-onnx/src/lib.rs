#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
// Much of what knows graphs and tensors serves one runner alone.
#![cfg_attr(
    not(all(feature = "builtin", feature = "onnxruntime")),
    allow(dead_code, unused_imports, unused_macros)
)]

#[cfg(feature = "builtin")]
mod check;
mod element;
mod error;
mod file;
#[cfg(feature = "builtin")]
mod forms;
mod graph;
mod model;
#[cfg(feature = "builtin")]
mod ops;
mod passes;
mod port;
mod proto;
#[cfg(feature = "builtin")]
#[doc(hidden)]
pub mod quantize;
#[cfg(feature = "builtin")]
mod rules;
mod runner;
mod tensor;
mod window;

pub use element::Element;
pub use error::{Error, Result};
#[doc(hidden)]
pub use file::StoredTensor;
pub use model::Model;
pub use port::{Extent, Port};
pub use runner::{Limits, RunOptions, Runner, Session};
pub use tensor::Tensor;
