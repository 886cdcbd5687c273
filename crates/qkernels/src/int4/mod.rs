//! Blocks of 4-bit weights, in the layouts of ONNX and ONNX Runtime.
//!
//! A code runs from −8 to 7 and stands for `scale · (code − zero_point)`, with one scale and zero
//! point for each block. Without zero points, they are all 0. [`quantize`] chooses all three;
//! [`pack`] stores codes that were chosen elsewhere. These functions run on the calling thread.
//!
//! ```
//! use qkernels::{Axis, Cpu, int4};
//!
//! // The weights of a `MatMul`, [K, N] = [40, 3], in blocks of 32 along K.
//! let (cpu, weights) = (Cpu::detect(), Vec::from_iter((0..120).map(|i| (i % 7) as f32 - 4.0)));
//! let blocks = int4::Blocks::new(int4::Layout::MatMulNBits, Axis::of(&[40, 3], 0)?, 32)?;
//! let (mut codes, mut scales) = (vec![0; blocks.code_bytes()], vec![0.0; blocks.count()]);
//! int4::quantize(cpu, &weights, blocks, &mut codes, &mut scales, None)?;
//! assert_eq!((codes.len(), scales.len()), (3 * 2 * 16, 3 * 2));
//!
//! let mut restored = vec![0.0; 120];
//! int4::dequantize(cpu, &codes, &scales, None, blocks, &mut restored)?;
//! assert_eq!(restored, weights);
//! # Ok::<(), qkernels::Error>(())
//! ```

mod dequantize;
mod layout;
mod pack;
mod quantize;

pub use dequantize::dequantize;
pub use layout::{Blocks, Layout};
pub use pack::{pack, pack_zero_points};
pub use quantize::quantize;
