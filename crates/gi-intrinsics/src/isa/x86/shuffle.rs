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
        fn raw_lookup_256(self, indices: L::Reg, table: &[u8; 256]) -> L::Reg {
            if const { L::VBMI } {
                let [a, b, c, d]: [L::Reg; 4] = resize(*table);
                let is_high: u64 = call!(_mm512_movepi8_mask; indices);
                let low: L::Reg = call!(_mm512_permutex2var_epi8; a, indices, b);
                let high: L::Reg = call!(_mm512_permutex2var_epi8; c, indices, d);
                call!(_mm512_mask_blend_epi8; is_high, low, high)
            } else if const { L::AVX512 } {
                // As 128 words, the table takes two permutes for each byte of a word.
                let [a, b, c, d]: [L::Reg; 4] = resize(*table);
                let mut found = [indices, self.raw_shr::<u16>(indices, 8)];
                for byte in 0..2 {
                    let (index, word) = (found[byte], self.raw_shr::<u16>(found[byte], 1));
                    let is_high: u32 = call!(_mm512_test_epi16_mask; index, self.raw_splat(128u16));
                    let low: L::Reg = call!(_mm512_permutex2var_epi16; a, word, b);
                    let high: L::Reg = call!(_mm512_permutex2var_epi16; c, word, d);
                    found[byte] = call!(_mm512_mask_blend_epi16; is_high, low, high);
                }
                // An entry is in place if its index has the parity of its lane, and else next door.
                let is_odd: u64 = call!(_mm512_test_epi8_mask; indices, self.raw_splat(1u8));
                let [even, odd] = found;
                let (from_even, from_odd) = (self.raw_shl::<u16>(odd, 8), self.raw_shr::<u16>(even, 8));
                let at_even: L::Reg = call!(_mm512_mask_blend_epi8; u64::MAX / 3, from_even, even);
                let at_odd: L::Reg = call!(_mm512_mask_blend_epi8; u64::MAX / 3, odd, from_odd);
                call!(_mm512_mask_blend_epi8; is_odd, at_even, at_odd)
            } else if const { L::AVX2 } {
                // An index takes the XOR of each row's change from the one before, up to its own.
                let rows: &[[u8; 16]] = table.as_chunks().0;
                let mut found = self.raw_splat(0u8);
                for half in 0..2 {
                    let mut rest = self.raw_logic::<{ Logic::XOR }>(indices, self.raw_splat(128 * half as u8));
                    let mut before = self.raw_splat(0u8);
                    for row in 0..8 {
                        let entries: L::Reg = call!(_mm256_broadcastsi128_si256; rows[8 * half + row]);
                        let change = self.raw_logic::<{ Logic::XOR }>(entries, before);
                        found = self.raw_logic::<{ Logic::XOR }>(found, call!(_mm256_shuffle_epi8; change, rest));
                        (rest, before) = (self.raw_saturating_sub::<i8>(rest, self.raw_splat(16u8)), entries);
                    }
                }
                found
            } else {
                // Sixteen shuffles of 128 bits are slower than sixteen loads.
                lanewise::lookup_256(indices, table)
            }
        }

        #[inline(always)]
        fn raw_interleave<T: Lane>(self, a: L::Reg, b: L::Reg) -> [L::Reg; 2] {
            let [low, high] = self.raw_interleave_in_blocks::<T>(a, b);
            self.raw_interleave_blocks(low, high)
        }

        #[inline(always)]
        fn raw_interleave_in_blocks<T: Lane>(self, a: L::Reg, b: L::Reg) -> [L::Reg; 2] {
            let low: L::Reg = match T::SIZE {
                1 => by_width!(_mm_unpacklo_epi8, _mm256_unpacklo_epi8, _mm512_unpacklo_epi8; a, b),
                2 => by_width!(_mm_unpacklo_epi16, _mm256_unpacklo_epi16, _mm512_unpacklo_epi16; a, b),
                4 => by_width!(_mm_unpacklo_epi32, _mm256_unpacklo_epi32, _mm512_unpacklo_epi32; a, b),
                _ => by_width!(_mm_unpacklo_epi64, _mm256_unpacklo_epi64, _mm512_unpacklo_epi64; a, b),
            };
            let high: L::Reg = match T::SIZE {
                1 => by_width!(_mm_unpackhi_epi8, _mm256_unpackhi_epi8, _mm512_unpackhi_epi8; a, b),
                2 => by_width!(_mm_unpackhi_epi16, _mm256_unpackhi_epi16, _mm512_unpackhi_epi16; a, b),
                4 => by_width!(_mm_unpackhi_epi32, _mm256_unpackhi_epi32, _mm512_unpackhi_epi32; a, b),
                _ => by_width!(_mm_unpackhi_epi64, _mm256_unpackhi_epi64, _mm512_unpackhi_epi64; a, b),
            };
            [low, high]
        }

        #[inline(always)]
        fn raw_interleave_blocks(self, a: L::Reg, b: L::Reg) -> [L::Reg; 2] {
            match Self::BYTES {
                16 => [a, b],
                32 => [
                    call!(_mm256_permute2x128_si256::<0x20>; a, b),
                    call!(_mm256_permute2x128_si256::<0x31>; a, b),
                ],
                _ => [
                    call!(_mm512_permutex2var_epi64; a, [0u64, 1, 8, 9, 2, 3, 10, 11], b),
                    call!(_mm512_permutex2var_epi64; a, [4u64, 5, 12, 13, 6, 7, 14, 15], b),
                ],
            }
        }

        #[inline(always)]
        fn raw_deinterleave<T: Lane>(self, a: L::Reg, b: L::Reg) -> [L::Reg; 2] {
            const EVEN: [u16; 32] = {
                let (mut indices, mut lane) = ([0; 32], 0);
                while lane < indices.len() {
                    indices[lane] = 2 * lane as u16;
                    lane += 1;
                }
                indices
            };
            if const { !L::AVX512 || T::SIZE != 2 } {
                return self.deinterleave_by_interleaving::<T>(a, b);
            }
            let odd = self.raw_add::<u16>(resize(EVEN), self.raw_splat(1u16));
            [call!(_mm512_permutex2var_epi16; a, EVEN, b), call!(_mm512_permutex2var_epi16; a, odd, b)]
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
