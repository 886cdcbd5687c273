//! Runs a model: the session, and the two runners behind it.

#[cfg(feature = "builtin")]
mod builtin;
mod engine;
#[cfg(feature = "onnxruntime")]
mod exchange;
#[cfg(feature = "builtin")]
mod execute;
#[cfg(feature = "onnxruntime")]
mod library;
#[cfg(feature = "onnxruntime")]
mod onnxruntime;
mod options;
#[cfg(feature = "builtin")]
mod plan;
#[cfg(feature = "builtin")]
mod planner;
mod session;

pub use options::{Limits, RunOptions, Runner};
pub use session::Session;
