//! Sums of products of 8- and 16-bit lanes.

use crate::{Simd, Vector};

/// The operation with which a back end multiplies bytes fastest: see [`Simd::PRODUCT`].
///
/// Every operation works on every back end, but may take many instructions where it is not named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Product {
    /// [`dot_word`](crate::dot_word): the back end has no vector registers.
    Plain,
    /// [`Vector::dot_pairs`], on operands that were widened beforehand: x86 and WebAssembly.
    Pairs,
    /// [`Vector::dot_quads`]: x86 with VNNI.
    Quads,
    /// [`Vector::mul_wide`]: NEON.
    Wide,
    /// [`Vector::dot_signed_quads`] and [`Vector::dot_lane`]: Arm's dot product.
    Lanes,
    /// [`Vector::dot_matrices`], and those of `Lanes` and `Quads` too: Arm's i8mm.
    Matrices,
}

impl<S: Simd> Vector<i32, S> {
    /// Adds `a[2i]·b[2i] + a[2i + 1]·b[2i + 1]` to lane `i`. The products are exact; sums wrap.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn dot_pairs(self, a: Vector<i16, S>, b: Vector<i16, S>) -> Self {
        Self::new(self.simd, self.simd.raw_dot_pairs(self.reg, a.reg, b.reg))
    }

    /// Adds the products of lanes `4i` to `4i + 3` of `a` and `b` to lane `i`. Nothing saturates,
    /// on any back end; sums wrap. See [`Simd::HAS_DOT`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn dot_quads(self, a: Vector<u8, S>, b: Vector<i8, S>) -> Self {
        Self::new(self.simd, self.simd.raw_dot_quads(self.reg, a.reg, b.reg))
    }

    /// As [`dot_quads`](Self::dot_quads), with both sides signed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn dot_signed_quads(self, a: Vector<i8, S>, b: Vector<i8, S>) -> Self {
        Self::new(self.simd, self.simd.raw_dot_signed_quads(self.reg, a.reg, b.reg))
    }

    /// [`dot_signed_quads`](Self::dot_signed_quads) of `a` and [`b.quad::<LANE>()`](Vector::quad).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn dot_lane<const LANE: usize>(self, a: Vector<i8, S>, b: Vector<i8, S>) -> Self {
        const { assert!(LANE < 4, "16 bytes have four quads") };
        Self::new(self.simd, self.simd.raw_dot_lane::<LANE>(self.reg, a.reg, b.reg))
    }

    /// Takes each 16 bytes of `a` and `b` as two rows of eight. Adds the dot product of row `i` of
    /// `a` and row `j` of `b` to lane `2i + j` of the same 16 bytes. Sums wrap.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn dot_matrices(self, a: Vector<i8, S>, b: Vector<i8, S>) -> Self {
        Self::new(self.simd, self.simd.raw_dot_matrices(self.reg, a.reg, b.reg))
    }

    /// LiteRT's fixed-point product: `self · mantissa / 2³¹` with ties towards +∞, and that divided
    /// by `2^shift` with ties away from zero. The mantissa's sign bit is ignored, and shifts are
    /// modulo 32.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mul_fixed_point(self, mantissa: Self, shift: Self) -> Self {
        let simd = self.simd;
        let (mantissa, shift) = (mantissa & simd.splat(i32::MAX), shift & simd.splat(31));
        Self::new(simd, simd.raw_mul_fixed_point(self.reg, mantissa.reg, shift.reg))
    }
}

impl<S: Simd> Vector<i8, S> {
    /// The exact products of the lanes, in order, across two vectors.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mul_wide(self, other: Self) -> [Vector<i16, S>; 2] {
        let [low, high] = self.simd.raw_mul_wide(self.reg, other.reg);
        [Vector::new(self.simd, low), Vector::new(self.simd, high)]
    }

    /// `self·other − a·b`, as [`mul_wide`](Self::mul_wide). Unlike a sum, it always fits 16 bits.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mul_wide_less(self, other: Self, a: Self, b: Self) -> [Vector<i16, S>; 2] {
        let [low, high] = self.simd.raw_mul_wide_less([self.reg, other.reg], [a.reg, b.reg]);
        [Vector::new(self.simd, low), Vector::new(self.simd, high)]
    }

    /// Bytes `4·LANE` to `4·LANE + 3` of each 16, repeated throughout those 16. `LANE` must be
    /// below 4, or the call does not compile.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn quad<const LANE: usize>(self) -> Self {
        const { assert!(LANE < 4, "16 bytes have four quads") };
        Self::new(self.simd, self.simd.raw_quad::<LANE>(self.reg))
    }
}
