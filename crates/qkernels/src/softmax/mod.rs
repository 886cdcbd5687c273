//! Softmax along the last axis: the input is cut into rows of `row_len`.
//!
//! | Function | Data | Result |
//! |---|---|---|
//! | [`softmax`], [`in_place`] | floats | within 10⁻⁷ + 10⁻⁵·y of the true value |
//! | [`float_table`] | 8-bit codes | within 1 of LiteRT's optimized x86 kernel; the one to use |
//! | [`integer_table`] | 8-bit codes | the same bits everywhere, but inaccurate on long rows |
//!
//! ```
//! use qkernels::softmax::{self, FloatTable};
//! use qkernels::{Cpu, QuantParams};
//!
//! let cpu = Cpu::detect();
//! let mut scores = [0.0, 0.0, 3.0, f32::NEG_INFINITY];
//! softmax::in_place(cpu, &mut scores, 2, 1.0)?;
//! assert_eq!(scores, [0.5, 0.5, 1.0, 0.0]);
//!
//! let table = FloatTable::new(0.1, 1.0, QuantParams::<u8>::from_scale(1.0 / 256.0, 0)?)?;
//! let mut probabilities = [0; 3];
//! softmax::float_table(cpu, &[-100i8, 20, 31], 3, &table, &mut probabilities)?;
//! assert_eq!(probabilities, [0, 64, 192]);
//! # Ok::<(), qkernels::Error>(())
//! ```

mod code_rows;
mod exp;
mod float;
mod form;
mod planes;
mod rows;
mod short_rows;
mod tables;

pub use float::{in_place, softmax};
pub use tables::{FloatTable, IntegerTable, float_table, integer_table};
