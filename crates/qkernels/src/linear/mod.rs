//! Dot products and fully connected layers on 8-bit codes, exact on every CPU.
//!
//! They use x86's VNNI and AMX and Arm's dot product and matrix instructions where the CPU has them.
//! Nothing saturates on the others, so weights need no reduced range. For convolutions, see
//! [`conv`](crate::conv).
//!
//! ```
//! use qkernels::{AccRequantizer, Cpu, QuantParams, linear};
//!
//! // Two outputs of three inputs, with a scale for each output's weights.
//! let (codes, scales) = ([1, 2, 3, -100, 0, 100], [0.5, 0.01]);
//! let input = QuantParams::<u8>::from_scale(0.1, 10)?;
//! let output = QuantParams::<i8>::from_scale(0.05, 0)?;
//!
//! let mut bias = [0; 2];
//! linear::quantize_bias(&[-1.0f32, 0.25], input.scale(), &scales, &mut bias)?;
//! let weights = linear::Weights::output_major(&codes, 2, 3)?.with_bias(&bias)?;
//! let packed = weights.pack(input, vec![0; weights.packed_bytes()])?;
//! let requantizers = [
//!     AccRequantizer::fixed(input.scale(), scales[0], output)?,
//!     AccRequantizer::fixed(input.scale(), scales[1], output)?,
//! ];
//!
//! let mut y = [0; 2];
//! linear::matmul(Cpu::detect(), &[20, 10, 30], &packed, &requantizers, &mut y)?; // [1, 0, 2]
//! assert_eq!(y, [50, 25]); // 2.5 and 1.25
//! # Ok::<(), qkernels::Error>(())
//! ```

mod bias;
pub(crate) mod blocks;
mod dot;
pub(crate) mod layer;
pub(crate) mod layout;
mod matmul;
mod packed;
pub(crate) mod product;
pub(crate) mod scratch;
mod strip;
mod tiling;
mod weights;
pub(crate) mod write;

pub use bias::quantize_bias;
pub use dot::dot;
pub use matmul::{matmul, matmul_acc};
pub use packed::Packed;
pub use weights::Weights;
