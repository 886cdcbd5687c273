//! What a back end implements.

use bytemuck::Pod;

use super::partial;
use crate::{FloatLane, IntLane, Lane, Narrow, Widen};

/// The bitwise operations, as const parameters.
pub(crate) struct Logic;

impl Logic {
    pub(crate) const AND: u8 = 0;
    pub(crate) const OR: u8 = 1;
    pub(crate) const XOR: u8 = 2;
}

/// The ways to round a float to a whole number, as const parameters.
pub(crate) struct Round;

impl Round {
    pub(crate) const EVEN: i32 = 0;
    pub(crate) const DOWN: i32 = 1;
    pub(crate) const UP: i32 = 2;
    pub(crate) const TO_ZERO: i32 = 3;
}

/// The instructions behind [`Vector`](crate::Vector) and [`Mask`](crate::Mask), whose methods
/// document them. `lanewise` defines each in plain Rust and is the fallback for any lane type
/// that a back end has no instruction for.
///
/// A value of the implementing type exists only if the CPU has the back end.
pub(crate) trait Isa: Copy {
    /// Aligned for every lane type.
    type Reg: Pod;
    /// A mask: lanes of all ones or all zeros, or one bit for each lane.
    type Flags: Pod;
    const BYTES: usize = size_of::<Self::Reg>();

    /// `bytes` is shorter than the register.
    #[inline(always)]
    fn raw_load_partial(self, bytes: &[u8]) -> Self::Reg {
        partial::load_128(bytes)
    }
    /// `bytes` is shorter than the register.
    #[inline(always)]
    fn raw_store_partial(self, reg: Self::Reg, bytes: &mut [u8]) {
        partial::store_128(reg, bytes);
    }
    fn raw_prefetch(self, address: *const u8);
    fn raw_splat<T: Lane>(self, value: T) -> Self::Reg;

    fn raw_add<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_sub<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_mul<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_min<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_max<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_div<T: FloatLane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_sqrt<T: FloatLane>(self, a: Self::Reg) -> Self::Reg;
    fn raw_round<T: FloatLane, const MODE: i32>(self, a: Self::Reg) -> Self::Reg;
    fn raw_mul_add<T: FloatLane>(self, a: Self::Reg, b: Self::Reg, c: Self::Reg) -> Self::Reg;
    fn raw_saturating_add<T: IntLane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_saturating_sub<T: IntLane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_mul_high<T: IntLane>(self, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_dot_pairs(self, sums: Self::Reg, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_dot_quads(self, sums: Self::Reg, a: Self::Reg, b: Self::Reg) -> Self::Reg;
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
    /// Fills the low half.
    fn raw_round_to_f16(self, a: Self::Reg) -> Self::Reg;
    fn raw_round_to_i32(self, a: Self::Reg) -> Self::Reg;
    fn raw_round_to_f32(self, a: Self::Reg) -> Self::Reg;

    /// Exchanges neighbouring blocks of `BYTES`, a power of two below the register's size.
    fn raw_swap<const BYTES: usize>(self, a: Self::Reg) -> Self::Reg;
    fn raw_lookup(self, indices: Self::Reg, table: [u8; 16]) -> Self::Reg;
    fn raw_lookup_256(self, indices: Self::Reg, table: &[u8; 256]) -> Self::Reg;
    fn raw_interleave<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> [Self::Reg; 2];
    fn raw_compress<T: Lane>(self, bits: u64, a: Self::Reg) -> Self::Reg;
}
