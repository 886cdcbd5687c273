#![doc = include_str!("../README.md")]
//!
//! # Conventions
//! Every kernel takes `(cpu, inputs, parameters, output)`. Slices may have any length and
//! alignment; nothing is read or written past their ends, and nothing is allocated. Parameters are
//! checked once, when they are built, and are meant to be reused. No input panics.
//!
//! | To | Use |
//! |---|---|
//! | choose a scale and zero point | [`QuantParams`], [`choose_params`] |
//! | go between floats and codes | [`quantize`], [`dequantize`], their `_per_axis` forms, [`widen`] |
//! | change scale | [`requantize`], [`requantize_acc`], [`multiply`] |
//! | add | [`add`], [`add_plain`] |
//! | reduce along an axis | [`reduce`] |
//! | normalize rows | [`softmax`] |
//! | work with TensorFlow's min/max form | [`ranged`] |
#![no_std]
#![forbid(unsafe_code)]
// Private supertraits seal the public ones and keep their methods out of reach.
#![allow(private_bounds)]

mod affine;
mod axis;
mod element;
mod elementwise;
mod encode;
mod error;
mod float_bits;
pub mod fp8;
pub mod ggml;
mod grid;
pub mod int16;
pub mod int4;
mod multiplier;
mod params;
mod plain;
pub mod ranged;
pub mod reduce;
pub mod softmax;

pub use affine::{
    AccRequantizer, Adder, Requantizer, add, dequantize, dequantize_per_axis, quantize,
    quantize_per_axis, requantize, requantize_acc, requantize_acc_per_axis,
};
pub use axis::Axis;
pub use element::{Code, Float, Integer};
pub use error::Error;
pub use gi_intrinsics::{Backend, Cpu, Error as CpuError, bf16, f16};
pub use grid::{Grid, Range, choose_params};
pub use multiplier::{Multiplier, multiply};
pub use params::{QuantParams, Rounding};
pub use plain::{Addend, add_plain, narrow, widen};
