//! Two ways to multiply a vector of channels by the taps of a depthwise pass.

use gi_intrinsics::{Simd, Vector};

use crate::linear::layout::TAPS;

/// A vector of channels for each tap.
type Taps<S> = [Vector<i8, S>; TAPS];

/// A sum for each of those channels.
type Totals<S> = [Vector<i32, S>; 4];

const PAIRS: usize = TAPS.div_ceil(2);

/// The weights of a pass.
pub(super) trait Multiply<S: Simd> {
    fn new(weights: Taps<S>) -> Self;

    /// Adds the products of the even taps, and subtracts those of the odd ones.
    fn add_products(&self, totals: Totals<S>, inputs: Taps<S>) -> Totals<S>;
}

/// For Arm, which widens as it multiplies and adds.
pub(super) struct Widening<S: Simd>(Taps<S>);

impl<S: Simd> Multiply<S> for Widening<S> {
    #[inline(always)]
    fn new(weights: Taps<S>) -> Self {
        Self(weights)
    }

    #[inline(always)]
    fn add_products(&self, mut totals: Totals<S>, inputs: Taps<S>) -> Totals<S> {
        for pair in 0..PAIRS {
            let (even, odd) = (2 * pair, 2 * pair + 1);
            let mut products = inputs[even].mul_wide(self.0[even]);
            if odd < TAPS {
                let taken = inputs[odd].mul_wide(self.0[odd]);
                products = [products[0] - taken[0], products[1] - taken[1]];
            }
            for k in 0..4 {
                totals[k] += products[k / 2].widen(k % 2);
            }
        }
        totals
    }
}

/// For x86 and WebAssembly, where widening in order is slow. A 32-bit lane has four channels, which
/// go to four vectors of sums, and those are put in order at the end.
pub(super) struct Paired<S: Simd>([[Vector<i16, S>; 4]; PAIRS]);

/// For each of a lane's four channels, 256 times its values at two taps.
#[inline(always)]
fn pair_up<S: Simd>(taps: &Taps<S>, pair: usize) -> [Vector<i16, S>; 4] {
    let (simd, even) = (taps[0].simd(), taps[2 * pair].cast::<u32>());
    let (low, high) = if 2 * pair + 1 < TAPS {
        let (odd, half) = (taps[2 * pair + 1].cast::<u32>(), simd.splat(0xffff));
        (even & half | odd << 16, even >> 16 | odd & !half)
    } else {
        // The missing tap has weights of 0.
        (even, even >> 16)
    };
    let (low, high, upper) = (low.cast::<i16>(), high.cast::<i16>(), simd.splat(!0xff));
    [low << 8, low & upper, high << 8, high & upper]
}

impl<S: Simd> Multiply<S> for Paired<S> {
    #[inline(always)]
    fn new(weights: Taps<S>) -> Self {
        let simd = weights[0].simd();
        let mut paired = [[simd.splat(0); 4]; PAIRS];
        for pair in 0..PAIRS {
            let signs: [i16; 2] = [1, if 2 * pair + 1 < TAPS { -1 } else { 0 }];
            paired[pair] = pair_up(&weights, pair);
            for k in 0..4 {
                paired[pair][k] =
                    (paired[pair][k] >> 8) * simd.splat::<i32>(bytemuck::must_cast(signs)).cast();
            }
        }
        Self(paired)
    }

    #[inline(always)]
    fn add_products(&self, totals: Totals<S>, inputs: Taps<S>) -> Totals<S> {
        let mut sums = [inputs[0].simd().splat(0); 4];
        for pair in 0..PAIRS {
            let inputs = pair_up(&inputs, pair);
            for k in 0..4 {
                sums[k] = sums[k].dot_pairs(inputs[k], self.0[pair][k]);
            }
        }
        let (even, odd) = (sums[0].interleave(sums[2]), sums[1].interleave(sums[3]));
        let ([a, b], [c, d]) = (even[0].interleave(odd[0]), even[1].interleave(odd[1]));
        [totals[0] + (a >> 8), totals[1] + (b >> 8), totals[2] + (c >> 8), totals[3] + (d >> 8)]
    }
}
