//! Conversions between lane types.

use core::arch::x86_64::*;

use super::tiers::{Tier, X86};
use crate::{
    Simd, Vector,
    isa::{Isa, resize},
    lane::{Tagged, id::*},
};

macro_rules! methods {
    () => {
        #[inline(always)]
        fn raw_widen<T: Widen<U>, U: Lane>(self, a: L::Reg) -> L::Reg {
            if const { !has_widening(T::ID, U::ID) } {
                return lanewise::widen::<T, U, _>(a);
            }
            let a = match T::ID {
                I8 | U8 if const { U::ID == I16 } => return self.extend::<T, 2>(a),
                I32 if const { U::ID == I64 } => return self.extend::<T, 8>(a),
                I8 | U8 | I16 | U16 => self.extend::<T, 4>(a),
                F16 if L::AVX2 => by_width!(_mm_cvtph_ps, _mm256_cvtph_ps, _mm512_cvtph_ps; a),
                F16 => self.widen_f16_by_bits(a),
                BF16 => self.raw_shl::<u32>(self.extend::<u16, 4>(a), 16),
                I32 | F32 => a,
                _ => unreachable!(),
            };
            // The lanes now have 32 bits.
            match U::ID {
                F32 if const { T::ID < F32 } => self.raw_round_to_f32(a),
                F64 if const { T::ID < F32 } => by_width!(_mm_cvtepi32_pd, _mm256_cvtepi32_pd, _mm512_cvtepi32_pd; a),
                F64 => by_width!(_mm_cvtps_pd, _mm256_cvtps_pd, _mm512_cvtps_pd; a),
                I32 | F32 => a,
                _ => unreachable!(),
            }
        }

        #[inline(always)]
        fn raw_narrow<T: Narrow<U>, U: Lane>(self, [a, b, c, d]: [L::Reg; 4]) -> L::Reg {
            match T::ID {
                F64 if const { matches!(U::ID, F32 | I32) } => {
                    let (low, high): (L::Reg, L::Reg) = if const { U::ID == F32 } {
                        (by_width!(_mm_cvtpd_ps, _mm256_cvtpd_ps, _mm512_cvtpd_ps; a),
                         by_width!(_mm_cvtpd_ps, _mm256_cvtpd_ps, _mm512_cvtpd_ps; b))
                    } else {
                        (by_width!(_mm_cvtpd_epi32, _mm256_cvtpd_epi32, _mm512_cvtpd_epi32; a),
                         by_width!(_mm_cvtpd_epi32, _mm256_cvtpd_epi32, _mm512_cvtpd_epi32; b))
                    };
                    self.join_low_halves(low, high)
                }
                I32 if const { matches!(U::ID, I8 | U8) } => {
                    let bytes = self.pack::<U>(self.pack::<i16>(a, b), self.pack::<i16>(c, d));
                    self.order_packed_quarters(bytes)
                }
                I32 if const { U::ID == I16 } => self.order_packed_halves(self.pack::<U>(a, b)),
                I16 if const { matches!(U::ID, I8 | U8) } => self.order_packed_halves(self.pack::<U>(a, b)),
                _ => lanewise::narrow::<T, U, _>([a, b, c, d]),
            }
        }

        #[inline(always)]
        fn raw_add_pairs<T: Widen<U>, U: Lane>(self, a: L::Reg) -> L::Reg {
            let ones = if const { T::SIZE == 1 } { self.raw_splat(1u8) } else { self.raw_splat(1i16) };
            match T::ID {
                _ if const { !matches!(U::ID, I16 | I32) } => lanewise::add_pairs::<T, U, _>(a),
                I8 if L::SSE42 => by_width!(_mm_maddubs_epi16, _mm256_maddubs_epi16, _mm512_maddubs_epi16; ones, a),
                U8 if L::SSE42 => by_width!(_mm_maddubs_epi16, _mm256_maddubs_epi16, _mm512_maddubs_epi16; a, ones),
                I8 => self.raw_add::<i16>(self.raw_shr::<i16>(a, 8), self.raw_shr::<i16>(self.raw_shl::<i16>(a, 8), 8)),
                U8 => self.raw_add::<u16>(self.raw_shr::<u16>(a, 8), self.raw_shr::<u16>(self.raw_shl::<u16>(a, 8), 8)),
                I16 => by_width!(_mm_madd_epi16, _mm256_madd_epi16, _mm512_madd_epi16; a, ones),
                _ => lanewise::add_pairs::<T, U, _>(a),
            }
        }

        #[inline(always)]
        fn raw_round_to_f16(self, a: L::Reg) -> L::Reg {
            const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT;
            if const { !L::AVX2 } {
                return lanewise::round_to_f16(a);
            }
            by_width!(_mm_cvtps_ph::<NEAREST>, _mm256_cvtps_ph::<NEAREST>, _mm512_cvtps_ph::<NEAREST>; a)
        }

        #[inline(always)]
        fn raw_round_to_i32(self, a: L::Reg) -> L::Reg {
            by_width!(_mm_cvtps_epi32, _mm256_cvtps_epi32, _mm512_cvtps_epi32; a)
        }

        #[inline(always)]
        fn raw_round_to_f32(self, a: L::Reg) -> L::Reg {
            by_width!(_mm_cvtepi32_ps, _mm256_cvtepi32_ps, _mm512_cvtepi32_ps; a)
        }
    };
}

