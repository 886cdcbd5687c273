//! The input types, and the 32-bit lanes in which they are compared.

use gi_intrinsics::{Lane, Simd, Vector, Widen, bf16, f16};

/// A type whose statistics can be taken: `f32`, [`f16`](struct@f16), [`bf16`], `i8`, `u8` or
/// `i32`. Sealed.
pub trait Element: Copy + Send + Sync + Sealed {}

pub(crate) trait Sealed: Default + Widen<f64> + Widen<<Self as Sealed>::Key> {
    /// Holds every value exactly, in half the space of an `f64`.
    type Key: Key;

    fn key(self) -> Self::Key;

    #[inline]
    fn to_f64(self) -> f64 {
        self.key().into()
    }
}

macro_rules! elements {
    ($($($element:ty),+ => $key:ty;)*) => {$($(
        impl Element for $element {}
        impl Sealed for $element {
            type Key = $key;

            #[inline]
            fn key(self) -> $key {
                self.into()
            }
        }
    )+)*};
}

elements! {
    f32, f16, bf16 => f32;
    i8, u8, i32 => i32;
}

/// A lane type for comparing elements.
pub(crate) trait Key: Lane + Element + Sealed<Key = Self> + Into<f64> {
    /// The finite extremes.
    const LEAST: Self;
    const GREATEST: Self;

    /// Bounds that leave out the same keys as `low` and `high` do.
    fn bounds(low: f64, high: f64) -> [Self; 2];

    /// An integer that sorts as the key does, with −0 before +0.
    fn to_ordinal(self) -> i32;
    fn from_ordinal(ordinal: i32) -> Self;

    /// `probe`, which starts at zero, turned to NaN in the lanes where `x` is not finite.
    fn taint<S: Simd>(probe: Vector<Self, S>, x: Vector<Self, S>) -> Vector<Self, S>;
}

impl Key for f32 {
    const LEAST: Self = Self::MIN;
    const GREATEST: Self = Self::MAX;

    #[inline]
    fn bounds(low: f64, high: f64) -> [Self; 2] {
        let (near_low, near_high) = (low as Self, high as Self);
        [
            if f64::from(near_low) < low { near_low.next_up() } else { near_low },
            if f64::from(near_high) > high { near_high.next_down() } else { near_high },
        ]
    }

    #[inline]
    fn to_ordinal(self) -> i32 {
        reverse_negatives(self.to_bits().cast_signed())
    }

    #[inline]
    fn from_ordinal(ordinal: i32) -> Self {
        Self::from_bits(reverse_negatives(ordinal).cast_unsigned())
    }

    #[inline(always)]
    fn taint<S: Simd>(probe: Vector<Self, S>, x: Vector<Self, S>) -> Vector<Self, S> {
        x.mul_add(x.simd().splat(0.0), probe)
    }
}

#[inline]
fn reverse_negatives(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}

impl Key for i32 {
    const LEAST: Self = Self::MIN;
    const GREATEST: Self = Self::MAX;

    #[inline]
    fn bounds(low: f64, high: f64) -> [Self; 2] {
        if low > Self::MAX.into() || high < Self::MIN.into() {
            // Every integer is below 1 or above 0.
            return [1, 0];
        }
        [libm::ceil(low) as Self, libm::floor(high) as Self]
    }

    #[inline]
    fn to_ordinal(self) -> i32 {
        self
    }

    #[inline]
    fn from_ordinal(ordinal: i32) -> Self {
        ordinal
    }

    #[inline(always)]
    fn taint<S: Simd>(probe: Vector<Self, S>, _: Vector<Self, S>) -> Vector<Self, S> {
        probe
    }
}
