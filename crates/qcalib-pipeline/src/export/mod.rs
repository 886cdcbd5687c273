//! A folder of ONNX files as Optimum exports it: an encoder with decoders, or a decoder with a cache.

mod files;
mod generation;
mod job;
mod result;
mod steps;
mod tokens;

pub use files::Export;
pub use job::quantize_export;
pub use result::QuantizedExport;
