//! Blocks of 32 weights with a scale each, as ggml and GGUF files store them.
//!
//! ```
//! use qkernels::{Cpu, ggml};
//!
//! let (cpu, format) = (Cpu::detect(), ggml::Format::Q4_0);
//! let weights: Vec<f32> = (0..64).map(|i| (i % 16 - 8) as f32 / 4.0).collect();
//! let mut blocks = vec![0; format.bytes_for(weights.len())?];
//! ggml::quantize(cpu, &weights, format, &mut blocks)?;
//!
//! let mut restored = vec![0.0f32; 64];
//! ggml::dequantize(cpu, &blocks, format, &mut restored)?;
//! assert_eq!((blocks.len(), restored), (36, weights));
//! # Ok::<(), qkernels::Error>(())
//! ```

mod decode;
mod encode;
mod format;

pub use decode::dequantize;
pub use encode::quantize;
pub use format::Format;
