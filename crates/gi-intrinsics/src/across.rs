//! Operations in which a lane's result depends on other lanes, or on a table.

use core::ops::Add;

use crate::{Lane, Simd, Vector};

impl<T: Lane, S: Simd> Vector<T, S> {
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

    /// The sum of the lanes, in the order of [`fold_lanes`](Self::fold_lanes). Integers wrap.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn sum(self) -> T {
        self.fold_lanes(Add::add).first()
    }

    /// The lanes of `self` and `other` by turns, across the whole of two vectors.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn interleave(self, other: Self) -> [Self; 2] {
        let [low, high] = self.simd.raw_interleave::<T>(self.reg, other.reg);
        [Self::new(self.simd, low), Self::new(self.simd, high)]
    }

    /// [`interleave`](Self::interleave) within each block of 16 bytes: the blocks of the first
    /// result come from the low halves of the blocks, and those of the second from the high halves.
    /// On x86 it is half the work.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn interleave_in_blocks(self, other: Self) -> [Self; 2] {
        let [low, high] = self.simd.raw_interleave_in_blocks::<T>(self.reg, other.reg);
        [Self::new(self.simd, low), Self::new(self.simd, high)]
    }

    /// The 16-byte blocks of `self` and `other` by turns: the other half of that work.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn interleave_blocks(self, other: Self) -> [Self; 2] {
        let [low, high] = self.simd.raw_interleave_blocks(self.reg, other.reg);
        [Self::new(self.simd, low), Self::new(self.simd, high)]
    }

    /// The even lanes of `self` and then `other`, and their odd lanes: the inverse of
    /// [`interleave`](Self::interleave). Fast on Arm, and for 16-bit lanes with AVX-512.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn deinterleave(self, other: Self) -> [Self; 2] {
        let [even, odd] = self.simd.raw_deinterleave::<T>(self.reg, other.reg);
        [Self::new(self.simd, even), Self::new(self.simd, odd)]
    }
}

impl<S: Simd> Vector<u8, S> {
    /// `table[lane % 16]` for lanes below 128, and 0 for the others. The scalar and SSE2 back ends
    /// do this lane by lane.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn lookup(self, table: [u8; 16]) -> Self {
        Self::new(self.simd, self.simd.raw_lookup(self.reg, table))
    }

    /// `table[lane]`. The scalar, SSE2, SSE4.2 and SIMD128 back ends do this lane by lane. See
    /// [`Simd::HAS_LOOKUP`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn lookup_256(self, table: &[u8; 256]) -> Self {
        Self::new(self.simd, self.simd.raw_lookup_256(self.reg, table))
    }
}
