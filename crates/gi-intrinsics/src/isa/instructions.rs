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
    /// Writes past the caches, where the back end can.
    ///
    /// # Safety
    /// `to` is aligned and valid for a write. Nothing touches it until this thread has called
    /// [`raw_end_streaming`](Self::raw_end_streaming).
    #[inline(always)]
    unsafe fn raw_stream(self, reg: Self::Reg, to: *mut Self::Reg) {
        // SAFETY: the caller promises what a write needs.
        unsafe { to.write(reg) }
    }
    #[inline(always)]
    fn raw_end_streaming(self) {}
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
    fn raw_dot_matrices(self, sums: Self::Reg, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    fn raw_mul_wide(self, a: Self::Reg, b: Self::Reg) -> [Self::Reg; 2];
    fn raw_quad<const LANE: usize>(self, a: Self::Reg) -> Self::Reg;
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

    // A register of more than one block replaces these two.

    #[inline(always)]
    fn raw_interleave_in_blocks<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> [Self::Reg; 2] {
        const { assert!(Self::BYTES == 16) };
        self.raw_interleave::<T>(a, b)
    }

    #[inline(always)]
    fn raw_interleave_blocks(self, a: Self::Reg, b: Self::Reg) -> [Self::Reg; 2] {
        const { assert!(Self::BYTES == 16) };
        [a, b]
    }

    // Arm has instructions for the rest. Other back ends build them from the operations above.

    #[inline(always)]
    fn raw_dot_signed_quads(self, sums: Self::Reg, a: Self::Reg, b: Self::Reg) -> Self::Reg {
        let even_a = self.raw_shr::<i16>(self.raw_shl::<i16>(a, 8), 8);
        let even_b = self.raw_shr::<i16>(self.raw_shl::<i16>(b, 8), 8);
        let sums = self.raw_dot_pairs(sums, even_a, even_b);
        self.raw_dot_pairs(sums, self.raw_shr::<i16>(a, 8), self.raw_shr::<i16>(b, 8))
    }

    #[inline(always)]
    fn raw_dot_lane<const LANE: usize>(
        self,
        sums: Self::Reg,
        a: Self::Reg,
        b: Self::Reg,
    ) -> Self::Reg {
        self.raw_dot_signed_quads(sums, a, self.raw_quad::<LANE>(b))
    }

    #[inline(always)]
    fn raw_mul_wide_less(self, [a, b]: [Self::Reg; 2], [c, d]: [Self::Reg; 2]) -> [Self::Reg; 2] {
        let (kept, taken) = (self.raw_mul_wide(a, b), self.raw_mul_wide(c, d));
        [self.raw_sub::<i16>(kept[0], taken[0]), self.raw_sub::<i16>(kept[1], taken[1])]
    }

    /// The mantissas are not negative, and the shifts are below 32.
    #[inline(always)]
    fn raw_mul_fixed_point(self, a: Self::Reg, mantissa: Self::Reg, shift: Self::Reg) -> Self::Reg {
        let one = self.raw_splat(1i32);
        // a · mantissa / 2³¹ with ties up: twice the high word, and a carry from bits 30 and 31.
        let high = self.raw_mul_high::<i32>(a, mantissa);
        let next_bits = self.raw_shr::<u32>(self.raw_mul::<i32>(a, mantissa), 30);
        let carry = self.raw_shr::<i32>(self.raw_add::<i32>(next_bits, one), 1);
        let product = self.raw_add::<i32>(self.raw_add::<i32>(high, high), carry);

        // Then the shift, with ties away from zero.
        let mask = self.raw_sub::<i32>(self.raw_shl_each::<i32>(one, shift), one);
        let tie =
            self.raw_sub::<i32>(self.raw_shr::<i32>(mask, 1), self.raw_shr::<i32>(product, 31));
        let rounds_up = self.raw_lt::<i32>(tie, self.raw_logic::<{ Logic::AND }>(product, mask));
        let step = self.raw_select::<i32>(rounds_up, one, self.raw_splat(0i32));
        self.raw_add::<i32>(self.raw_shr_each::<i32>(product, shift), step)
    }

    #[inline(always)]
    fn raw_round_to_i32_saturating(self, a: Self::Reg) -> Self::Reg {
        let is_too_large = self.raw_le::<f32>(self.raw_splat(2_147_483_648f32), a);
        let rounded = self.raw_select::<i32>(
            is_too_large,
            self.raw_splat(i32::MAX),
            self.raw_round_to_i32(a),
        );
        self.raw_select::<i32>(self.raw_unordered::<f32>(a, a), self.raw_splat(0i32), rounded)
    }

    #[inline(always)]
    fn raw_deinterleave<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> [Self::Reg; 2] {
        self.deinterleave_by_interleaving::<T>(a, b)
    }

    /// Interleaving rotates the bits of a lane's index by one place, so enough of it undoes itself.
    #[inline(always)]
    fn deinterleave_by_interleaving<T: Lane>(self, a: Self::Reg, b: Self::Reg) -> [Self::Reg; 2] {
        let mut both = [a, b];
        for _ in 0..(Self::BYTES / T::SIZE).ilog2() {
            both = self.raw_interleave::<T>(both[0], both[1]);
        }
        both
    }
}
