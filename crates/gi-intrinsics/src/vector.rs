//! A vector and its lane-wise operations.

use core::{fmt, marker::PhantomData, ops};

use crate::{FloatLane, IntLane, Lane, Mask, Simd, isa::Logic};

/// [`Simd::lanes`] values of type `T`.
///
/// | Operators | Lanes | Meaning |
/// |---|---|---|
/// | `+` `-` `*` | all | IEEE 754 for floats; integers wrap |
/// | `/`, unary `-` | floats | IEEE 754 |
/// | `&` <code>&#124;</code> `^` | all | on the bits |
/// | `<<` `>>` | integers | by a `u32`, or lane by lane by a vector; counts are modulo the lane's width, and `>>` keeps the sign of signed lanes |
///
/// Comparisons are false where either lane is NaN, and −0 equals 0.
#[derive(Clone, Copy)]
pub struct Vector<T: Lane, S: Simd> {
    pub(crate) simd: S,
    pub(crate) reg: S::Reg,
    lane: PhantomData<T>,
}

impl<T: Lane, S: Simd> Vector<T, S> {
    #[inline(always)]
    pub(crate) fn new(simd: S, reg: S::Reg) -> Self {
        Self { simd, reg, lane: PhantomData }
    }

    /// The token of its back end, to make more vectors with.
    #[inline(always)]
    pub fn simd(self) -> S {
        self.simd
    }

    /// Writes the lanes from `out[at]` on, dropping those that lie past the end of `out`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn store(self, out: &mut [T], at: usize) {
        self.simd.raw_store(self.reg, out, at);
    }

    /// The value in lane 0.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn first(self) -> T {
        crate::isa::resize(self.reg)
    }

    /// `if self < other { self } else { other }`: `other` where either is NaN or both are zeros.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn min(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.raw_min::<T>(self.reg, other.reg))
    }

    /// `if self > other { self } else { other }`: `other` where either is NaN or both are zeros.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn max(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.raw_max::<T>(self.reg, other.reg))
    }

    /// Where `self == other`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eq(self, other: Self) -> Mask<T, S> {
        Mask::new(self.simd, self.simd.raw_eq::<T>(self.reg, other.reg))
    }

    /// Where `self < other`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn lt(self, other: Self) -> Mask<T, S> {
        Mask::new(self.simd, self.simd.raw_lt::<T>(self.reg, other.reg))
    }

    /// Where `self <= other`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn le(self, other: Self) -> Mask<T, S> {
        Mask::new(self.simd, self.simd.raw_le::<T>(self.reg, other.reg))
    }

    /// Where `self > other`.
    #[inline(always)]
    pub fn gt(self, other: Self) -> Mask<T, S> {
        other.lt(self)
    }

    /// Where `self >= other`.
    #[inline(always)]
    pub fn ge(self, other: Self) -> Mask<T, S> {
        other.le(self)
    }

    /// Where either is NaN: nowhere, for integers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn unordered(self, other: Self) -> Mask<T, S> {
        Mask::new(self.simd, self.simd.raw_unordered::<T>(self.reg, other.reg))
    }

    /// Combines all lanes with a commutative `combine`, such as a sum or maximum, and returns the
    /// result in every lane. Each step combines a lane with the one half as far away as in the
    /// step before, so the order of a float sum depends on the back end's width.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fold_lanes(self, mut combine: impl FnMut(Self, Self) -> Self) -> Self {
        let mut folded = self;
        macro_rules! steps {
            ($($bytes:literal)*) => {$(
                if const { T::SIZE <= $bytes && $bytes < S::BYTES } {
                    folded = combine(folded, Self::new(self.simd, self.simd.raw_swap::<$bytes>(folded.reg)));
                }
            )*};
        }
        steps!(32 16 8 4 2 1);
        folded
    }
}

