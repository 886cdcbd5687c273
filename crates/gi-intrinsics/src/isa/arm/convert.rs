//! Conversions between lane types.

use core::arch::aarch64::*;

use super::{Reg, tiers::Neon};
use crate::{
    Lane,
    isa::{Isa, resize},
    lane::id::*,
};

macro_rules! methods {
    () => {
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
                F16 => resize(unsafe {
                    vcvt_f32_f16(transmute::<uint16x4_t, float16x4_t>(resize(a)))
                }),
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
    };
}

pub(super) use methods;

impl<const TIER: u8> Neon<TIER> {
    /// Narrows two registers to lanes of half the size.
    #[inline(always)]
    pub(super) fn pack<U: Lane>(self, a: Reg, b: Reg) -> Reg {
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
