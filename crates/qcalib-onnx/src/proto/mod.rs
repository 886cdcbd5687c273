//! ONNX's messages, and what makes them convenient to read and build.
//!
//! The tests' graph builder includes this module by its path, so it uses nothing else of the crate.

mod attribute;
mod messages;
mod node;
mod value_info;

pub(crate) use messages::*;
