//! Products in assembly. The intrinsics of the dot product and matrix instructions are not stable
//! in Rust 1.94.

use core::arch::{aarch64::uint8x16_t as Reg, asm};

macro_rules! instructions {
    ($($feature:literal: $name:ident $(<$lane:ident>)? = $text:literal;)*) => {$(
        #[inline]
        #[target_feature(enable = $feature)]
        pub(super) fn $name$(<const $lane: usize>)?(mut sums: Reg, a: Reg, b: Reg) -> Reg {
            // SAFETY: this function has the instruction's feature, and it changes only `sums`.
            unsafe {
                asm!(
                    $text, inout(vreg) sums, in(vreg) a, in(vreg) b, $(const $lane,)?
                    options(pure, nomem, nostack, preserves_flags)
                );
            }
            sums
        }
    )*};
}

instructions! {
    "dotprod": sdot = "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b";
    "dotprod": sdot_lane<LANE> = "sdot {0:v}.4s, {1:v}.16b, {2:v}.4b[{3}]";
    "i8mm": usdot = "usdot {0:v}.4s, {1:v}.16b, {2:v}.16b";
    "i8mm": smmla = "smmla {0:v}.4s, {1:v}.16b, {2:v}.16b";
}

/// `a·b − c·d` of the high eight bytes. Given intrinsics, Rust 1.95 takes the high half of a
/// constant operand before the loop, and then needs an instruction to take that of the other.
#[inline(always)]
pub(super) fn high_difference([a, b]: [Reg; 2], [c, d]: [Reg; 2]) -> Reg {
    let difference;
    // SAFETY: the target has NEON, and these change only `difference`.
    unsafe {
        asm!(
            "smull2 {0:v}.8h, {1:v}.16b, {2:v}.16b",
            "smlsl2 {0:v}.8h, {3:v}.16b, {4:v}.16b",
            out(vreg) difference, in(vreg) a, in(vreg) b, in(vreg) c, in(vreg) d,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    difference
}
