//! The element types of tensors.

use core::fmt::Debug;

use bytemuck::Pod;
use gi_intrinsics::{FloatStorage, IntLane, Simd, Vector, Widen, bf16, f16};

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
        }
    )*};
}

floats!(f32, f16, bf16);
integers!(i8, u8, i32);
codes!(i8, u8);
