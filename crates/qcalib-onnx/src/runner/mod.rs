//! Runs a model: the session, and the two runners behind it.

mod builtin;
mod engine;
mod exchange;
mod execute;
mod library;
mod onnxruntime;
mod options;
mod plan;
mod planner;
mod session;

pub use options::{Limits, RunOptions, Runner};
pub use session::Session;
