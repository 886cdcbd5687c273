//! Comparisons and masks, which are vectors.

macro_rules! methods {
    () => {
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
    };
}

pub(super) use methods;
