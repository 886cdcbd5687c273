//! The operators of a vector.

use core::ops;

use crate::{FloatLane, IntLane, Lane, Simd, Vector, isa::Logic};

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

impl<T: Lane, S: Simd> ops::Neg for Vector<T, S> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn neg(self) -> Self {
        match T::SIGN_BIT {
            Some(sign) => self ^ self.simd.splat(sign),
            None => self.simd.splat(T::default()) - self,
        }
    }
}

impl<T: IntLane, S: Simd> ops::Not for Vector<T, S> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn not(self) -> Self {
        self ^ self.simd.splat(u8::MAX).cast()
    }
}
