//! Sums of widened products. `pmaddubsw` has no place here: it saturates.

macro_rules! methods {
    () => {
        #[inline(always)]
        fn raw_dot_pairs(self, sums: L::Reg, a: L::Reg, b: L::Reg) -> L::Reg {
            if const { L::VNNI } {
                by_width!(_mm_dpwssd_avx_epi32, _mm256_dpwssd_avx_epi32, _mm512_dpwssd_epi32; sums, a, b)
            } else {
                self.raw_add::<i32>(sums, by_width!(_mm_madd_epi16, _mm256_madd_epi16, _mm512_madd_epi16; a, b))
            }
        }

        #[inline(always)]
        fn raw_dot_quads(self, sums: L::Reg, a: L::Reg, b: L::Reg) -> L::Reg {
            if const { L::VNNI } {
                return by_width!(_mm_dpbusd_avx_epi32, _mm256_dpbusd_avx_epi32, _mm512_dpbusd_epi32; sums, a, b);
            }
            let even_a = self.raw_logic::<{ Logic::AND }>(a, self.raw_splat(0xffu16));
            let sums = self.raw_dot_pairs(sums, even_a, self.raw_shr::<i16>(self.raw_shl::<i16>(b, 8), 8));
            self.raw_dot_pairs(sums, self.raw_shr::<u16>(a, 8), self.raw_shr::<i16>(b, 8))
        }

        #[inline(always)]
        fn raw_dot_matrices(self, sums: L::Reg, a: L::Reg, b: L::Reg) -> L::Reg {
            lanewise::dot_matrices(sums, a, b)
        }

        #[inline(always)]
        fn raw_mul_wide(self, a: L::Reg, b: L::Reg) -> [L::Reg; 2] {
            lanewise::mul_wide(a, b)
        }

        #[inline(always)]
        fn raw_quad<const LANE: usize>(self, a: L::Reg) -> L::Reg {
            match LANE {
                0 => by_width!(_mm_shuffle_epi32::<0x00>, _mm256_shuffle_epi32::<0x00>, _mm512_shuffle_epi32::<0x00>; a),
                1 => by_width!(_mm_shuffle_epi32::<0x55>, _mm256_shuffle_epi32::<0x55>, _mm512_shuffle_epi32::<0x55>; a),
                2 => by_width!(_mm_shuffle_epi32::<0xaa>, _mm256_shuffle_epi32::<0xaa>, _mm512_shuffle_epi32::<0xaa>; a),
                _ => by_width!(_mm_shuffle_epi32::<0xff>, _mm256_shuffle_epi32::<0xff>, _mm512_shuffle_epi32::<0xff>; a),
            }
        }
    };
}

pub(super) use methods;
