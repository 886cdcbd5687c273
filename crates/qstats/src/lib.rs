#![doc = include_str!("../README.md")]
//!
//! # Rules for every function
//! - Inputs are slices of any [`Element`]. Values are widened exactly; differences, products and
//!   sums are taken in `f64`, so no finite input overflows.
//! - Empty input, a NaN or an infinity, and slices of different lengths are [`Error`]s.
//! - Extremes, counts and quantiles have the same bits on every back end, and a zero among them is
//!   +0. Figures built on sums can differ between back ends in their last few digits.
//! - With the `rayon` feature, `Cpu::parallel` splits long slices across threads. No result
//!   depends on the number of threads or on the address of a slice.
//! - Only [`quantile`] and [`quantiles`] allocate.
#![no_std]
#![forbid(unsafe_code)]
// A private supertrait seals `Element` and keeps its methods out of reach.
#![allow(private_bounds)]

extern crate alloc;

mod comparison;
mod divergence;
mod element;
mod error;
mod moments;
mod pair_sums;
mod quantile;
mod scan;
mod select;
mod sieve;
mod summary;
mod survey;

pub use comparison::{Comparison, RunningComparison, clip_rate, compare, cosine, mse, sqnr};
pub use divergence::{kld, relative_entropy};
pub use element::Element;
pub use error::Error;
pub use gi_intrinsics::{Backend, Cpu, Error as CpuError, bf16, f16};
pub use quantile::{quantile, quantiles};
pub use summary::{RunningSummary, Summary, mean_std, sparsity, summary};
