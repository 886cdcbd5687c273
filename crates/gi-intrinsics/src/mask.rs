//! The result of comparing vectors.

use core::{fmt, marker::PhantomData, ops};

use crate::{Lane, Simd, Vector, isa::Logic};

/// One truth value for each lane of a `Vector<T, S>`. Combine masks with `&`, `|`, `^` and `!`.
#[derive(Clone, Copy)]
pub struct Mask<T: Lane, S: Simd> {
    simd: S,
    flags: S::Flags,
    lane: PhantomData<T>,
}

impl<T: Lane, S: Simd> Mask<T, S> {
    #[inline(always)]
    pub(crate) fn new(simd: S, flags: S::Flags) -> Self {
        Self { simd, flags, lane: PhantomData }
    }

    /// Each lane from `if_true` where the mask is set, and from `if_false` elsewhere.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn select(self, if_true: Vector<T, S>, if_false: Vector<T, S>) -> Vector<T, S> {
        Vector::new(self.simd, self.simd.raw_select::<T>(self.flags, if_true.reg, if_false.reg))
    }

    /// The lanes of `x` where the mask is set, moved to the front in order; zeros after them.
    /// Fast for 32-bit lanes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn compress(self, x: Vector<T, S>) -> Vector<T, S> {
        Vector::new(self.simd, self.simd.raw_compress::<T>(self.bits(), x.reg))
    }

    /// Whether any lane is set.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn any(self) -> bool {
        self.simd.raw_any::<T>(self.flags)
    }

    /// Whether every lane is set.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn all(self) -> bool {
        !(!self).any()
    }

    /// Lane `i` as bit `i`. The higher bits are zero.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn bits(self) -> u64 {
        self.simd.raw_bits::<T>(self.flags)
    }

    /// The same mask for another lane type. It must have the same size, or the call does not compile.
    #[inline(always)]
    pub fn cast<U: Lane>(self) -> Mask<U, S> {
        const { assert!(T::SIZE == U::SIZE, "a mask keeps its number of lanes") };
        Mask::new(self.simd, self.flags)
    }
}

macro_rules! mask_operators {
    ($($operator:ident $method:ident $logic:ident;)*) => {$(
        impl<T: Lane, S: Simd> ops::$operator for Mask<T, S> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, other: Self) -> Self {
                Self::new(self.simd, self.simd.raw_flag_logic::<T, { Logic::$logic }>(self.flags, other.flags))
            }
        }
    )*};
}

mask_operators! {
    BitAnd bitand AND;
    BitOr bitor OR;
    BitXor bitxor XOR;
}

impl<T: Lane, S: Simd> ops::Not for Mask<T, S> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn not(self) -> Self {
        self ^ self.simd.first_lanes(usize::MAX)
    }
}

impl<T: Lane, S: Simd> fmt::Debug for Mask<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries((0..self.simd.lanes::<T>()).map(|i| self.bits() >> i & 1 == 1))
            .finish()
    }
}
