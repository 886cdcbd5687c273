//! Quantization in TensorFlow's and uTensor's min/max form, where a [`Range`](crate::Range)
//! and the width of the type describe the codes, with no scale or zero point.
//!
//! The 2ᵇ codes of a b-bit type are `step = (high − low) / (2ᵇ − 1)` apart. The least stands for
//! `low` snapped to a whole number of steps, so that 0 is exact. Results have the same bits on every
//! back end, and match uTensor wherever its arithmetic does not overflow.
//!
//! ```
//! use qkernels::{Cpu, Range, ranged};
//!
//! let (cpu, wide) = (Cpu::detect(), Range::new(-1024.0, 1024.0)?);
//! let mut accumulators = [0i32; 3];
//! ranged::from_float(cpu, &[0.0f32, 1.0, 2.55], wide, &mut accumulators)?;
//!
//! let used = ranged::used_range(cpu, &accumulators, wide)?;
//! let mut codes = [0; 3];
//! ranged::requantize_range(cpu, &accumulators, wide, used, &mut codes)?;
//! assert_eq!(codes, [0, 100, 255]);
//! # Ok::<(), qkernels::Error>(())
//! ```

mod convert;
mod requantize;
mod width;

pub use convert::{from_float, to_float, used_range};
pub use requantize::requantize_range;
