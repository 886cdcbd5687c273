//! The WebAssembly back end. A module cannot ask what its engine supports, so this file is compiled
//! only with the target feature `simd128`.

use core::arch::wasm32::*;

use super::{Isa, Logic, Round, lanewise, memory, resize, scalar};
use crate::{Backend, FloatLane, IntLane, Kernel, Lane, Narrow, Product, Simd, Widen, lane::id::*};

#[derive(Clone, Copy, Debug)]
struct Simd128;

/// A back end that this engine has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Supported(Backend);

impl Supported {
    #[inline]
    pub(crate) fn best() -> Self {
        Self(Backend::Simd128)
    }

    pub(crate) fn new(backend: Backend) -> Option<Self> {
        matches!(backend, Backend::Scalar | Backend::Simd128).then_some(Self(backend))
    }

    #[inline]
    pub(crate) fn name(self) -> Backend {
        self.0
    }

    #[inline]
    pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        if self.0 == Backend::Simd128 { Simd128::enter(kernel) } else { scalar::run(kernel) }
    }
}

impl Simd for Simd128 {
    const BACKEND: Backend = Backend::Simd128;
    const FUSED: bool = false;
    const SATURATES: bool = true;
    const PRODUCT: Product = Product::Pairs;
}

impl Simd128 {
    #[inline(never)]
    fn enter<K: Kernel>(kernel: K) -> K::Output {
        kernel.run(Self)
    }
}

/// Methods of two registers: an instruction for each lane type that has one, or else `lanewise`.
macro_rules! binary {
    ($($raw:ident<$lanes:ident> or $plain:ident { $($id:pat => $instruction:expr),* })*) => {$(
        #[inline(always)]
        fn $raw<T: $lanes>(self, a: v128, b: v128) -> v128 {
            match T::ID {
                $($id => $instruction(a, b),)*
                _ => lanewise::$plain::<T, _>(a, b),
            }
        }
    )*};
}

impl Isa for Simd128 {
    type Reg = v128;
    type Flags = v128;

    binary! {
        raw_add<Lane> or add {
            I8 | U8 => i8x16_add, I16 | U16 => i16x8_add, I32 | U32 => i32x4_add,
            I64 | U64 => i64x2_add, F32 => f32x4_add, F64 => f64x2_add
        }
        raw_sub<Lane> or sub {
            I8 | U8 => i8x16_sub, I16 | U16 => i16x8_sub, I32 | U32 => i32x4_sub,
            I64 | U64 => i64x2_sub, F32 => f32x4_sub, F64 => f64x2_sub
        }
        raw_mul<Lane> or mul {
            I16 | U16 => i16x8_mul, I32 | U32 => i32x4_mul, I64 | U64 => i64x2_mul,
            F32 => f32x4_mul, F64 => f64x2_mul
        }
        // The pseudo-minimum and -maximum give their first operand for NaN and zeros.
        raw_min<Lane> or min {
            I8 => i8x16_min, U8 => u8x16_min, I16 => i16x8_min, U16 => u16x8_min,
            I32 => i32x4_min, U32 => u32x4_min,
            F32 => |a, b| f32x4_pmin(b, a), F64 => |a, b| f64x2_pmin(b, a)
        }
        raw_max<Lane> or max {
            I8 => i8x16_max, U8 => u8x16_max, I16 => i16x8_max, U16 => u16x8_max,
            I32 => i32x4_max, U32 => u32x4_max,
            F32 => |a, b| f32x4_pmax(b, a), F64 => |a, b| f64x2_pmax(b, a)
        }
        raw_div<FloatLane> or div { F32 => f32x4_div, F64 => f64x2_div }
        raw_saturating_add<IntLane> or saturating_add {
            I8 => i8x16_add_sat, U8 => u8x16_add_sat, I16 => i16x8_add_sat, U16 => u16x8_add_sat
        }
        raw_saturating_sub<IntLane> or saturating_sub {
            I8 => i8x16_sub_sat, U8 => u8x16_sub_sat, I16 => i16x8_sub_sat, U16 => u16x8_sub_sat
        }
        raw_shl_each<IntLane> or shl_each {}
        raw_shr_each<IntLane> or shr_each {}
        raw_eq<Lane> or eq {
            I8 | U8 => i8x16_eq, I16 | U16 => i16x8_eq, I32 | U32 => i32x4_eq,
            I64 | U64 => i64x2_eq, F32 => f32x4_eq, F64 => f64x2_eq
        }
        raw_lt<Lane> or lt {
            I8 => i8x16_lt, U8 => u8x16_lt, I16 => i16x8_lt, U16 => u16x8_lt, I32 => i32x4_lt,
            U32 => u32x4_lt, I64 => i64x2_lt, F32 => f32x4_lt, F64 => f64x2_lt
        }
        raw_le<Lane> or le {
            I8 => i8x16_le, U8 => u8x16_le, I16 => i16x8_le, U16 => u16x8_le, I32 => i32x4_le,
            U32 => u32x4_le, I64 => i64x2_le, F32 => f32x4_le, F64 => f64x2_le
        }
    }

