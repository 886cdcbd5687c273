//! Moving data between lanes.

macro_rules! methods {
    () => {
        #[inline(always)]
        fn raw_swap<const BYTES: usize>(self, a: L::Reg) -> L::Reg {
            match BYTES {
                1 => self.raw_logic::<{ Logic::OR }>(self.raw_shl::<u16>(a, 8), self.raw_shr::<u16>(a, 8)),
                2 => self.raw_logic::<{ Logic::OR }>(self.raw_shl::<u32>(a, 16), self.raw_shr::<u32>(a, 16)),
                4 => by_width!(_mm_shuffle_epi32::<0xb1>, _mm256_shuffle_epi32::<0xb1>, _mm512_shuffle_epi32::<0xb1>; a),
                8 => by_width!(_mm_shuffle_epi32::<0x4e>, _mm256_shuffle_epi32::<0x4e>, _mm512_shuffle_epi32::<0x4e>; a),
                16 if L::AVX512 => call!(_mm512_shuffle_i64x2::<0xb1>; a, a),
                16 if L::AVX2 => call!(_mm256_permute2x128_si256::<1>; a, a),
                32 if L::AVX512 => call!(_mm512_shuffle_i64x2::<0x4e>; a, a),
                _ => a,
            }
        }

        #[inline(always)]
        fn raw_lookup(self, indices: L::Reg, table: [u8; 16]) -> L::Reg {
            if const { !L::SSE42 } {
                return lanewise::lookup(indices, table);
            }
            let table: L::Reg = match Self::BYTES {
                16 => resize(table),
                32 => call!(_mm256_broadcastsi128_si256; table),
                _ => call!(_mm512_broadcast_i32x4; table),
            };
            by_width!(_mm_shuffle_epi8, _mm256_shuffle_epi8, _mm512_shuffle_epi8; table, indices)
        }

        #[inline(always)]
        fn raw_compress<T: Lane>(self, bits: u64, a: L::Reg) -> L::Reg {
            static BYTE_SHUFFLES: [[u8; 16]; 16] = lanewise::compress_shuffles();
            static LANE_SHUFFLES: [[u8; 8]; 256] = lanewise::compress_shuffles();
            match T::SIZE {
                4 if L::AVX512 => call!(_mm512_maskz_compress_epi32; bits, a),
                4 if L::AVX2 => {
                    let order = self.extend::<u8, 4>(resize(LANE_SHUFFLES[bits as usize % 256]));
                    let moved: L::Reg = call!(_mm256_permutevar8x32_epi32; a, order);
                    let kept = memory::leading_ones(self, 4 * (bits as u8).count_ones() as usize);
                    self.raw_logic::<{ Logic::AND }>(moved, kept)
                }
                4 if L::SSE42 => call!(_mm_shuffle_epi8; a, BYTE_SHUFFLES[bits as usize % 16]),
                _ => lanewise::compress::<T, _>(bits, a),
            }
        }
    };
}

pub(super) use methods;
