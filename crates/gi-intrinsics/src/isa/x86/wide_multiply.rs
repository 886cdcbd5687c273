//! Multiplications that the compiler must not see into.
//!
//! Their intrinsics widen both operands, multiply, and narrow again. Where one operand is constant
//! in a loop, the compiler moves its widening out, and then no longer finds the one instruction.

macro_rules! instructions {
    ($($name:ident needs $feature:literal;)*) => {$(
        pub(super) mod $name {
            use core::arch::{asm, x86_64::*};

            #[inline]
            #[target_feature(enable = $feature)]
            pub(in super::super) fn xmm(mut a: __m128i, b: __m128i) -> __m128i {
                // SAFETY: this function has the instruction's feature, and it changes only `a`.
                unsafe {
                    asm!(
                        concat!(stringify!($name), " {}, {}"), inout(xmm_reg) a, in(xmm_reg) b,
                        options(pure, nomem, nostack, preserves_flags)
                    );
                }
                a
            }

            instructions!(@wide $name, ymm, __m256i, ymm_reg, "avx2");
            instructions!(@wide $name, zmm, __m512i, zmm_reg, "avx512bw");
        }
    )*};
    (@wide $name:ident, $width:ident, $reg:ty, $class:ident, $feature:literal) => {
        #[inline]
        #[target_feature(enable = $feature)]
        pub(in super::super) fn $width(a: $reg, b: $reg) -> $reg {
            let product;
            // SAFETY: this function has the instruction's feature, and it changes only `product`.
            unsafe {
                asm!(
                    concat!("v", stringify!($name), " {}, {}, {}"),
                    lateout($class) product, in($class) a, in($class) b,
                    options(pure, nomem, nostack, preserves_flags)
                );
            }
            product
        }
    };
}

instructions! {
    pmulhuw needs "sse2";
    pmuldq needs "sse4.1";
}