impl<T: FloatLane, S: Simd> Vector<T, S> {
    /// `self * factor + addend`, rounded once if [`Simd::FUSED`] and otherwise twice.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::new(self.simd, self.simd.raw_mul_add::<T>(self.reg, factor.reg, addend.reg))
    }

    /// Clears the sign bit.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn abs(self) -> Self {
        self & (self.simd.splat(T::SIGN_BIT) ^ self.simd.splat(u8::MAX).cast())
    }
}

impl<T: IntLane, S: Simd> Vector<T, S> {
    /// The sum, clamped to `T`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn saturating_add(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.raw_saturating_add::<T>(self.reg, other.reg))
    }

    /// The difference, clamped to `T`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.raw_saturating_sub::<T>(self.reg, other.reg))
    }

    /// The high half of the exact product; `*` gives the low half.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mul_high(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.raw_mul_high::<T>(self.reg, other.reg))
    }
}

impl<S: Simd> Vector<u8, S> {
    /// `table[lane % 16]` for lanes below 128, and 0 for the others. The scalar and SSE2 back ends
    /// do this lane by lane.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn lookup(self, table: [u8; 16]) -> Self {
        Self::new(self.simd, self.simd.raw_lookup(self.reg, table))
    }
}

macro_rules! operators {
    ($($lanes:ident: $operator:ident $method:ident $assign:ident $assign_method:ident => $raw:ident<$parameter:tt>;)*) => {$(
        impl<T: $lanes, S: Simd> ops::$operator for Vector<T, S> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, other: Self) -> Self {
                Self::new(self.simd, self.simd.$raw::<$parameter>(self.reg, other.reg))
            }
        }

        impl<T: $lanes, S: Simd> ops::$assign for Vector<T, S> {
            #[inline(always)]
            fn $assign_method(&mut self, other: Self) {
                *self = ops::$operator::$method(*self, other);
            }
        }
    )*};
}

operators! {
    Lane: Add add AddAssign add_assign => raw_add<T>;
    Lane: Sub sub SubAssign sub_assign => raw_sub<T>;
    Lane: Mul mul MulAssign mul_assign => raw_mul<T>;
    FloatLane: Div div DivAssign div_assign => raw_div<T>;
    Lane: BitAnd bitand BitAndAssign bitand_assign => raw_logic<{ Logic::AND }>;
    Lane: BitOr bitor BitOrAssign bitor_assign => raw_logic<{ Logic::OR }>;
    Lane: BitXor bitxor BitXorAssign bitxor_assign => raw_logic<{ Logic::XOR }>;
}

macro_rules! shifts {
    ($($operator:ident $method:ident => $all:ident, $each:ident;)*) => {$(
        impl<T: IntLane, S: Simd> ops::$operator<u32> for Vector<T, S> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, count: u32) -> Self {
                Self::new(self.simd, self.simd.$all::<T>(self.reg, Self::wrap_count(count)))
            }
        }

        impl<T: IntLane, S: Simd> ops::$operator for Vector<T, S> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, counts: Self) -> Self {
                Self::new(self.simd, self.simd.$each::<T>(self.reg, counts.wrap_counts().reg))
            }
        }
    )*};
}

impl<T: IntLane, S: Simd> Vector<T, S> {
    #[inline(always)]
    fn wrap_count(count: u32) -> u32 {
        count % (8 * T::SIZE as u32)
    }

    #[inline(always)]
    fn wrap_counts(self) -> Self {
        self & self.simd.splat(T::from_count(Self::wrap_count(u32::MAX)))
    }
}

shifts! {
    Shl shl => raw_shl, raw_shl_each;
    Shr shr => raw_shr, raw_shr_each;
}

impl<T: FloatLane, S: Simd> ops::Neg for Vector<T, S> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn neg(self) -> Self {
        self ^ self.simd.splat(T::SIGN_BIT)
    }
}

impl<T: Lane, S: Simd> fmt::Debug for Vector<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bytemuck::cast_slice::<_, T>(&[self.reg]).fmt(f)
    }
}
