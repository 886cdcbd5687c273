//! What the tests, benchmarks and maintainers' commands share. Not published.

mod console;
pub mod gguf;
mod guarded;
mod harness;
#[cfg(feature = "onnx")]
pub mod onnx;
mod pages;
pub mod reference;
mod rng;
#[cfg(feature = "samples")]
pub mod samples;

pub use console::print_line;
pub use guarded::{Guarded, Placement};
pub use harness::{
    Setup, backends, cases, check_map, check_output, check_values, check_zip, lengths,
    property_config, same,
};
pub use rng::Rng;

/// Runs the Rust examples of the README and the manual.
#[cfg(all(doctest, feature = "conformance"))]
mod manual {
    #[doc = include_str!("../../../README.md")]
    struct Readme;

    #[doc = include_str!("../../../docs/architecture.md")]
    struct Architecture;
}
