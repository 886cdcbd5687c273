//! Any function of one 8-bit code, as a table.
//!
//! ```
//! use qkernels::{Cpu, QuantParams, activation};
//!
//! let input = QuantParams::<i8>::from_scale(0.1, 0)?;
//! let output = QuantParams::<u8>::from_scale(1.0 / 256.0, 0)?;
//! let sigmoid = activation::Table::new(activation::Function::Sigmoid, input, output);
//! let mut y = [0; 3];
//! activation::apply(Cpu::detect(), &[-128, 0, 10], &sigmoid, &mut y)?;
//! assert_eq!(y, [0, 128, 187]);
//! # Ok::<(), qkernels::Error>(())
//! ```

mod hard_swish;
mod table;

pub use table::{Function, Table, apply};
