#![doc = include_str!("../README.md")]
//!
//! # Writing a kernel
//! A [`Kernel`] is a struct with one method, generic over [`Simd`]. [`Cpu::run`] compiles that
//! method once for each back end, with the back end's instructions enabled, and calls one.
//!
//! - **Put `#[inline(always)]` on the method and on every function and closure that touches a
//!   [`Vector`].** Code that stays out of line is compiled without those instructions: it gives
//!   the right answer about 100 times more slowly. For the same reason, use index loops in place
//!   of `array::map` and `array::from_fn`. A release binary that is free of this fault has no
//!   `core_arch` symbol in `nm -C` but `_xgetbv`.
//! - Split work across threads first ([`Cpu::for_each_part`], [`Cpu::fold_ranges`]) and call
//!   [`Cpu::run`] in each part.
//! - Loads and stores stop at the end of their slice, so a kernel has no tail code. They cost
//!   nothing extra where the compiler knows the length, as in [`Simd::for_each_block`].
//! - For an instruction that is missing here, see [`Vector::to_raw`].
//! - With debug assertions on, the operations are not forced inline, which keeps compile times and
//!   stack frames small. Measure speed without them.
//!
//! # One meaning
//! Every operation gives the same bits on every back end, with three exceptions:
//! [`Vector::mul_add`] rounds once only where [`Simd::FUSED`] is true; a float [`Vector::sum`] has
//! as many terms as there are lanes; and the sign and payload of a NaN that arithmetic or a
//! conversion produces are unspecified.
//!
//! Where a CPU has no
//! instruction for an operation (most 64-bit integer ones; byte lookups on SSE2), it runs lane by
//! lane. Like Rust itself, the crate assumes the default floating-point environment.
#![no_std]
// Private supertraits seal the public ones and keep their methods out of reach.
#![allow(private_bounds)]

mod across;
mod backend;
mod blocks;
mod convert;
mod cpu;
mod isa;
mod lane;
mod mask;
mod matrix_unit;
mod operators;
mod product;
mod raw;
mod simd;
mod stream;
mod threads;
mod vector;
mod word;

pub use backend::{Backend, Error};
pub use blocks::Slices;
pub use convert::{FloatStorage, Narrow, Widen};
pub use cpu::{Cpu, Kernel};
pub use half::{bf16, f16};
pub use lane::{FloatLane, IntLane, Lane};
pub use mask::Mask;
pub use matrix_unit::{InputBlock, MatrixUnit, Panel};
pub use product::Product;
pub use simd::{MAX_VECTOR_BYTES, Simd};
pub use vector::Vector;
pub use word::dot_word;
