//! The element types of tensors.

use core::fmt::Debug;

use bytemuck::Pod;
use gi_intrinsics::{FloatStorage, IntLane, Simd, Vector, Widen, bf16, f16};

use crate::target::is_arm;

/// `f32`, [`f16`](struct@f16) or [`bf16`]. Kernels widen it exactly to `f32` as they read. Sealed.
pub trait Float: Widen<f32> + Into<f32> + Pod + Debug + Sealed {}

/// `i8`, `u8` or `i32`: a type that holds quantized values. Sealed.
pub trait Integer: IntLane + Widen<i32> + Widen<f64> + Into<i32> + Limits {}

/// `i8` or `u8`. Sealed.
pub trait Code: Integer + Widen<f32> + Saturate {}

trait Sealed: FloatStorage {}

pub(crate) trait Limits {
    const LEAST: i32;
    const GREATEST: i32;
    /// For 8-bit types, the XOR that turns a code's byte into an `i8` of the same order, and back.
    const FLIP: u8 = Self::LEAST as u8 ^ 0x80;

    /// Keeps the low bits.
    fn wrapping_from(value: i32) -> Self;
}

pub(crate) trait Saturate: IntLane {
    fn saturate<S: Simd>(wide: [Vector<i32, S>; 4]) -> Vector<Self, S>;
    fn saturate_halves<S: Simd>(wide: [Vector<i16, S>; 2]) -> Vector<Self, S>;
}

/// A vector of 8-bit codes, in two vectors of 16 bits.
#[inline(always)]
pub(crate) fn halves<Q: Integer, S: Simd>(codes: Vector<Q, S>) -> [Vector<i16, S>; 2] {
    if Q::LEAST < 0 {
        [codes.cast::<i8>().widen(0), codes.cast::<i8>().widen(1)]
    } else {
        [codes.cast::<u8>().widen(0), codes.cast::<u8>().widen(1)]
    }
}

/// A block of 8-bit codes less their zero point, in four vectors of 32 bits.
#[inline(always)]
pub(crate) fn load_steps<Q: Integer, S: Simd>(x: &[Q], zero: Vector<Q, S>) -> [Vector<i32, S>; 4] {
    let (simd, lanes) = (zero.simd(), zero.simd().lanes::<i32>());
    let mut steps = [simd.splat(0); 4];
    if const { is_arm::<S>() } {
        let (codes, zero) = (halves(simd.load(x, 0)), halves(zero));
        for k in 0..4 {
            steps[k] = (codes[k / 2] - zero[k / 2]).widen(k % 2);
        }
    } else {
        for k in 0..4 {
            steps[k] = simd.load_as::<i32, Q>(x, k * lanes) - zero.widen(k);
        }
    }
    steps
}

macro_rules! floats {
    ($($t:ty),*) => {$(
        impl Sealed for $t {}
        impl Float for $t {}
    )*};
}

macro_rules! integers {
    ($($t:ty),*) => {$(
        impl Integer for $t {}
        impl Limits for $t {
            const LEAST: i32 = <$t>::MIN as i32;
            const GREATEST: i32 = <$t>::MAX as i32;

            #[inline]
            fn wrapping_from(value: i32) -> Self {
                value as Self
            }
        }
    )*};
}

macro_rules! codes {
    ($($t:ty),*) => {$(
        impl Code for $t {}
        impl Saturate for $t {
            #[inline(always)]
            fn saturate<S: Simd>(wide: [Vector<i32, S>; 4]) -> Vector<Self, S> {
                Vector::narrow(wide)
            }

            #[inline(always)]
            fn saturate_halves<S: Simd>(wide: [Vector<i16, S>; 2]) -> Vector<Self, S> {
                Vector::narrow(wide)
            }
        }
    )*};
}

floats!(f32, f16, bf16);
integers!(i8, u8, i32);
codes!(i8, u8);
