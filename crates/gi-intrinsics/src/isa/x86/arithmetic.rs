//! Arithmetic, logic and shifts.

macro_rules! methods {
    () => {
        #[inline(always)]
        fn raw_add<T: Lane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                I8 | U8 => by_width!(_mm_add_epi8, _mm256_add_epi8, _mm512_add_epi8; a, b),
                I16 | U16 => by_width!(_mm_add_epi16, _mm256_add_epi16, _mm512_add_epi16; a, b),
                I32 | U32 => by_width!(_mm_add_epi32, _mm256_add_epi32, _mm512_add_epi32; a, b),
                I64 | U64 => by_width!(_mm_add_epi64, _mm256_add_epi64, _mm512_add_epi64; a, b),
                F32 => by_width!(_mm_add_ps, _mm256_add_ps, _mm512_add_ps; a, b),
                _ => by_width!(_mm_add_pd, _mm256_add_pd, _mm512_add_pd; a, b),
            }
        }

        #[inline(always)]
        fn raw_sub<T: Lane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                I8 | U8 => by_width!(_mm_sub_epi8, _mm256_sub_epi8, _mm512_sub_epi8; a, b),
                I16 | U16 => by_width!(_mm_sub_epi16, _mm256_sub_epi16, _mm512_sub_epi16; a, b),
                I32 | U32 => by_width!(_mm_sub_epi32, _mm256_sub_epi32, _mm512_sub_epi32; a, b),
                I64 | U64 => by_width!(_mm_sub_epi64, _mm256_sub_epi64, _mm512_sub_epi64; a, b),
                F32 => by_width!(_mm_sub_ps, _mm256_sub_ps, _mm512_sub_ps; a, b),
                _ => by_width!(_mm_sub_pd, _mm256_sub_pd, _mm512_sub_pd; a, b),
            }
        }

        #[inline(always)]
        fn raw_mul<T: Lane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                I16 | U16 => by_width!(_mm_mullo_epi16, _mm256_mullo_epi16, _mm512_mullo_epi16; a, b),
                I32 | U32 if L::SSE42 => by_width!(_mm_mullo_epi32, _mm256_mullo_epi32, _mm512_mullo_epi32; a, b),
                F32 => by_width!(_mm_mul_ps, _mm256_mul_ps, _mm512_mul_ps; a, b),
                F64 => by_width!(_mm_mul_pd, _mm256_mul_pd, _mm512_mul_pd; a, b),
                _ => lanewise::mul::<T, _>(a, b),
            }
        }

        #[inline(always)]
        fn raw_min<T: Lane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                I8 if L::SSE42 => by_width!(_mm_min_epi8, _mm256_min_epi8, _mm512_min_epi8; a, b),
                U8 => by_width!(_mm_min_epu8, _mm256_min_epu8, _mm512_min_epu8; a, b),
                I16 => by_width!(_mm_min_epi16, _mm256_min_epi16, _mm512_min_epi16; a, b),
                U16 if L::SSE42 => by_width!(_mm_min_epu16, _mm256_min_epu16, _mm512_min_epu16; a, b),
                I32 if L::SSE42 => by_width!(_mm_min_epi32, _mm256_min_epi32, _mm512_min_epi32; a, b),
                U32 if L::SSE42 => by_width!(_mm_min_epu32, _mm256_min_epu32, _mm512_min_epu32; a, b),
                F32 => by_width!(_mm_min_ps, _mm256_min_ps, _mm512_min_ps; a, b),
                F64 => by_width!(_mm_min_pd, _mm256_min_pd, _mm512_min_pd; a, b),
                _ => self.raw_select::<T>(self.raw_lt::<T>(a, b), a, b),
            }
        }

        #[inline(always)]
        fn raw_max<T: Lane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                I8 if L::SSE42 => by_width!(_mm_max_epi8, _mm256_max_epi8, _mm512_max_epi8; a, b),
                U8 => by_width!(_mm_max_epu8, _mm256_max_epu8, _mm512_max_epu8; a, b),
                I16 => by_width!(_mm_max_epi16, _mm256_max_epi16, _mm512_max_epi16; a, b),
                U16 if L::SSE42 => by_width!(_mm_max_epu16, _mm256_max_epu16, _mm512_max_epu16; a, b),
                I32 if L::SSE42 => by_width!(_mm_max_epi32, _mm256_max_epi32, _mm512_max_epi32; a, b),
                U32 if L::SSE42 => by_width!(_mm_max_epu32, _mm256_max_epu32, _mm512_max_epu32; a, b),
                F32 => by_width!(_mm_max_ps, _mm256_max_ps, _mm512_max_ps; a, b),
                F64 => by_width!(_mm_max_pd, _mm256_max_pd, _mm512_max_pd; a, b),
                _ => self.raw_select::<T>(self.raw_lt::<T>(b, a), a, b),
            }
        }

        #[inline(always)]
        fn raw_div<T: FloatLane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                F32 => by_width!(_mm_div_ps, _mm256_div_ps, _mm512_div_ps; a, b),
                _ => by_width!(_mm_div_pd, _mm256_div_pd, _mm512_div_pd; a, b),
            }
        }

        #[inline(always)]
        fn raw_sqrt<T: FloatLane>(self, a: L::Reg) -> L::Reg {
            match T::ID {
                F32 => by_width!(_mm_sqrt_ps, _mm256_sqrt_ps, _mm512_sqrt_ps; a),
                _ => by_width!(_mm_sqrt_pd, _mm256_sqrt_pd, _mm512_sqrt_pd; a),
            }
        }

        #[inline(always)]
        fn raw_round<T: FloatLane, const MODE: i32>(self, a: L::Reg) -> L::Reg {
            const {
                assert!(Round::EVEN == _MM_FROUND_TO_NEAREST_INT && Round::DOWN == _MM_FROUND_TO_NEG_INF);
                assert!(Round::UP == _MM_FROUND_TO_POS_INF && Round::TO_ZERO == _MM_FROUND_TO_ZERO);
            }
            match T::ID {
                F32 if L::SSE42 => by_width!(_mm_round_ps::<MODE>, _mm256_round_ps::<MODE>, _mm512_roundscale_ps::<MODE>; a),
                F64 if L::SSE42 => by_width!(_mm_round_pd::<MODE>, _mm256_round_pd::<MODE>, _mm512_roundscale_pd::<MODE>; a),
                _ => lanewise::round::<T, MODE, _>(a),
            }
        }

        #[inline(always)]
        fn raw_mul_add<T: FloatLane>(self, a: L::Reg, b: L::Reg, c: L::Reg) -> L::Reg {
            match T::ID {
                F32 if L::AVX2 => by_width!(_mm_fmadd_ps, _mm256_fmadd_ps, _mm512_fmadd_ps; a, b, c),
                F64 if L::AVX2 => by_width!(_mm_fmadd_pd, _mm256_fmadd_pd, _mm512_fmadd_pd; a, b, c),
                _ => self.raw_add::<T>(self.raw_mul::<T>(a, b), c),
            }
        }

        #[inline(always)]
        fn raw_saturating_add<T: IntLane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                I8 => by_width!(_mm_adds_epi8, _mm256_adds_epi8, _mm512_adds_epi8; a, b),
                U8 => by_width!(_mm_adds_epu8, _mm256_adds_epu8, _mm512_adds_epu8; a, b),
                I16 => by_width!(_mm_adds_epi16, _mm256_adds_epi16, _mm512_adds_epi16; a, b),
                U16 => by_width!(_mm_adds_epu16, _mm256_adds_epu16, _mm512_adds_epu16; a, b),
                _ => lanewise::saturating_add::<T, _>(a, b),
            }
        }

        #[inline(always)]
        fn raw_saturating_sub<T: IntLane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                I8 => by_width!(_mm_subs_epi8, _mm256_subs_epi8, _mm512_subs_epi8; a, b),
                U8 => by_width!(_mm_subs_epu8, _mm256_subs_epu8, _mm512_subs_epu8; a, b),
                I16 => by_width!(_mm_subs_epi16, _mm256_subs_epi16, _mm512_subs_epi16; a, b),
                U16 => by_width!(_mm_subs_epu16, _mm256_subs_epu16, _mm512_subs_epu16; a, b),
                _ => lanewise::saturating_sub::<T, _>(a, b),
            }
        }

        #[inline(always)]
        fn raw_mul_high<T: IntLane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                I16 => by_width!(_mm_mulhi_epi16, _mm256_mulhi_epi16, _mm512_mulhi_epi16; a, b),
                U16 => by_width!(pmulhuw::xmm, pmulhuw::ymm, pmulhuw::zmm; a, b),
                I32 if L::SSE42 => {
                    let (odd_a, odd_b) = (self.raw_swap::<4>(a), self.raw_swap::<4>(b));
                    let even = by_width!(pmuldq::xmm, pmuldq::ymm, pmuldq::zmm; a, b);
                    let odd = by_width!(pmuldq::xmm, pmuldq::ymm, pmuldq::zmm; odd_a, odd_b);
                    let odd = self.raw_logic::<{ Logic::AND }>(odd, self.raw_splat(u64::MAX << 32));
                    self.raw_logic::<{ Logic::OR }>(self.raw_shr::<u64>(even, 32), odd)
                }
                _ => lanewise::mul_high::<T, _>(a, b),
            }
        }

        #[inline(always)]
        fn raw_logic<const OP: u8>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match OP {
                Logic::AND => by_width!(_mm_and_si128, _mm256_and_si256, _mm512_and_si512; a, b),
                Logic::OR => by_width!(_mm_or_si128, _mm256_or_si256, _mm512_or_si512; a, b),
                _ => by_width!(_mm_xor_si128, _mm256_xor_si256, _mm512_xor_si512; a, b),
            }
        }

        #[inline(always)]
        fn raw_shl<T: IntLane>(self, a: L::Reg, count: u32) -> L::Reg {
            let by = [u64::from(count), 0];
            match T::ID {
                I8 | U8 => self.raw_logic::<{ Logic::AND }>(self.raw_shl::<u16>(a, count), self.raw_splat(u8::MAX << count)),
                I16 | U16 => by_width!(_mm_sll_epi16, _mm256_sll_epi16, _mm512_sll_epi16; a, by),
                I32 | U32 => by_width!(_mm_sll_epi32, _mm256_sll_epi32, _mm512_sll_epi32; a, by),
                _ => by_width!(_mm_sll_epi64, _mm256_sll_epi64, _mm512_sll_epi64; a, by),
            }
        }

        #[inline(always)]
        fn raw_shr<T: IntLane>(self, a: L::Reg, count: u32) -> L::Reg {
            let by = [u64::from(count), 0];
            match T::ID {
                U8 => self.raw_logic::<{ Logic::AND }>(self.raw_shr::<u16>(a, count), self.raw_splat(u8::MAX >> count)),
                I16 => by_width!(_mm_sra_epi16, _mm256_sra_epi16, _mm512_sra_epi16; a, by),
                U16 => by_width!(_mm_srl_epi16, _mm256_srl_epi16, _mm512_srl_epi16; a, by),
                I32 => by_width!(_mm_sra_epi32, _mm256_sra_epi32, _mm512_sra_epi32; a, by),
                U32 => by_width!(_mm_srl_epi32, _mm256_srl_epi32, _mm512_srl_epi32; a, by),
                U64 => by_width!(_mm_srl_epi64, _mm256_srl_epi64, _mm512_srl_epi64; a, by),
                _ => lanewise::shr::<T, _>(a, count),
            }
        }

        #[inline(always)]
        fn raw_shl_each<T: IntLane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                I32 | U32 if L::AVX2 => by_width!(_mm_sllv_epi32, _mm256_sllv_epi32, _mm512_sllv_epi32; a, b),
                _ => lanewise::shl_each::<T, _>(a, b),
            }
        }

        #[inline(always)]
        fn raw_shr_each<T: IntLane>(self, a: L::Reg, b: L::Reg) -> L::Reg {
            match T::ID {
                I32 if L::AVX2 => by_width!(_mm_srav_epi32, _mm256_srav_epi32, _mm512_srav_epi32; a, b),
                U32 if L::AVX2 => by_width!(_mm_srlv_epi32, _mm256_srlv_epi32, _mm512_srlv_epi32; a, b),
                _ => lanewise::shr_each::<T, _>(a, b),
            }
        }
    };
}

pub(super) use methods;
