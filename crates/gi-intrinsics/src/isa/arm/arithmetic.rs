//! Lane-wise arithmetic, logic and shifts.

macro_rules! methods {
    () => {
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
    };
}

pub(super) use methods;