    #[inline(always)]
    fn raw_prefetch(self, _: *const u8) {}

    #[inline(always)]
    fn raw_splat<T: Lane>(self, value: T) -> v128 {
        match T::ID {
            I8 | U8 => u8x16_splat(resize(value)),
            I16 | U16 => u16x8_splat(resize(value)),
            I32 | U32 => u32x4_splat(resize(value)),
            I64 | U64 => u64x2_splat(resize(value)),
            F32 => f32x4_splat(resize(value)),
            _ => f64x2_splat(resize(value)),
        }
    }

    #[inline(always)]
    fn raw_sqrt<T: FloatLane>(self, a: v128) -> v128 {
        if const { T::ID == F32 } { f32x4_sqrt(a) } else { f64x2_sqrt(a) }
    }

    #[inline(always)]
    fn raw_round<T: FloatLane, const MODE: i32>(self, a: v128) -> v128 {
        match (T::ID, MODE) {
            (F32, Round::EVEN) => f32x4_nearest(a),
            (F32, Round::DOWN) => f32x4_floor(a),
            (F32, Round::UP) => f32x4_ceil(a),
            (F32, _) => f32x4_trunc(a),
            (_, Round::EVEN) => f64x2_nearest(a),
            (_, Round::DOWN) => f64x2_floor(a),
            (_, Round::UP) => f64x2_ceil(a),
            _ => f64x2_trunc(a),
        }
    }

    #[inline(always)]
    fn raw_mul_add<T: FloatLane>(self, a: v128, b: v128, c: v128) -> v128 {
        self.raw_add::<T>(self.raw_mul::<T>(a, b), c)
    }

    #[inline(always)]
    fn raw_mul_high<T: IntLane>(self, a: v128, b: v128) -> v128 {
        let [low, high] = match T::ID {
            I16 => [i32x4_extmul_low_i16x8(a, b), i32x4_extmul_high_i16x8(a, b)],
            U16 => [i32x4_extmul_low_u16x8(a, b), i32x4_extmul_high_u16x8(a, b)],
            I32 => [i64x2_extmul_low_i32x4(a, b), i64x2_extmul_high_i32x4(a, b)],
            _ => return lanewise::mul_high::<T, _>(a, b),
        };
        if const { T::SIZE == 2 } {
            i16x8_shuffle::<1, 3, 5, 7, 9, 11, 13, 15>(low, high)
        } else {
            i32x4_shuffle::<1, 3, 5, 7>(low, high)
        }
    }

    #[inline(always)]
    fn raw_mul_wide(self, a: v128, b: v128) -> [v128; 2] {
        [i16x8_extmul_low_i8x16(a, b), i16x8_extmul_high_i8x16(a, b)]
    }

    #[inline(always)]
    fn raw_dot_pairs(self, sums: v128, a: v128, b: v128) -> v128 {
        i32x4_add(sums, i32x4_dot_i16x8(a, b))
    }

    #[inline(always)]
    fn raw_dot_quads(self, sums: v128, a: v128, b: v128) -> v128 {
        let even_b = i16x8_shr(i16x8_shl(b, 8), 8);
        let sums = self.raw_dot_pairs(sums, v128_and(a, u16x8_splat(0xff)), even_b);
        self.raw_dot_pairs(sums, u16x8_shr(a, 8), i16x8_shr(b, 8))
    }

