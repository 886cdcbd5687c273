//! A vector and its lane-wise operations.

use core::{fmt, marker::PhantomData};

use crate::{
    FloatLane, IntLane, Lane, Mask, Simd,
    isa::{Round, memory},
};

/// [`Simd::lanes`] values of type `T`.
///
/// | Operators | Lanes | Meaning |
/// |---|---|---|
/// | `+` `-` `*` | all | IEEE 754 for floats; integers wrap |
/// | `/` | floats | IEEE 754 |
/// | unary `-` | all | floats flip their sign bit; integers wrap |
/// | `!` | integers | on the bits |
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
        memory::store(self.simd, self.reg, out, at, self.simd.lanes::<T>());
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

    /// The magnitude. Floats clear their sign bit; the least signed integer stays as it is.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn abs(self) -> Self {
        let zero = self.simd.splat(T::default());
        match T::SIGN_BIT {
            Some(sign) => self & (self.simd.splat(sign) ^ self.simd.splat(u8::MAX).cast()),
            None => self.lt(zero).select(zero - self, self),
        }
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
}

impl<T: FloatLane, S: Simd> Vector<T, S> {
    /// `self * factor + addend`, rounded once if [`Simd::FUSED`] and otherwise twice.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::new(self.simd, self.simd.raw_mul_add::<T>(self.reg, factor.reg, addend.reg))
    }

    /// The square root, correctly rounded.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn sqrt(self) -> Self {
        Self::new(self.simd, self.simd.raw_sqrt::<T>(self.reg))
    }

    /// The nearest whole number, ties to even.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn round_ties_even(self) -> Self {
        Self::new(self.simd, self.simd.raw_round::<T, { Round::EVEN }>(self.reg))
    }

    /// The whole number at or below.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn floor(self) -> Self {
        Self::new(self.simd, self.simd.raw_round::<T, { Round::DOWN }>(self.reg))
    }

    /// The whole number at or above.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ceil(self) -> Self {
        Self::new(self.simd, self.simd.raw_round::<T, { Round::UP }>(self.reg))
    }

    /// The whole part.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn trunc(self) -> Self {
        Self::new(self.simd, self.simd.raw_round::<T, { Round::TO_ZERO }>(self.reg))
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

impl<T: Lane, S: Simd> fmt::Debug for Vector<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bytemuck::cast_slice::<_, T>(&[self.reg]).fmt(f)
    }
}
