//! Comparisons and masks: vectors up to AVX2, one bit a lane in AVX-512.

macro_rules! methods {
    () => {
        #[inline(always)]
        fn raw_eq<T: Lane>(self, a: L::Reg, b: L::Reg) -> L::Flags {
            match T::ID {
                F32 => by_width!(_mm_cmpeq_ps, _mm256_cmp_ps::<_CMP_EQ_OQ>, _mm512_cmp_ps_mask::<_CMP_EQ_OQ>; a, b),
                F64 => by_width!(_mm_cmpeq_pd, _mm256_cmp_pd::<_CMP_EQ_OQ>, _mm512_cmp_pd_mask::<_CMP_EQ_OQ>; a, b),
                I8 | U8 => by_width!(_mm_cmpeq_epi8, _mm256_cmpeq_epi8, _mm512_cmpeq_epi8_mask; a, b),
                I16 | U16 => by_width!(_mm_cmpeq_epi16, _mm256_cmpeq_epi16, _mm512_cmpeq_epi16_mask; a, b),
                I32 | U32 => by_width!(_mm_cmpeq_epi32, _mm256_cmpeq_epi32, _mm512_cmpeq_epi32_mask; a, b),
                _ if L::SSE42 => by_width!(_mm_cmpeq_epi64, _mm256_cmpeq_epi64, _mm512_cmpeq_epi64_mask; a, b),
                _ => resize(lanewise::eq::<T, _>(a, b)),
            }
        }

        #[inline(always)]
        fn raw_lt<T: Lane>(self, a: L::Reg, b: L::Reg) -> L::Flags {
            // Unsigned lanes compare as signed ones once their top bits are flipped.
            let flip = match T::ID {
                U8 => self.raw_splat(i8::MIN),
                U16 => self.raw_splat(i16::MIN),
                U32 => self.raw_splat(i32::MIN),
                U64 => self.raw_splat(i64::MIN),
                _ => resize(0u8),
            };
            let x = self.raw_logic::<{ Logic::XOR }>(a, flip);
            let y = self.raw_logic::<{ Logic::XOR }>(b, flip);
            match T::ID {
                F32 => by_width!(_mm_cmplt_ps, _mm256_cmp_ps::<_CMP_LT_OQ>, _mm512_cmp_ps_mask::<_CMP_LT_OQ>; a, b),
                F64 => by_width!(_mm_cmplt_pd, _mm256_cmp_pd::<_CMP_LT_OQ>, _mm512_cmp_pd_mask::<_CMP_LT_OQ>; a, b),
                I8 | U8 => by_width!(_mm_cmpgt_epi8, _mm256_cmpgt_epi8, _mm512_cmpgt_epi8_mask; y, x),
                I16 | U16 => by_width!(_mm_cmpgt_epi16, _mm256_cmpgt_epi16, _mm512_cmpgt_epi16_mask; y, x),
                I32 | U32 => by_width!(_mm_cmpgt_epi32, _mm256_cmpgt_epi32, _mm512_cmpgt_epi32_mask; y, x),
                _ if L::SSE42 => by_width!(_mm_cmpgt_epi64, _mm256_cmpgt_epi64, _mm512_cmpgt_epi64_mask; y, x),
                _ => resize(lanewise::lt::<T, _>(a, b)),
            }
        }

        #[inline(always)]
        fn raw_le<T: Lane>(self, a: L::Reg, b: L::Reg) -> L::Flags {
            match T::ID {
                F32 => by_width!(_mm_cmple_ps, _mm256_cmp_ps::<_CMP_LE_OQ>, _mm512_cmp_ps_mask::<_CMP_LE_OQ>; a, b),
                F64 => by_width!(_mm_cmple_pd, _mm256_cmp_pd::<_CMP_LE_OQ>, _mm512_cmp_pd_mask::<_CMP_LE_OQ>; a, b),
                _ => {
                    let all = self.raw_first_lanes::<T>(Self::BYTES / T::SIZE);
                    self.raw_flag_logic::<T, { Logic::XOR }>(self.raw_lt::<T>(b, a), all)
                }
            }
        }

        #[inline(always)]
        fn raw_unordered<T: Lane>(self, a: L::Reg, b: L::Reg) -> L::Flags {
            match T::ID {
                F32 => by_width!(_mm_cmpunord_ps, _mm256_cmp_ps::<_CMP_UNORD_Q>, _mm512_cmp_ps_mask::<_CMP_UNORD_Q>; a, b),
                F64 => by_width!(_mm_cmpunord_pd, _mm256_cmp_pd::<_CMP_UNORD_Q>, _mm512_cmp_pd_mask::<_CMP_UNORD_Q>; a, b),
                _ => resize(0u8),
            }
        }

        #[inline(always)]
        fn raw_first_lanes<T: Lane>(self, count: usize) -> L::Flags {
            if const { L::AVX512 } {
                resize(low_bits(count))
            } else {
                resize(memory::leading_ones(self, count * T::SIZE))
            }
        }

        #[inline(always)]
        fn raw_flag_logic<T: Lane, const OP: u8>(self, a: L::Flags, b: L::Flags) -> L::Flags {
            if const { !L::AVX512 } {
                return resize(self.raw_logic::<OP>(resize(a), resize(b)));
            }
            let (a, b): (u64, u64) = (resize(a), resize(b));
            resize(match OP {
                Logic::AND => a & b,
                Logic::OR => a | b,
                _ => a ^ b,
            })
        }

        #[inline(always)]
        fn raw_select<T: Lane>(self, flags: L::Flags, a: L::Reg, b: L::Reg) -> L::Reg {
            if const { L::AVX512 } {
                match T::SIZE {
                    1 => call!(_mm512_mask_blend_epi8; flags, b, a),
                    2 => call!(_mm512_mask_blend_epi16; flags, b, a),
                    4 => call!(_mm512_mask_blend_epi32; flags, b, a),
                    _ => call!(_mm512_mask_blend_epi64; flags, b, a),
                }
            } else if const { L::AVX2 } {
                match T::SIZE {
                    4 => call!(_mm256_blendv_ps; b, a, flags),
                    8 => call!(_mm256_blendv_pd; b, a, flags),
                    _ => call!(_mm256_blendv_epi8; b, a, flags),
                }
            } else if const { L::SSE42 } {
                match T::SIZE {
                    4 => call!(_mm_blendv_ps; b, a, flags),
                    8 => call!(_mm_blendv_pd; b, a, flags),
                    _ => call!(_mm_blendv_epi8; b, a, flags),
                }
            } else {
                let from_b = call!(_mm_andnot_si128; flags, b);
                self.raw_logic::<{ Logic::OR }>(self.raw_logic::<{ Logic::AND }>(resize(flags), a), from_b)
            }
        }

        #[inline(always)]
        fn raw_bits<T: Lane>(self, flags: L::Flags) -> u64 {
            if const { L::AVX512 } {
                return resize(flags);
            }
            let bits: u32 = match T::SIZE {
                1 if L::AVX2 => call!(_mm256_movemask_epi8; flags),
                1 => call!(_mm_movemask_epi8; flags),
                2 => {
                    let [low, high]: [__m128i; 2] = resize(flags);
                    let bytes: __m128i = call!(_mm_packs_epi16; low, high);
                    call!(_mm_movemask_epi8; bytes)
                }
                4 if L::AVX2 => call!(_mm256_movemask_ps; flags),
                4 => call!(_mm_movemask_ps; flags),
                _ if L::AVX2 => call!(_mm256_movemask_pd; flags),
                _ => call!(_mm_movemask_pd; flags),
            };
            bits.into()
        }

        #[inline(always)]
        fn raw_any<T: Lane>(self, flags: L::Flags) -> bool {
            if const { T::SIZE == 2 } { self.raw_bits::<u8>(flags) != 0 } else { self.raw_bits::<T>(flags) != 0 }
        }
    };
}

pub(super) use methods;
