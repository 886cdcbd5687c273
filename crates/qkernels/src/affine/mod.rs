//! Kernels on codes that have a scale and a zero point.

mod accumulator;
mod add;
mod channels;
mod dequantize;
mod mul;
mod quantize;
mod requantize;

pub(crate) use accumulator::are_fixed;
pub use accumulator::{AccRequantizer, requantize_acc, requantize_acc_per_axis};
pub use add::{Adder, add};
pub use dequantize::{dequantize, dequantize_per_axis};
pub use mul::{MulParams, mul};
pub use quantize::{quantize, quantize_per_axis};
pub use requantize::{Requantizer, requantize};