    #[inline(always)]
    fn raw_dot_matrices(self, sums: v128, a: v128, b: v128) -> v128 {
        lanewise::dot_matrices(sums, a, b)
    }

    #[inline(always)]
    fn raw_quad<const LANE: usize>(self, a: v128) -> v128 {
        i32x4_shuffle::<LANE, LANE, LANE, LANE>(a, a)
    }

    #[inline(always)]
    fn raw_logic<const OP: u8>(self, a: v128, b: v128) -> v128 {
        match OP {
            Logic::AND => v128_and(a, b),
            Logic::OR => v128_or(a, b),
            _ => v128_xor(a, b),
        }
    }

    #[inline(always)]
    fn raw_shl<T: IntLane>(self, a: v128, count: u32) -> v128 {
        match T::SIZE {
            1 => i8x16_shl(a, count),
            2 => i16x8_shl(a, count),
            4 => i32x4_shl(a, count),
            _ => i64x2_shl(a, count),
        }
    }

    #[inline(always)]
    fn raw_shr<T: IntLane>(self, a: v128, count: u32) -> v128 {
        match T::ID {
            I8 => i8x16_shr(a, count),
            U8 => u8x16_shr(a, count),
            I16 => i16x8_shr(a, count),
            U16 => u16x8_shr(a, count),
            I32 => i32x4_shr(a, count),
            U32 => u32x4_shr(a, count),
            I64 => i64x2_shr(a, count),
            _ => u64x2_shr(a, count),
        }
    }

    #[inline(always)]
    fn raw_unordered<T: Lane>(self, a: v128, b: v128) -> v128 {
        v128_not(v128_and(self.raw_eq::<T>(a, a), self.raw_eq::<T>(b, b)))
    }

    #[inline(always)]
    fn raw_first_lanes<T: Lane>(self, count: usize) -> v128 {
        memory::leading_ones(self, count * T::SIZE)
    }

    #[inline(always)]
    fn raw_flag_logic<T: Lane, const OP: u8>(self, a: v128, b: v128) -> v128 {
        self.raw_logic::<OP>(a, b)
    }

    #[inline(always)]
    fn raw_select<T: Lane>(self, flags: v128, a: v128, b: v128) -> v128 {
        v128_bitselect(a, b, flags)
    }

    #[inline(always)]
    fn raw_bits<T: Lane>(self, flags: v128) -> u64 {
        match T::SIZE {
            1 => i8x16_bitmask(flags).into(),
            2 => i16x8_bitmask(flags).into(),
            4 => i32x4_bitmask(flags).into(),
            _ => i64x2_bitmask(flags).into(),
        }
    }

    #[inline(always)]
    fn raw_any<T: Lane>(self, flags: v128) -> bool {
        v128_any_true(flags)
    }

    #[inline(always)]
    fn raw_widen<T: Widen<U>, U: Lane>(self, a: v128) -> v128 {
        if const { !has_widening(T::ID, U::ID) || T::ID == F16 } {
            return lanewise::widen::<T, U, _>(a);
        }
        let a = match T::ID {
            I8 => i16x8_extend_low_i8x16(a),
            U8 => i16x8_extend_low_u8x16(a),
            _ => a,
        };
        let a = match T::ID {
            _ if const { U::ID == I16 } => return a,
            I8 | I16 => i32x4_extend_low_i16x8(a),
            U8 | U16 => i32x4_extend_low_u16x8(a),
            BF16 => i32x4_shl(i32x4_extend_low_u16x8(a), 16),
            _ => a,
        };
        // The lanes now have 32 bits.
        match U::ID {
            I64 => i64x2_extend_low_i32x4(a),
            F32 if const { T::ID < F32 } => f32x4_convert_i32x4(a),
            F64 if const { T::ID < F32 } => f64x2_convert_low_i32x4(a),
            F64 => f64x2_promote_low_f32x4(a),
            _ => a,
        }
    }

