//! The element and index types, and how a sum becomes a result.

use gi_intrinsics::{Lane, Widen, bf16, f16};

use super::{
    byte_sum::ByteSum,
    ordered::Ordered,
    reduction::Reduction,
    sums::{FloatSum, WordSum},
};

/// A type that can be reduced: `f32`, [`f16`](struct@f16), [`bf16`], `i8`, `u8` or `i32`. Sealed.
pub trait Element: Widen<Self::Value> + Summand {
    /// The type of a mean, maximum or minimum: `f32` for the floats, and `Self` for the integers.
    type Value: Ordered;
    /// The type of a sum: `f32` for the floats, and `i64` for the integers.
    type Sum: Lane;
}

/// A type that an index can be written as: `u32` or `i64`. Sealed.
pub trait Index: Copy + Send + FromIndex {}

pub(super) trait FromIndex {
    const GREATEST: u64;

    fn from_index(index: usize) -> Self;
}

macro_rules! indices {
    ($($index:ty),*) => {$(
        impl Index for $index {}
        impl FromIndex for $index {
            const GREATEST: u64 = Self::MAX as u64;

            #[inline(always)]
            fn from_index(index: usize) -> Self {
                index as Self
            }
        }
    )*};
}

indices!(u32, i64);

pub(super) type Total<T> = <<T as Summand>::Adder as Reduction>::Total;

pub(super) trait Summand {
    type Adder: Reduction<Element = Self>;

    /// The longest axis whose total cannot overflow.
    const LONGEST: u64;

    fn sum(total: Total<Self>) -> Self::Sum
    where
        Self: Element;

    fn mean(total: Total<Self>, count: Divisor) -> Self::Value
    where
        Self: Element;
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Element for $float {
            type Value = f32;
            type Sum = f32;
        }

        impl Summand for $float {
            type Adder = FloatSum<Self, false>;

            const LONGEST: u64 = u64::MAX;

            #[inline(always)]
            fn sum(total: f64) -> f32 {
                total as f32
            }

            #[inline(always)]
            fn mean(total: f64, count: Divisor) -> f32 {
                (total * count.reciprocal) as f32
            }
        }
    )*};
}

floats!(f32, f16, bf16);

macro_rules! integers {
    ($($integer:ty => $adder:ty, $longest:expr;)*) => {$(
        impl Element for $integer {
            type Value = Self;
            type Sum = i64;
        }

        impl Summand for $integer {
            type Adder = $adder;

            const LONGEST: u64 = $longest;

            #[inline(always)]
            fn sum(total: i64) -> i64 {
                total
            }

            #[inline(always)]
            fn mean(total: i64, count: Divisor) -> Self {
                count.round_away(total) as Self
            }
        }
    )*};
}

integers! {
    i8 => ByteSum<i8>, 1 << 56;
    u8 => ByteSum<u8>, 1 << 55;
    i32 => WordSum, 1 << 32;
}

/// The number of elements in a mean: at least 1.
#[derive(Clone, Copy)]
pub(super) struct Divisor {
    count: u64,
    reciprocal: f64,
}

impl Divisor {
    #[inline]
    pub(super) fn new(count: usize) -> Self {
        Self { count: count as u64, reciprocal: 1.0 / count as f64 }
    }

    /// The quotient, which must fit an `i32`, to the nearest integer with ties away from zero.
    #[inline(always)]
    fn round_away(self, total: i64) -> i32 {
        // Between 2⁵² and 2⁵³ a float's low bits are an integer. Conversions through this offset
        // vectorize on every back end, and the one to an integer rounds to nearest.
        const OFFSET: f64 = (3_u64 << 51) as f64;
        if self.count <= 1 << 16 {
            // The nudge outweighs three roundings, so it carries a tie away from zero. It stays
            // under 2⁻¹⁸, and any other quotient is at least 2⁻¹⁷ from a tie.
            let factor = self.reciprocal * (1.0 + 4.0 * f64::EPSILON);
            let total = f64::from_bits(OFFSET.to_bits().wrapping_add_signed(total)) - OFFSET;
            (total * factor + OFFSET).to_bits() as i32
        } else {
            let magnitude = (total.unsigned_abs() + self.count / 2) / self.count;
            (magnitude as i64 * total.signum()) as i32
        }
    }
}
