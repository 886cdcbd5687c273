//! Moving data between lanes.

macro_rules! methods {
    () => {
        #[inline(always)]
        fn raw_swap<const BYTES: usize>(self, a: Reg) -> Reg {
            match BYTES {
                1 => call!(vrev16q_u8; a),
                2 => call!(vrev32q_u16; a),
                4 => call!(vrev64q_u32; a),
                _ => call!(vextq_u8::<8>; a, a),
            }
        }

        #[inline(always)]
        fn raw_lookup(self, indices: Reg, table: [u8; 16]) -> Reg {
            let indices = self.raw_logic::<{ Logic::AND }>(indices, self.raw_splat(0x8fu8));
            call!(vqtbl1q_u8; table, indices)
        }

        #[inline(always)]
        fn raw_lookup_256(self, indices: Reg, table: &[u8; 256]) -> Reg {
            let mut found = self.raw_splat(0u8);
            for quarter in 0..4 {
                let within = self.raw_sub::<u8>(indices, self.raw_splat(64 * quarter as u8));
                // The form that merges by itself is slower than a lookup and an OR.
                let entries = call!(vqtbl4q_u8; table.as_chunks::<64>().0[quarter], within);
                found = self.raw_logic::<{ Logic::OR }>(found, entries);
            }
            found
        }

        #[inline(always)]
        fn raw_interleave<T: Lane>(self, a: Reg, b: Reg) -> [Reg; 2] {
            match T::SIZE {
                1 => [call!(vzip1q_u8; a, b), call!(vzip2q_u8; a, b)],
                2 => [call!(vzip1q_u16; a, b), call!(vzip2q_u16; a, b)],
                4 => [call!(vzip1q_u32; a, b), call!(vzip2q_u32; a, b)],
                _ => [call!(vzip1q_u64; a, b), call!(vzip2q_u64; a, b)],
            }
        }

        #[inline(always)]
        fn raw_deinterleave<T: Lane>(self, a: Reg, b: Reg) -> [Reg; 2] {
            match T::SIZE {
                1 => [call!(vuzp1q_u8; a, b), call!(vuzp2q_u8; a, b)],
                2 => [call!(vuzp1q_u16; a, b), call!(vuzp2q_u16; a, b)],
                4 => [call!(vuzp1q_u32; a, b), call!(vuzp2q_u32; a, b)],
                _ => [call!(vuzp1q_u64; a, b), call!(vuzp2q_u64; a, b)],
            }
        }

        #[inline(always)]
        fn raw_compress<T: Lane>(self, bits: u64, a: Reg) -> Reg {
            static SHUFFLES: [[u8; 16]; 16] = lanewise::compress_shuffles();
            match T::SIZE {
                4 => call!(vqtbl1q_u8; a, SHUFFLES[bits as usize % 16]),
                _ => lanewise::compress::<T, _>(bits, a),
            }
        }
    };
}

pub(super) use methods;
