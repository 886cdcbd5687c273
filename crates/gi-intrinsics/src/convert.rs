//! Conversions between lane types.

use half::{bf16, f16};

use crate::{
    Lane, MAX_VECTOR_BYTES, Simd, Vector,
    isa::memory,
    lane::{Tagged, id},
};

/// `Self` converts exactly to the lane type `U`. Sealed.
///
/// | To | From |
/// |---|---|
/// | any lane type | itself |
/// | `i16` | `i8`, `u8` |
/// | `i32` | `i8`, `u8`, `i16`, `u16` |
/// | `i64` | `i32` |
/// | `f32` | `i8`, `u8`, `f16`, `bf16` |
/// | `f64` | `i8`, `u8`, `i32`, `f16`, `bf16`, `f32` |
pub trait Widen<U: Lane>: Copy + Send + Sync + WidenLane<U> {}

/// `Self` converts to the smaller lane type `U`. Sealed.
///
/// | From | To | How |
/// |---|---|---|
/// | `i16` | `i8`, `u8` | saturates |
/// | `i32` | `i8`, `u8`, `i16` | saturates |
/// | `f64` | `f32` | rounds to nearest, ties to even |
/// | `f64` | `i32` | as [`Vector::round_to_i32`] |
pub trait Narrow<U: Lane>: Lane + NarrowLane<U> {}

/// A type that `f32` lanes can be stored as: `f32`, [`f16`](struct@f16) or [`bf16`]. Sealed.
pub trait FloatStorage: Widen<f32> {}

impl FloatStorage for f32 {}
impl FloatStorage for f16 {}
impl FloatStorage for bf16 {}

pub(crate) trait WidenLane<U>: Tagged {
    fn widen_lane(self) -> U;
}

pub(crate) trait NarrowLane<U> {
    fn narrow_lane(self) -> U;
}

impl<T: Lane> Widen<T> for T {}

impl<T: Lane> WidenLane<T> for T {
    #[inline(always)]
    fn widen_lane(self) -> T {
        self
    }
}

macro_rules! conversions {
    ($public:ident, $private:ident, $method:ident: $($($from:ty),+ => $to:ty, |$x:ident| $body:expr;)*) => {$($(
        impl $public<$to> for $from {}
        impl $private<$to> for $from {
            #[inline(always)]
            fn $method(self) -> $to {
                let $x = self;
                $body
            }
        }
    )+)*};
}

conversions! { Widen, WidenLane, widen_lane:
    i8, u8 => i16, |x| x.into();
    i8, u8, i16, u16 => i32, |x| x.into();
    i32 => i64, |x| x.into();
    i8, u8 => f32, |x| x.into();
    f16 => f32, |x| x.to_f32_const();
    bf16 => f32, |x| f32::from_bits(u32::from(x.to_bits()) << 16);
    i8, u8, i32, f32 => f64, |x| x.into();
    f16, bf16 => f64, |x| WidenLane::<f32>::widen_lane(x).into();
}

conversions! { Narrow, NarrowLane, narrow_lane:
    i16, i32 => i8, |x| x.clamp(-128, 127) as i8;
    i16, i32 => u8, |x| x.clamp(0, 255) as u8;
    i32 => i16, |x| x.clamp(-32768, 32767) as i16;
    f64 => f32, |x| x as f32;
    f64 => i32, |x| {
        // Adding 1.5·2⁵² rounds to an integer and leaves it in the low bits.
        let rounded = (x + 6_755_399_441_055_744.0).to_bits() as i32;
        if x.abs() < 2_147_483_647.5 { rounded } else { i32::MIN }
    };
}

impl<T: Lane, S: Simd> Vector<T, S> {
    /// The same bits as lanes of another type.
    #[inline(always)]
    pub fn cast<U: Lane>(self) -> Vector<U, S> {
        Vector::new(self.simd, self.reg)
    }

    /// Converts the lanes exactly to the wider type `U`, where they fill several vectors, and
    /// returns vector number `part` of those; zeros if there is none.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn widen<U: Lane>(self, part: usize) -> Vector<U, S>
    where
        T: Widen<U>,
    {
        let lanes: &[T] = bytemuck::cast_slice(core::slice::from_ref(&self.reg));
        self.simd.load_as(lanes, part.min(MAX_VECTOR_BYTES) * self.simd.lanes::<U>())
    }

    /// Converts the lanes of `wide`, in order, as [`Narrow`] describes. `N` must be the ratio of
    /// the two lane sizes, or the call does not compile.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn narrow<W: Narrow<T>, const N: usize>(wide: [Vector<W, S>; N]) -> Self {
        const { assert!(N * T::SIZE == W::SIZE, "the wide vectors must fill one narrow vector") };
        let mut regs = [wide[0].reg; 4];
        for i in 1..N {
            regs[i] = wide[i].reg;
        }
        Self::new(wide[0].simd, wide[0].simd.raw_narrow::<W, T>(regs))
    }

    /// Lane `i` is the sum of lanes `2i` and `2i + 1`, each widened to `U` first. `U` must be
    /// twice the size of `T`, or the call does not compile.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn add_pairs<U: Lane>(self) -> Vector<U, S>
    where
        T: Widen<U>,
    {
        const { assert!(2 * T::SIZE == U::SIZE, "the sums must be twice as wide as the lanes") };
        Vector::new(self.simd, self.simd.raw_add_pairs::<T, U>(self.reg))
    }
}

impl<S: Simd> Vector<f32, S> {
    /// As [`store`](Self::store), with each lane rounded to the nearest `F`, ties to even. A value
    /// beyond the greatest `F` rounds to infinity, and NaN stays NaN.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn store_as<F: FloatStorage>(self, out: &mut [F], at: usize) {
        let reg = match F::ID {
            id::F16 => self.simd.raw_round_to_f16(self.reg),
            id::BF16 => self.round_to_bf16().reg,
            _ => self.reg,
        };
        memory::store(self.simd, reg, out, at, self.simd.lanes::<f32>());
    }

    /// Fills each half of the result.
    #[inline(always)]
    fn round_to_bf16(self) -> Vector<i16, S> {
        let (simd, bits) = (self.simd, self.cast::<i32>());
        let rounded = bits + simd.splat(0x7fff) + (bits >> 16 & simd.splat(1));
        let quiet = bits | simd.splat(1 << 22);
        let high = self.unordered(self).cast().select(quiet, rounded) >> 16;
        Vector::narrow([high, high])
    }

    /// Rounds to the nearest integer, ties to even. NaN and results outside `i32` give `i32::MIN`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn round_to_i32(self) -> Vector<i32, S> {
        Vector::new(self.simd, self.simd.raw_round_to_i32(self.reg))
    }

    /// Rounds to the nearest `i32`, ties to even. NaN gives 0. See [`Simd::SATURATES`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn round_to_i32_saturating(self) -> Vector<i32, S> {
        Vector::new(self.simd, self.simd.raw_round_to_i32_saturating(self.reg))
    }
}

impl<S: Simd> Vector<i32, S> {
    /// Rounds to the nearest `f32`, ties to even.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn round_to_f32(self) -> Vector<f32, S> {
        Vector::new(self.simd, self.simd.raw_round_to_f32(self.reg))
    }
}
