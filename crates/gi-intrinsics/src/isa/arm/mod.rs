//! The AArch64 back ends: NEON, and two tiers that add instructions for products of bytes. This
//! module is compiled only where NEON is part of the target's baseline.

mod detect;
mod products;
mod tiers;

use core::{
    arch::{aarch64::*, asm},
    mem::transmute,
};

use detect::{DOTPROD, I8MM};
pub(crate) use tiers::Supported;
use tiers::{Neon, backend_of};

use super::{Isa, Logic, Round, lanewise, memory, resize};
use crate::{Backend, FloatLane, IntLane, Lane, Narrow, Product, Simd, Widen, lane::id::*};

/// Calls an intrinsic, on arguments resized to its parameters.
macro_rules! call {
    ($intrinsic:expr; $($arg:expr),*) => {
        // SAFETY: the target has NEON, and these intrinsics touch no memory.
        unsafe { resize($intrinsic($(resize($arg)),*)) }
    };
}

type Reg = uint8x16_t;

impl<const TIER: u8> Simd for Neon<TIER> {
    const BACKEND: Backend = backend_of(TIER);
    const FUSED: bool = true;
    const HAS_DOT: bool = TIER >= I8MM;
    const SATURATES: bool = true;
    const PRODUCT: Product = match TIER {
        I8MM => Product::Matrices,
        DOTPROD => Product::Lanes,
        _ => Product::Wide,
    };
}

impl<const TIER: u8> Neon<TIER> {
    /// Narrows two registers to lanes of half the size.
    #[inline(always)]
    fn pack<U: Lane>(self, a: Reg, b: Reg) -> Reg {
        let (low, high): (uint8x8_t, uint8x8_t) = match U::ID {
            I8 => (call!(vqmovn_s16; a), call!(vqmovn_s16; b)),
            U8 => (call!(vqmovun_s16; a), call!(vqmovun_s16; b)),
            I16 => (call!(vqmovn_s32; a), call!(vqmovn_s32; b)),
            F32 => (call!(vcvt_f32_f64; a), call!(vcvt_f32_f64; b)),
            _ => (self.round_f64_to_i32(a), self.round_f64_to_i32(b)),
        };
        call!(vcombine_u8; low, high)
    }

    #[inline(always)]
    fn round_f64_to_i32(self, a: Reg) -> uint8x8_t {
        let fits = self.raw_lt::<f64>(a, self.raw_splat(2_147_483_647.5f64));
        let wide = self.raw_select::<i64>(fits, call!(vcvtnq_s64_f64; a), self.raw_splat(i64::MIN));
        call!(vqmovn_s64; wide)
    }
}

impl<const TIER: u8> Isa for Neon<TIER> {
    type Reg = Reg;
    type Flags = Reg;