    #[inline(always)]
    fn raw_narrow<T: Narrow<U>, U: Lane>(self, [a, b, c, d]: [v128; 4]) -> v128 {
        let halve = i16x8_narrow_i32x4;
        match (T::ID, U::ID) {
            (I32, I8) => i8x16_narrow_i16x8(halve(a, b), halve(c, d)),
            (I32, U8) => u8x16_narrow_i16x8(halve(a, b), halve(c, d)),
            (I32, I16) => halve(a, b),
            (I16, I8) => i8x16_narrow_i16x8(a, b),
            (I16, U8) => u8x16_narrow_i16x8(a, b),
            (F64, F32) => {
                i64x2_shuffle::<0, 2>(f32x4_demote_f64x2_zero(a), f32x4_demote_f64x2_zero(b))
            }
            _ => lanewise::narrow::<T, U, _>([a, b, c, d]),
        }
    }

    #[inline(always)]
    fn raw_add_pairs<T: Widen<U>, U: Lane>(self, a: v128) -> v128 {
        match (T::ID, U::ID) {
            (I8, I16) => i16x8_extadd_pairwise_i8x16(a),
            (U8, I16) => i16x8_extadd_pairwise_u8x16(a),
            (I16, I32) => i32x4_extadd_pairwise_i16x8(a),
            (U16, I32) => i32x4_extadd_pairwise_u16x8(a),
            _ => lanewise::add_pairs::<T, U, _>(a),
        }
    }

    #[inline(always)]
    fn raw_round_to_f16(self, a: v128) -> v128 {
        lanewise::round_to_f16(a)
    }

    #[inline(always)]
    fn raw_round_to_i32(self, a: v128) -> v128 {
        let fits = f32x4_lt(a, f32x4_splat(2_147_483_648.0));
        v128_bitselect(self.raw_round_to_i32_saturating(a), i32x4_splat(i32::MIN), fits)
    }

    #[inline(always)]
    fn raw_round_to_i32_saturating(self, a: v128) -> v128 {
        i32x4_trunc_sat_f32x4(f32x4_nearest(a))
    }

    #[inline(always)]
    fn raw_round_to_f32(self, a: v128) -> v128 {
        f32x4_convert_i32x4(a)
    }

    #[inline(always)]
    fn raw_swap<const BYTES: usize>(self, a: v128) -> v128 {
        match BYTES {
            1 => i8x16_shuffle::<1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14>(a, a),
            2 => i16x8_shuffle::<1, 0, 3, 2, 5, 4, 7, 6>(a, a),
            4 => i32x4_shuffle::<1, 0, 3, 2>(a, a),
            _ => i64x2_shuffle::<1, 0>(a, a),
        }
    }

    #[inline(always)]
    fn raw_lookup(self, indices: v128, table: [u8; 16]) -> v128 {
        u8x16_swizzle(resize(table), v128_and(indices, u8x16_splat(0x8f)))
    }

    #[inline(always)]
    fn raw_lookup_256(self, indices: v128, table: &[u8; 256]) -> v128 {
        lanewise::lookup_256(indices, table)
    }

    #[inline(always)]
    fn raw_interleave<T: Lane>(self, a: v128, b: v128) -> [v128; 2] {
        match T::SIZE {
            1 => [
                i8x16_shuffle::<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(a, b),
                i8x16_shuffle::<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(a, b),
            ],
            2 => [
                i16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>(a, b),
                i16x8_shuffle::<4, 12, 5, 13, 6, 14, 7, 15>(a, b),
            ],
            4 => [i32x4_shuffle::<0, 4, 1, 5>(a, b), i32x4_shuffle::<2, 6, 3, 7>(a, b)],
            _ => [i64x2_shuffle::<0, 2>(a, b), i64x2_shuffle::<1, 3>(a, b)],
        }
    }

    #[inline(always)]
    fn raw_compress<T: Lane>(self, bits: u64, a: v128) -> v128 {
        static SHUFFLES: [[u8; 16]; 16] = lanewise::compress_shuffles();
        match T::SIZE {
            4 => u8x16_swizzle(a, resize(SHUFFLES[bits as usize % 16])),
            _ => lanewise::compress::<T, _>(bits, a),
        }
    }
}
