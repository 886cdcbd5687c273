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
//! | go between floats and 8-bit codes | [`quantize`], [`dequantize`], their `_per_axis` forms |
//! | use another format | [`int16`], [`fp8`], [`int4`], [`ggml`]; [`widen`] and [`narrow`] for 16-bit floats |
//! | multiply vectors and matrices, with bias | [`linear`] |
//! | convolve, depthwise too | [`conv`] |
//! | change scale | [`requantize`], [`requantize_acc`], [`multiply`] |
//! | add or multiply tensors | [`add`], [`mul`], [`add_plain`]; with a [`Broadcast`], [`add_broadcast`] and [`mul_broadcast`] |
//! | apply sigmoid, tanh, GELU, hard swish or any function | [`activation`] |
//! | pool, pad or resize | [`pool`], [`pad()`], [`resize_bilinear`] |
//! | reduce along an axis | [`reduce`] |
//! | normalize rows | [`softmax`], [`layer_norm`] |
//! | work with TensorFlow's min/max form | [`ranged`] |
#![no_std]
#![forbid(unsafe_code)]
// Private supertraits seal the public ones and keep their methods out of reach.
#![allow(private_bounds)]

pub mod activation;
mod affine;
mod axis;
mod broadcast;
pub mod conv;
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
mod layer_norm;
mod levels;
pub mod linear;
mod multiplier;
mod pad;
mod params;
mod plain;
pub mod pool;
pub mod ranged;
pub mod reduce;
mod rescale;
mod resize;
pub mod softmax;
mod streaming;
mod target;
mod window;

pub use affine::{
    AccRequantizer, Adder, MulParams, Requantizer, add, dequantize, dequantize_per_axis, mul,
    quantize, quantize_per_axis, requantize, requantize_acc, requantize_acc_per_axis,
};
pub use axis::Axis;
pub use broadcast::{Broadcast, add_broadcast, mul_broadcast};
pub use element::{Code, Float, Integer};
pub use error::Error;
pub use gi_intrinsics::{Backend, Cpu, Error as CpuError, bf16, f16};
pub use grid::{Grid, Range, choose_params};
pub use layer_norm::{LayerNorm, layer_norm};
pub use levels::{Levels, Step};
pub use multiplier::{Multiplier, multiply};
pub use pad::{Border, pad};
pub use params::{QuantParams, Rounding};
pub use plain::{Addend, add_plain, narrow, widen};
pub use resize::{Alignment, resize_bilinear};
