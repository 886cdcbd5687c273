//! The back ends. Each implements [`Isa`] on one untyped register.

mod lanewise;
mod memory;
mod scalar;

use bytemuck::Pod;

use crate::{FloatLane, IntLane, Lane, Narrow, Widen, lane::Tagged};

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) use x86::{best, run};

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon;
#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
pub(crate) use neon::{best, run};

#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
)))]
pub(crate) use no_vectors::{best, run};
#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
)))]
mod no_vectors;

/// The bitwise operations, as const parameters.
pub(crate) struct Logic;

impl Logic {
    pub(crate) const AND: u8 = 0;
    pub(crate) const OR: u8 = 1;
    pub(crate) const XOR: u8 = 2;
}

/// The instructions behind [`Vector`](crate::Vector) and [`Mask`](crate::Mask), whose methods
/// document them. [`lanewise`] defines each in plain Rust and is the fallback for any lane type
/// that a back end has no instruction for.
///
/// A value of the implementing type exists only if the CPU has the back end.
pub(crate) trait Isa: Copy {
    /// Aligned for every lane type.
    type Reg: Pod;
    /// A mask: lanes of all ones or all zeros, or one bit for each lane.
    type Flags: Pod;
    const BYTES: usize = size_of::<Self::Reg>();

    /// Up to `count` elements from `x[at]` on, then zeros. `count` elements fit the register.
    #[inline(always)]
    fn raw_load<T: Tagged>(self, x: &[T], at: usize, count: usize) -> Self::Reg {
        memory::load(self, x, at, count)
    }
    #[inline(always)]
    fn raw_store<T: Lane>(self, reg: Self::Reg, out: &mut [T], at: usize) {
        memory::store(self, reg, out, at);
    }
    /// `bytes` is shorter than the register.
    #[inline(always)]
    fn raw_load_partial(self, bytes: &[u8]) -> Self::Reg {
        memory::load_128(bytes)
    }
    /// `bytes` is shorter than the register.
    #[inline(always)]
    fn raw_store_partial(self, reg: Self::Reg, bytes: &mut [u8]) {
        memory::store_128(reg, bytes);
    }
    fn raw_prefetch(self, address: *const u8);
    fn raw_splat<T: Lane>(self, value: T) -> Self::Reg;

    fn raw_add<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_sub<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_mul<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_min<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_max<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_div<T: FloatLane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_mul_add<T: FloatLane>(self, a: Self::Reg, b: Self::Reg, c: Self::Reg) -> Self::Reg;
    fn raw_saturating_add<T: IntLane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_saturating_sub<T: IntLane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_mul_high<T: IntLane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_logic<const OP: u8>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    /// Shift counts are below the lane's width.
    fn raw_shl<T: IntLane>(self, a: Self::Reg, count: u32) -> Self::Reg;
    fn raw_shr<T: IntLane>(self, a: Self::Reg, count: u32) -> Self::Reg;
    fn raw_shl_each<T: IntLane>(self, a: Self::Reg, counts: Self::Reg) -> Self::Reg;
    fn raw_shr_each<T: IntLane>(self, a: Self::Reg, counts: Self::Reg) -> Self::Reg;

    fn raw_eq<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Flags;
    fn raw_lt<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Flags;
    fn raw_le<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Flags;
    fn raw_unordered<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Flags;
    /// `count` is at most the number of lanes.
    fn raw_first_lanes<T: Lane>(self, count: usize) -> Self::Flags;
    fn raw_flag_logic<T: Lane, const OP: u8>(self, a: Self::Flags, b: Self::Flags) -> Self::Flags;
    fn raw_select<T: Lane>(self, flags: Self::Flags, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_bits<T: Lane>(self, flags: Self::Flags) -> u64;
    #[inline(always)]
    fn raw_any<T: Lane>(self, flags: Self::Flags) -> bool {
        self.raw_bits::<T>(flags) != 0
    }

    /// Converts the low lanes.
    fn raw_widen<T: Widen<U>, U: Lane>(self, a: Self::Reg) -> Self::Reg;
    /// Converts as many of `wide` as fill a register.
    fn raw_narrow<T: Narrow<U>, U: Lane>(self, wide: [Self::Reg; 4]) -> Self::Reg;
    fn raw_add_pairs<T: Widen<U>, U: Lane>(self, a: Self::Reg) -> Self::Reg;
    fn raw_round_to_i32(self, a: Self::Reg) -> Self::Reg;
    fn raw_round_to_f32(self, a: Self::Reg) -> Self::Reg;

    /// Exchanges neighbouring blocks of `BYTES`, a power of two below the register's size.
    fn raw_swap<const BYTES: usize>(self, a: Self::Reg) -> Self::Reg;
    fn raw_lookup(self, indices: Self::Reg, table: [u8; 16]) -> Self::Reg;
    fn raw_compress<T: Lane>(self, bits: u64, a: Self::Reg) -> Self::Reg;
}

/// The first bytes of `from`, followed by zeros if `B` is larger.
///
/// Unlike a transmute, it compiles for any two types, so one generic body can name the
/// instructions of several widths.
#[inline(always)]
pub(crate) fn resize<A: Pod, B: Pod>(from: A) -> B {
    #[repr(C)]
    union Overlay<A: Copy, B: Copy> {
        from: A,
        to: B,
    }
    if const { size_of::<B>() <= size_of::<A>() } {
        // SAFETY: `from` has no padding and covers `to`, for which any bits are valid.
        unsafe { Overlay { from }.to }
    } else {
        let mut overlay = Overlay { to: B::zeroed() };
        overlay.from = from;
        // SAFETY: every byte of `to` was written, and any bits are valid for it.
        unsafe { overlay.to }
    }
}
