//! GGUF, the files of llama.cpp.

mod architecture;
mod bytes;
mod encode;
mod file;
mod header;
mod kept;
mod metadata;
mod mixture;
mod quantize;
mod tokenizer;
mod types;

pub use architecture::decoder;
pub use file::{Gguf, is_gguf};
pub use mixture::GgufWeights;
pub use quantize::Quantization;