pub(super) use methods;

impl<L: Tier> X86<L> {
    /// Extends the low lanes, which are integers, to `SIZE` bytes.
    #[inline(always)]
    pub(super) fn extend<T: Tagged, const SIZE: usize>(self, a: L::Reg) -> L::Reg {
        if const { !L::SSE42 } {
            return self.extend_by_unpacking::<T, SIZE>(a);
        }
        match T::ID {
            I8 if SIZE == 2 => {
                by_width!(_mm_cvtepi8_epi16, _mm256_cvtepi8_epi16, _mm512_cvtepi8_epi16; a)
            }
            U8 if SIZE == 2 => {
                by_width!(_mm_cvtepu8_epi16, _mm256_cvtepu8_epi16, _mm512_cvtepu8_epi16; a)
            }
            I8 => by_width!(_mm_cvtepi8_epi32, _mm256_cvtepi8_epi32, _mm512_cvtepi8_epi32; a),
            U8 => by_width!(_mm_cvtepu8_epi32, _mm256_cvtepu8_epi32, _mm512_cvtepu8_epi32; a),
            I16 => by_width!(_mm_cvtepi16_epi32, _mm256_cvtepi16_epi32, _mm512_cvtepi16_epi32; a),
            U16 => by_width!(_mm_cvtepu16_epi32, _mm256_cvtepu16_epi32, _mm512_cvtepu16_epi32; a),
            I32 => by_width!(_mm_cvtepi32_epi64, _mm256_cvtepi32_epi64, _mm512_cvtepi32_epi64; a),
            _ => unreachable!(),
        }
    }

    #[inline(always)]
    fn extend_by_unpacking<T: Tagged, const SIZE: usize>(self, mut a: L::Reg) -> L::Reg {
        if const { SIZE == 8 } {
            return call!(_mm_unpacklo_epi32; a, self.raw_shr::<i32>(a, 31));
        }
        // Copies of a lane fill the wider one, and a shift leaves the top copy.
        if const { T::SIZE == 1 } {
            a = call!(_mm_unpacklo_epi8; a, a);
        }
        if const { SIZE == 4 } {
            a = call!(_mm_unpacklo_epi16; a, a);
        }
        let count = 8 * SIZE.saturating_sub(T::SIZE) as u32;
        match T::ID {
            I8 if SIZE == 2 => self.raw_shr::<i16>(a, count),
            U8 if SIZE == 2 => self.raw_shr::<u16>(a, count),
            I8 | I16 => self.raw_shr::<i32>(a, count),
            U8 | U16 => self.raw_shr::<u32>(a, count),
            _ => unreachable!(),
        }
    }

    /// For tiers without F16C. No step sees a subnormal `f32`, which some CPUs are slow on.
    #[inline(always)]
    pub(super) fn widen_f16_by_bits(self, a: L::Reg) -> L::Reg {
        let half = Vector::<i32, Self>::new(self, self.extend::<u16, 4>(a));
        let magnitude = half & self.splat(0x7fff);
        let rebias = self.splat((127 - 15) << 23);
        let normal = (magnitude << 13) + rebias;
        let large = magnitude.ge(self.splat(0x7c00)).select(normal + rebias, normal);
        let subnormal = (magnitude.round_to_f32() * self.splat(1.0 / 16_777_216.0)).cast();
        (magnitude.lt(self.splat(0x400)).select(subnormal, large) | (half ^ magnitude) << 16).reg
    }

    /// Saturates to `U`, within each 128 bits.
    #[inline(always)]
    pub(super) fn pack<U: Tagged>(self, a: L::Reg, b: L::Reg) -> L::Reg {
        match U::ID {
            I8 => by_width!(_mm_packs_epi16, _mm256_packs_epi16, _mm512_packs_epi16; a, b),
            U8 => by_width!(_mm_packus_epi16, _mm256_packus_epi16, _mm512_packus_epi16; a, b),
            I16 => by_width!(_mm_packs_epi32, _mm256_packs_epi32, _mm512_packs_epi32; a, b),
            _ => unreachable!(),
        }
    }

    /// Puts the result of one pack in order.
    #[inline(always)]
    pub(super) fn order_packed_halves(self, a: L::Reg) -> L::Reg {
        match Self::BYTES {
            16 => a,
            32 => call!(_mm256_permute4x64_epi64::<0b11_01_10_00>; a),
            _ => call!(_mm512_permutexvar_epi64; [0u64, 2, 4, 6, 1, 3, 5, 7], a),
        }
    }

    /// Puts the result of two rounds of packs in order.
    #[inline(always)]
    pub(super) fn order_packed_quarters(self, a: L::Reg) -> L::Reg {
        const ZMM_ORDER: [u32; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];
        match Self::BYTES {
            16 => a,
            32 => call!(_mm256_permutevar8x32_epi32; a, [0u32, 4, 1, 5, 2, 6, 3, 7]),
            _ => call!(_mm512_permutexvar_epi32; ZMM_ORDER, a),
        }
    }

    #[inline(always)]
    pub(super) fn join_low_halves(self, low: L::Reg, high: L::Reg) -> L::Reg {
        by_width!(_mm_unpacklo_epi64, _mm256_inserti128_si256::<1>, _mm512_inserti64x4::<1>; low, high)
    }
}