    #[inline(always)]
    fn raw_prefetch(self, address: *const u8) {
        // SAFETY: a prefetch never faults and changes no state.
        unsafe {
            asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly))
        }
    }

    #[inline(always)]
    fn raw_splat<T: Lane>(self, value: T) -> Reg {
        match T::ID {
            I8 | U8 => call!(vdupq_n_u8; value),
            I16 | U16 => call!(vdupq_n_u16; value),
            I32 | U32 => call!(vdupq_n_u32; value),
            I64 | U64 => call!(vdupq_n_u64; value),
            F32 => call!(vdupq_n_f32; value),
            _ => call!(vdupq_n_f64; value),
        }
    }

    #[inline(always)]
    fn raw_add<T: Lane>(self, a: Reg, b: Reg) -> Reg {
        match T::ID {
            I8 | U8 => call!(vaddq_u8; a, b),
            I16 | U16 => call!(vaddq_u16; a, b),
            I32 | U32 => call!(vaddq_u32; a, b),
            I64 | U64 => call!(vaddq_u64; a, b),
            F32 => call!(vaddq_f32; a, b),
            _ => call!(vaddq_f64; a, b),
        }
    }

    #[inline(always)]
    fn raw_sub<T: Lane>(self, a: Reg, b: Reg) -> Reg {
        match T::ID {
            I8 | U8 => call!(vsubq_u8; a, b),
            I16 | U16 => call!(vsubq_u16; a, b),
            I32 | U32 => call!(vsubq_u32; a, b),
            I64 | U64 => call!(vsubq_u64; a, b),
            F32 => call!(vsubq_f32; a, b),
            _ => call!(vsubq_f64; a, b),
        }
    }

    #[inline(always)]
    fn raw_mul<T: Lane>(self, a: Reg, b: Reg) -> Reg {
        match T::ID {
            I8 | U8 => call!(vmulq_u8; a, b),
            I16 | U16 => call!(vmulq_u16; a, b),
            I32 | U32 => call!(vmulq_u32; a, b),
            F32 => call!(vmulq_f32; a, b),
            F64 => call!(vmulq_f64; a, b),
            _ => lanewise::mul::<T, _>(a, b),
        }
    }

    #[inline(always)]
    fn raw_min<T: Lane>(self, a: Reg, b: Reg) -> Reg {
        // NEON's float minimum and maximum treat NaN and zeros in other ways.
        match T::ID {
            I8 => call!(vminq_s8; a, b),
            U8 => call!(vminq_u8; a, b),
            I16 => call!(vminq_s16; a, b),
            U16 => call!(vminq_u16; a, b),
            I32 => call!(vminq_s32; a, b),
            U32 => call!(vminq_u32; a, b),
            _ => self.raw_select::<T>(self.raw_lt::<T>(a, b), a, b),
        }
    }

    #[inline(always)]
    fn raw_max<T: Lane>(self, a: Reg, b: Reg) -> Reg {
        match T::ID {
            I8 => call!(vmaxq_s8; a, b),
            U8 => call!(vmaxq_u8; a, b),
            I16 => call!(vmaxq_s16; a, b),
            U16 => call!(vmaxq_u16; a, b),
            I32 => call!(vmaxq_s32; a, b),
            U32 => call!(vmaxq_u32; a, b),
            _ => self.raw_select::<T>(self.raw_lt::<T>(b, a), a, b),
        }
    }

    #[inline(always)]
    fn raw_div<T: FloatLane>(self, a: Reg, b: Reg) -> Reg {
        match T::ID {
            F32 => call!(vdivq_f32; a, b),
            _ => call!(vdivq_f64; a, b),
        }
    }

    #[inline(always)]
    fn raw_sqrt<T: FloatLane>(self, a: Reg) -> Reg {
        match T::ID {
            F32 => call!(vsqrtq_f32; a),
            _ => call!(vsqrtq_f64; a),
        }
    }

    #[inline(always)]
    fn raw_round<T: FloatLane, const MODE: i32>(self, a: Reg) -> Reg {
        match (T::ID, MODE) {
            (F32, Round::EVEN) => call!(vrndnq_f32; a),
            (F32, Round::DOWN) => call!(vrndmq_f32; a),
            (F32, Round::UP) => call!(vrndpq_f32; a),
            (F32, _) => call!(vrndq_f32; a),
            (_, Round::EVEN) => call!(vrndnq_f64; a),
            (_, Round::DOWN) => call!(vrndmq_f64; a),
            (_, Round::UP) => call!(vrndpq_f64; a),
            _ => call!(vrndq_f64; a),
        }
    }

    #[inline(always)]
    fn raw_dot_pairs(self, sums: Reg, a: Reg, b: Reg) -> Reg {
        let (low, high): (Reg, Reg) = (call!(vmull_s16; a, b), call!(vmull_high_s16; a, b));
        self.raw_add::<i32>(sums, call!(vpaddq_s32; low, high))
    }

    #[inline(always)]
    fn raw_dot_quads(self, sums: Reg, a: Reg, b: Reg) -> Reg {
        if const { TIER >= I8MM } {
            // SAFETY: a token exists only on a CPU that has its tier.
            return unsafe { products::usdot(sums, a, b) };
        }
        if const { TIER >= DOTPROD } {
            // a·b = (a − 128)·b − (−128)·b
            let least = self.raw_splat(i8::MIN);
            let sums =
                self.raw_dot_signed_quads(sums, self.raw_logic::<{ Logic::XOR }>(a, least), b);
            return self.raw_sub::<i32>(sums, self.raw_dot_signed_quads(resize(0u8), least, b));
        }
        // One product fits 16 bits.
        let even_a = self.raw_logic::<{ Logic::AND }>(a, self.raw_splat(0xffu16));
        let even = self.raw_mul::<i16>(even_a, self.raw_shr::<i16>(self.raw_shl::<i16>(b, 8), 8));
        let odd = self.raw_mul::<i16>(self.raw_shr::<u16>(a, 8), self.raw_shr::<i16>(b, 8));
        let sums: Reg = call!(vpadalq_s16; sums, even);
        call!(vpadalq_s16; sums, odd)
    }

    #[inline(always)]
    fn raw_dot_signed_quads(self, sums: Reg, a: Reg, b: Reg) -> Reg {
        if const { TIER >= DOTPROD } {
            // SAFETY: a token exists only on a CPU that has its tier.
            return unsafe { products::sdot(sums, a, b) };
        }
        let [low, high] = self.raw_mul_wide(a, b);
        let (low, high): (Reg, Reg) = (call!(vpaddlq_s16; low), call!(vpaddlq_s16; high));
        self.raw_add::<i32>(sums, call!(vpaddq_s32; low, high))
    }

    #[inline(always)]
    fn raw_dot_lane<const LANE: usize>(self, sums: Reg, a: Reg, b: Reg) -> Reg {
        if const { TIER >= DOTPROD } {
            // SAFETY: a token exists only on a CPU that has its tier.
            return unsafe { products::sdot_lane::<LANE>(sums, a, b) };
        }
        self.raw_dot_signed_quads(sums, a, self.raw_quad::<LANE>(b))
    }

    #[inline(always)]
    fn raw_dot_matrices(self, sums: Reg, a: Reg, b: Reg) -> Reg {
        if const { TIER >= I8MM } {
            // SAFETY: a token exists only on a CPU that has its tier.
            return unsafe { products::smmla(sums, a, b) };
        }
        lanewise::dot_matrices(sums, a, b)
    }

    #[inline(always)]
    fn raw_mul_wide(self, a: Reg, b: Reg) -> [Reg; 2] {
        [call!(vmull_s8; a, b), call!(vmull_high_s8; a, b)]
    }

    #[inline(always)]
    fn raw_mul_wide_less(self, [a, b]: [Reg; 2], [c, d]: [Reg; 2]) -> [Reg; 2] {
        let low = self.raw_sub::<i16>(call!(vmull_s8; a, b), call!(vmull_s8; c, d));
        [low, products::high_difference([a, b], [c, d])]
    }

    #[inline(always)]
    fn raw_mul_fixed_point(self, a: Reg, mantissa: Reg, shift: Reg) -> Reg {
        let product: Reg = call!(vqrdmulhq_s32; a, mantissa);
        // The rounding shift sends ties up, so what is negative and will be shifted loses 1 first.
        // It cannot wrap: with a mantissa below 1, no product is the least integer.
        let count = self.raw_sub::<i32>(resize(0u8), shift);
        let nudged: Reg =
            call!(vsraq_n_s32::<31>; product, self.raw_logic::<{ Logic::AND }>(product, count));
        call!(vrshlq_s32; nudged, count)
    }

    #[inline(always)]
    fn raw_quad<const LANE: usize>(self, a: Reg) -> Reg {
        match LANE {
            0 => call!(vdupq_laneq_u32::<0>; a),
            1 => call!(vdupq_laneq_u32::<1>; a),
            2 => call!(vdupq_laneq_u32::<2>; a),
            _ => call!(vdupq_laneq_u32::<3>; a),
        }
    }

    #[inline(always)]
    fn raw_mul_add<T: FloatLane>(self, a: Reg, b: Reg, c: Reg) -> Reg {
        match T::ID {
            F32 => call!(vfmaq_f32; c, a, b),
            _ => call!(vfmaq_f64; c, a, b),
        }
    }

    #[inline(always)]
    fn raw_saturating_add<T: IntLane>(self, a: Reg, b: Reg) -> Reg {
        match T::ID {
            I8 => call!(vqaddq_s8; a, b),
            U8 => call!(vqaddq_u8; a, b),
            I16 => call!(vqaddq_s16; a, b),
            U16 => call!(vqaddq_u16; a, b),
            I32 => call!(vqaddq_s32; a, b),
            U32 => call!(vqaddq_u32; a, b),
            I64 => call!(vqaddq_s64; a, b),
            _ => call!(vqaddq_u64; a, b),
        }
    }

    #[inline(always)]
    fn raw_saturating_sub<T: IntLane>(self, a: Reg, b: Reg) -> Reg {
        match T::ID {
            I8 => call!(vqsubq_s8; a, b),
            U8 => call!(vqsubq_u8; a, b),
            I16 => call!(vqsubq_s16; a, b),
            U16 => call!(vqsubq_u16; a, b),
            I32 => call!(vqsubq_s32; a, b),
            U32 => call!(vqsubq_u32; a, b),
            I64 => call!(vqsubq_s64; a, b),
            _ => call!(vqsubq_u64; a, b),
        }
    }

    #[inline(always)]
    fn raw_mul_high<T: IntLane>(self, a: Reg, b: Reg) -> Reg {
        let (low, high): (Reg, Reg) = match T::ID {
            I16 => (call!(vmull_s16; a, b), call!(vmull_high_s16; a, b)),
            U16 => (call!(vmull_u16; a, b), call!(vmull_high_u16; a, b)),
            I32 => (call!(vmull_s32; a, b), call!(vmull_high_s32; a, b)),
            _ => return lanewise::mul_high::<T, _>(a, b),
        };
        if const { T::SIZE == 2 } {
            call!(vuzp2q_u16; low, high)
        } else {
            call!(vuzp2q_u32; low, high)
        }
    }

    #[inline(always)]
    fn raw_logic<const OP: u8>(self, a: Reg, b: Reg) -> Reg {
        match OP {
            Logic::AND => call!(vandq_u8; a, b),
            Logic::OR => call!(vorrq_u8; a, b),
            _ => call!(veorq_u8; a, b),
        }
    }

    #[inline(always)]
    fn raw_shl<T: IntLane>(self, a: Reg, count: u32) -> Reg {
        self.raw_shl_each::<T>(a, self.raw_splat(T::from_count(count)))
    }

    #[inline(always)]
    fn raw_shr<T: IntLane>(self, a: Reg, count: u32) -> Reg {
        self.raw_shr_each::<T>(a, self.raw_splat(T::from_count(count)))
    }

    #[inline(always)]
    fn raw_shl_each<T: IntLane>(self, a: Reg, counts: Reg) -> Reg {
        match T::ID {
            I8 => call!(vshlq_s8; a, counts),
            U8 => call!(vshlq_u8; a, counts),
            I16 => call!(vshlq_s16; a, counts),
            U16 => call!(vshlq_u16; a, counts),
            I32 => call!(vshlq_s32; a, counts),
            U32 => call!(vshlq_u32; a, counts),
            I64 => call!(vshlq_s64; a, counts),
            _ => call!(vshlq_u64; a, counts),
        }
    }

    #[inline(always)]
    fn raw_shr_each<T: IntLane>(self, a: Reg, counts: Reg) -> Reg {
        // A negative count shifts right.
        self.raw_shl_each::<T>(a, self.raw_sub::<T>(resize(0u8), counts))
    }

    #[inline(always)]
    fn raw_eq<T: Lane>(self, a: Reg, b: Reg) -> Reg {
        match T::ID {
            I8 | U8 => call!(vceqq_u8; a, b),
            I16 | U16 => call!(vceqq_u16; a, b),
            I32 | U32 => call!(vceqq_u32; a, b),
            I64 | U64 => call!(vceqq_u64; a, b),
            F32 => call!(vceqq_f32; a, b),
            _ => call!(vceqq_f64; a, b),
        }
    }

    #[inline(always)]
    fn raw_lt<T: Lane>(self, a: Reg, b: Reg) -> Reg {
        match T::ID {
            I8 => call!(vcltq_s8; a, b),
            U8 => call!(vcltq_u8; a, b),
            I16 => call!(vcltq_s16; a, b),
            U16 => call!(vcltq_u16; a, b),
            I32 => call!(vcltq_s32; a, b),
            U32 => call!(vcltq_u32; a, b),
            I64 => call!(vcltq_s64; a, b),
            U64 => call!(vcltq_u64; a, b),
            F32 => call!(vcltq_f32; a, b),
            _ => call!(vcltq_f64; a, b),
        }
    }

    #[inline(always)]
    fn raw_le<T: Lane>(self, a: Reg, b: Reg) -> Reg {
        match T::ID {
            I8 => call!(vcleq_s8; a, b),
            U8 => call!(vcleq_u8; a, b),
            I16 => call!(vcleq_s16; a, b),
            U16 => call!(vcleq_u16; a, b),
            I32 => call!(vcleq_s32; a, b),
            U32 => call!(vcleq_u32; a, b),
            I64 => call!(vcleq_s64; a, b),
            U64 => call!(vcleq_u64; a, b),
            F32 => call!(vcleq_f32; a, b),
            _ => call!(vcleq_f64; a, b),
        }
    }

    #[inline(always)]
    fn raw_unordered<T: Lane>(self, a: Reg, b: Reg) -> Reg {
        // This maximum propagates NaN.
        let greater = match T::ID {
            F32 => call!(vmaxq_f32; a, b),
            F64 => call!(vmaxq_f64; a, b),
            _ => return resize(0u8),
        };
        call!(vmvnq_u8; self.raw_eq::<T>(greater, greater))
    }

    #[inline(always)]
    fn raw_first_lanes<T: Lane>(self, count: usize) -> Reg {
        memory::leading_ones(self, count * T::SIZE)
    }

    #[inline(always)]
    fn raw_flag_logic<T: Lane, const OP: u8>(self, a: Reg, b: Reg) -> Reg {
        self.raw_logic::<OP>(a, b)
    }

    #[inline(always)]
    fn raw_select<T: Lane>(self, flags: Reg, a: Reg, b: Reg) -> Reg {
        call!(vbslq_u8; flags, a, b)
    }

    #[inline(always)]
    fn raw_bits<T: Lane>(self, flags: Reg) -> u64 {
        const BYTE_WEIGHTS: [u8; 8] = [1, 2, 4, 8, 16, 32, 64, 128];
        let weights = match T::SIZE {
            1 => resize([BYTE_WEIGHTS; 2]),
            2 => call!(vmovl_u8; BYTE_WEIGHTS),
            4 => resize([1u32, 2, 4, 8]),
            _ => resize([1u64, 2]),
        };
        let weighted = self.raw_logic::<{ Logic::AND }>(flags, weights);
        if const { T::SIZE > 1 } {
            return call!(vaddvq_u16; weighted);
        }
        let [low, high]: [uint8x8_t; 2] = resize(weighted);
        let halves: [u8; 2] = [call!(vaddv_u8; low), call!(vaddv_u8; high)];
        resize(halves)
    }

    #[inline(always)]
    fn raw_any<T: Lane>(self, flags: Reg) -> bool {
        let either_half: u64 = call!(vpmaxq_u32; flags, flags);
        either_half != 0
    }

    #[inline(always)]
    fn raw_widen<T: Widen<U>, U: Lane>(self, a: Reg) -> Reg {
        if const { !has_widening(T::ID, U::ID) } {
            return lanewise::widen::<T, U, _>(a);
        }
        let a = match T::ID {
            I8 => call!(vmovl_s8; a),
            U8 => call!(vmovl_u8; a),
            _ => a,
        };
        let a = match T::ID {
            _ if const { U::ID == I16 } => return a,
            I8 | I16 => call!(vmovl_s16; a),
            U8 | U16 => call!(vmovl_u16; a),
            // SAFETY: as for `call!`; any 64 bits are four `f16` lanes.
            F16 => resize(unsafe { vcvt_f32_f16(transmute::<uint16x4_t, float16x4_t>(resize(a))) }),
            BF16 => call!(vshll_n_u16::<16>; a),
            _ => a,
        };
        // The lanes now have 32 bits.
        match U::ID {
            I64 => call!(vmovl_s32; a),
            F32 if const { T::ID < F32 } => self.raw_round_to_f32(a),
            F64 if const { T::ID < F32 } => {
                let wide: Reg = call!(vmovl_s32; a);
                call!(vcvtq_f64_s64; wide)
            }
            F64 => call!(vcvt_f64_f32; a),
            _ => a,
        }
    }

    #[inline(always)]
    fn raw_narrow<T: Narrow<U>, U: Lane>(self, [a, b, c, d]: [Reg; 4]) -> Reg {
        match (T::ID, U::ID) {
            (I32, I8 | U8) => self.pack::<U>(self.pack::<i16>(a, b), self.pack::<i16>(c, d)),
            (I16, I8 | U8) | (I32, I16) | (F64, F32 | I32) => self.pack::<U>(a, b),
            _ => lanewise::narrow::<T, U, _>([a, b, c, d]),
        }
    }

    #[inline(always)]
    fn raw_add_pairs<T: Widen<U>, U: Lane>(self, a: Reg) -> Reg {
        match T::ID {
            _ if const { U::ID >= F32 } => lanewise::add_pairs::<T, U, _>(a),
            I8 => call!(vpaddlq_s8; a),
            U8 => call!(vpaddlq_u8; a),
            I16 => call!(vpaddlq_s16; a),
            U16 => call!(vpaddlq_u16; a),
            _ => call!(vpaddlq_s32; a),
        }
    }

    #[inline(always)]
    fn raw_round_to_f16(self, a: Reg) -> Reg {
        // SAFETY: as for `call!`; four `f16` lanes are 64 bits.
        resize(unsafe { transmute::<float16x4_t, uint16x4_t>(vcvt_f16_f32(resize(a))) })
    }

    #[inline(always)]
    fn raw_round_to_i32(self, a: Reg) -> Reg {
        // NEON saturates, and turns NaN into 0.
        let fits = self.raw_lt::<f32>(a, self.raw_splat(2_147_483_648f32));
        self.raw_select::<i32>(fits, call!(vcvtnq_s32_f32; a), self.raw_splat(i32::MIN))
    }

    #[inline(always)]
    fn raw_round_to_i32_saturating(self, a: Reg) -> Reg {
        call!(vcvtnq_s32_f32; a)
    }

    #[inline(always)]
    fn raw_round_to_f32(self, a: Reg) -> Reg {
        call!(vcvtq_f32_s32; a)
    }

    #[inline(always)]
    fn raw_swap<const BYTES: usize>(self, a: Reg) -> Reg {
        match BYTES {
            1 => call!(vrev16q_u8; a),
            2 => call!(vrev32q_u16; a),
            4 => call!(vrev64q_u32; a),
            _ => call!(vextq_u8::<8>; a, a),
        }
    }

    #[inline(always)]
    fn raw_lookup(self, indices: Reg, table: [u8; 16]) -> Reg {
        call!(vqtbl1q_u8; table, self.raw_logic::<{ Logic::AND }>(indices, self.raw_splat(0x8fu8)))
    }

    #[inline(always)]
    fn raw_lookup_256(self, indices: Reg, table: &[u8; 256]) -> Reg {
        let mut found = self.raw_splat(0u8);
        for quarter in 0..4 {
            let within = self.raw_sub::<u8>(indices, self.raw_splat(64 * quarter as u8));
            // The form that merges by itself is slower than a lookup and an OR.
            let entries = call!(vqtbl4q_u8; table.as_chunks::<64>().0[quarter], within);
            found = self.raw_logic::<{ Logic::OR }>(found, entries);
        }
        found
    }

    #[inline(always)]
    fn raw_interleave<T: Lane>(self, a: Reg, b: Reg) -> [Reg; 2] {
        match T::SIZE {
            1 => [call!(vzip1q_u8; a, b), call!(vzip2q_u8; a, b)],
            2 => [call!(vzip1q_u16; a, b), call!(vzip2q_u16; a, b)],
            4 => [call!(vzip1q_u32; a, b), call!(vzip2q_u32; a, b)],
            _ => [call!(vzip1q_u64; a, b), call!(vzip2q_u64; a, b)],
        }
    }

    #[inline(always)]
    fn raw_deinterleave<T: Lane>(self, a: Reg, b: Reg) -> [Reg; 2] {
        match T::SIZE {
            1 => [call!(vuzp1q_u8; a, b), call!(vuzp2q_u8; a, b)],
            2 => [call!(vuzp1q_u16; a, b), call!(vuzp2q_u16; a, b)],
            4 => [call!(vuzp1q_u32; a, b), call!(vuzp2q_u32; a, b)],
            _ => [call!(vuzp1q_u64; a, b), call!(vuzp2q_u64; a, b)],
        }
    }

    #[inline(always)]
    fn raw_compress<T: Lane>(self, bits: u64, a: Reg) -> Reg {
        static SHUFFLES: [[u8; 16]; 16] = lanewise::compress_shuffles();
        match T::SIZE {
            4 => call!(vqtbl1q_u8; a, SHUFFLES[bits as usize % 16]),
            _ => lanewise::compress::<T, _>(bits, a),
        }
    }
}
