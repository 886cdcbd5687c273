//! Blocks of weights with their scales, as ggml and GGUF files store them.
//!
//! [`quantize`] and [`dequantize`] go both ways. For less error, [`search`] weighs the weights.
//! To round them by rules of your own, read the [`steps`] that it chose, and [`recode`].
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

mod codes;
mod decode;
mod encode;
mod format;
mod header;
mod layout;
mod search;
mod trial;

pub use codes::recode;
pub use decode::dequantize;
pub use encode::quantize;
pub use format::Format;
pub use header::steps;
pub use search::search;
