//! Widening and fixed-point products, with the instructions of each tier.

macro_rules! methods {
    () => {
        #[inline(always)]
        fn raw_dot_pairs(self, sums: Reg, a: Reg, b: Reg) -> Reg {
            let (low, high): (Reg, Reg) = (call!(vmull_s16; a, b), call!(vmull_high_s16; a, b));
            self.raw_add::<i32>(sums, call!(vpaddq_s32; low, high))
        }

        #[inline(always)]
        fn raw_dot_quads(self, sums: Reg, a: Reg, b: Reg) -> Reg {
            if const { TIER >= I8MM } {
                // SAFETY: a token exists only on a CPU that has its tier.
                return unsafe { assembly::usdot(sums, a, b) };
            }
            if const { TIER >= DOTPROD } {
                // a·b = (a − 128)·b − (−128)·b
                let least = self.raw_splat(i8::MIN);
                let sums =
                    self.raw_dot_signed_quads(sums, self.raw_logic::<{ Logic::XOR }>(a, least), b);
                return self.raw_sub::<i32>(sums, self.raw_dot_signed_quads(resize(0u8), least, b));
            }
            // One product fits 16 bits.
            let even_a = self.raw_logic::<{ Logic::AND }>(a, self.raw_splat(0xffu16));
            let even_b = self.raw_shr::<i16>(self.raw_shl::<i16>(b, 8), 8);
            let even = self.raw_mul::<i16>(even_a, even_b);
            let odd = self.raw_mul::<i16>(self.raw_shr::<u16>(a, 8), self.raw_shr::<i16>(b, 8));
            let sums: Reg = call!(vpadalq_s16; sums, even);
            call!(vpadalq_s16; sums, odd)
        }

        #[inline(always)]
        fn raw_dot_signed_quads(self, sums: Reg, a: Reg, b: Reg) -> Reg {
            if const { TIER >= DOTPROD } {
                // SAFETY: a token exists only on a CPU that has its tier.
                return unsafe { assembly::sdot(sums, a, b) };
            }
            let [low, high] = self.raw_mul_wide(a, b);
            let (low, high): (Reg, Reg) = (call!(vpaddlq_s16; low), call!(vpaddlq_s16; high));
            self.raw_add::<i32>(sums, call!(vpaddq_s32; low, high))
        }

        #[inline(always)]
        fn raw_dot_lane<const LANE: usize>(self, sums: Reg, a: Reg, b: Reg) -> Reg {
            if const { TIER >= DOTPROD } {
                // SAFETY: a token exists only on a CPU that has its tier.
                return unsafe { assembly::sdot_lane::<LANE>(sums, a, b) };
            }
            self.raw_dot_signed_quads(sums, a, self.raw_quad::<LANE>(b))
        }

        #[inline(always)]
        fn raw_dot_matrices(self, sums: Reg, a: Reg, b: Reg) -> Reg {
            if const { TIER >= I8MM } {
                // SAFETY: a token exists only on a CPU that has its tier.
                return unsafe { assembly::smmla(sums, a, b) };
            }
            lanewise::dot_matrices(sums, a, b)
        }

        #[inline(always)]
        fn raw_mul_wide(self, a: Reg, b: Reg) -> [Reg; 2] {
            [call!(vmull_s8; a, b), call!(vmull_high_s8; a, b)]
        }

        #[inline(always)]
        fn raw_mul_wide_less(self, [a, b]: [Reg; 2], [c, d]: [Reg; 2]) -> [Reg; 2] {
            let low = self.raw_sub::<i16>(call!(vmull_s8; a, b), call!(vmull_s8; c, d));
            [low, assembly::high_difference([a, b], [c, d])]
        }

        #[inline(always)]
        fn raw_mul_fixed_point(self, a: Reg, mantissa: Reg, shift: Reg) -> Reg {
            let product: Reg = call!(vqrdmulhq_s32; a, mantissa);
            // The rounding shift sends ties up, so what is negative and will be shifted loses 1
            // first. It cannot wrap: with a mantissa below 1, no product is the least integer.
            let count = self.raw_sub::<i32>(resize(0u8), shift);
            let nudged: Reg =
                call!(vsraq_n_s32::<31>; product, self.raw_logic::<{ Logic::AND }>(product, count));
            call!(vrshlq_s32; nudged, count)
        }

        #[inline(always)]
        fn raw_quad<const LANE: usize>(self, a: Reg) -> Reg {
            match LANE {
                0 => call!(vdupq_laneq_u32::<0>; a),
                1 => call!(vdupq_laneq_u32::<1>; a),
                2 => call!(vdupq_laneq_u32::<2>; a),
                _ => call!(vdupq_laneq_u32::<3>; a),
            }
        }
    };
}

pub(super) use methods;
