//! The types that a vector can hold, and their arithmetic on one lane.

use core::{fmt::Debug, ops::Div};

use bytemuck::Pod;
use half::{bf16, f16};

/// Type tags. They are integers because the compiler drops the dead arms of a `match` on an
/// integer constant before it generates code, even in debug builds.
pub(crate) mod id {
    pub(crate) const I8: u8 = 0;
    pub(crate) const U8: u8 = 1;
    pub(crate) const I16: u8 = 2;
    pub(crate) const U16: u8 = 3;
    pub(crate) const I32: u8 = 4;
    pub(crate) const U32: u8 = 5;
    pub(crate) const I64: u8 = 6;
    pub(crate) const U64: u8 = 7;
    pub(crate) const F32: u8 = 8;
    pub(crate) const F64: u8 = 9;
    pub(crate) const F16: u8 = 10;
    pub(crate) const BF16: u8 = 11;

    /// The conversions that the vector back ends have instructions for. One that is added to
    /// `Widen` runs lane by lane until it is named here.
    #[allow(dead_code, reason = "targets without vectors have no use for it")]
    pub(crate) const fn has_widening(from: u8, to: u8) -> bool {
        matches!(
            (from, to),
            (I8 | U8, I16 | I32 | F32 | F64)
                | (I16 | U16, I32)
                | (I32, I64 | F64)
                | (F16 | BF16, F32 | F64)
                | (F32, F64)
        )
    }
}

/// Anything that can be loaded.
pub(crate) trait Tagged: Pod {
    const ID: u8;
    const SIZE: usize = size_of::<Self>();
}

/// A type that a [`Vector`](crate::Vector) can hold: the integers of 8 to 64 bits, `f32` and
/// `f64`. Sealed.
pub trait Lane: Pod + PartialOrd + Debug + Default + Send + Sync + Arithmetic {}

/// The integer [`Lane`]s.
pub trait IntLane: Lane + Ord + IntArithmetic {}

/// The floating-point [`Lane`]s.
pub trait FloatLane: Lane + Div<Output = Self> + FloatArithmetic {}

pub(crate) trait Arithmetic: Tagged {
    /// For floats, the sign bit alone.
    const SIGN_BIT: Option<Self> = None;

    fn lane_add(self, other: Self) -> Self;
    fn lane_sub(self, other: Self) -> Self;
    fn lane_mul(self, other: Self) -> Self;
}

pub(crate) trait IntArithmetic: Arithmetic {
    fn lane_saturating_add(self, other: Self) -> Self;
    fn lane_saturating_sub(self, other: Self) -> Self;
    fn lane_mul_high(self, other: Self) -> Self;
    /// Shift counts are taken modulo the lane's width.
    fn lane_shl(self, count: u32) -> Self;
    fn lane_shr(self, count: u32) -> Self;
    fn from_count(count: u32) -> Self;
    fn to_count(self) -> u32;
}

pub(crate) trait FloatArithmetic {
    fn to_f64(self) -> f64;
    fn from_f64(value: f64) -> Self;
}

macro_rules! int_lanes {
    ($($t:ty, $id:ident, $wide:ty;)*) => {$(
        impl Tagged for $t { const ID: u8 = id::$id; }
        impl Lane for $t {}
        impl IntLane for $t {}
        impl Arithmetic for $t {
            #[inline(always)] fn lane_add(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline(always)] fn lane_sub(self, other: Self) -> Self { self.wrapping_sub(other) }
            #[inline(always)] fn lane_mul(self, other: Self) -> Self { self.wrapping_mul(other) }
        }
        impl IntArithmetic for $t {
            #[inline(always)]
            fn lane_saturating_add(self, other: Self) -> Self { self.saturating_add(other) }
            #[inline(always)]
            fn lane_saturating_sub(self, other: Self) -> Self { self.saturating_sub(other) }
            #[inline(always)]
            fn lane_mul_high(self, other: Self) -> Self {
                ((self as $wide * other as $wide) >> Self::BITS) as Self
            }
            #[inline(always)] fn lane_shl(self, count: u32) -> Self { self.wrapping_shl(count) }
            #[inline(always)] fn lane_shr(self, count: u32) -> Self { self.wrapping_shr(count) }
            #[inline(always)] fn from_count(count: u32) -> Self { count as Self }
            #[inline(always)] fn to_count(self) -> u32 { self as u32 }
        }
    )*};
}

int_lanes! {
    i8, I8, i16;
    u8, U8, u16;
    i16, I16, i32;
    u16, U16, u32;
    i32, I32, i64;
    u32, U32, u64;
    i64, I64, i128;
    u64, U64, u128;
}

macro_rules! float_lanes {
    ($($t:ty, $id:ident;)*) => {$(
        impl Tagged for $t { const ID: u8 = id::$id; }
        impl Lane for $t {}
        impl FloatLane for $t {}
        impl FloatArithmetic for $t {
            #[inline(always)] fn to_f64(self) -> f64 { self.into() }
            #[inline(always)] fn from_f64(value: f64) -> Self { value as Self }
        }
        impl Arithmetic for $t {
            const SIGN_BIT: Option<Self> = Some(-0.0);
            #[inline(always)] fn lane_add(self, other: Self) -> Self { self + other }
            #[inline(always)] fn lane_sub(self, other: Self) -> Self { self - other }
            #[inline(always)] fn lane_mul(self, other: Self) -> Self { self * other }
        }
    )*};
}

float_lanes! {
    f32, F32;
    f64, F64;
}

impl Tagged for f16 {
    const ID: u8 = id::F16;
}

impl Tagged for bf16 {
    const ID: u8 = id::BF16;
}
