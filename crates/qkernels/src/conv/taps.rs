//! Three ways to multiply a vector of channels by the taps of a depthwise pass.

use gi_intrinsics::{MAX_VECTOR_BYTES, Simd, Vector};

use crate::linear::layout::TAPS;

/// A vector of channels for each tap.
type Taps<S> = [Vector<i8, S>; TAPS];

/// A sum for each of those channels.
type Totals<S> = [Vector<i32, S>; 4];

const PAIRS: usize = TAPS.div_ceil(2);

/// The weights of a pass.
pub(super) trait Multiply<S: Simd> {
    /// What the levels of even and of odd taps are XORed with, to make its inputs.
    const EVEN_FLIP: u8 = 0;
    const ODD_FLIP: u8 = 0xff;

    fn new(weights: Taps<S>) -> Self;

    /// Adds the products of the even taps' levels, and subtracts those of the odd ones' inverses.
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
            let products = if odd < TAPS {
                inputs[even].mul_wide_less(self.0[even], inputs[odd], self.0[odd])
            } else {
                inputs[even].mul_wide(self.0[even])
            };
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

/// A lane's first two channels at an even tap and then at the next, and its last two likewise.
/// The last tap has no next, and leaves any bytes in its place.
#[inline(always)]
fn join_taps<S: Simd>(taps: &Taps<S>, pair: usize) -> [Vector<u32, S>; 2] {
    let even = taps[2 * pair].cast::<u32>();
    if 2 * pair + 1 == TAPS {
        return [even, even >> 16];
    }
    let (odd, half) = (taps[2 * pair + 1].cast::<u32>(), even.simd().splat(0xffff));
    [even & half | odd << 16, even >> 16 | odd & !half]
}

/// For each of a lane's four channels, 256 times its values at two taps.
#[inline(always)]
fn pair_up<S: Simd>(taps: &Taps<S>, pair: usize) -> [Vector<i16, S>; 4] {
    let [low, high] = join_taps(taps, pair);
    let (low, high, upper) = (low.cast::<i16>(), high.cast::<i16>(), low.simd().splat(!0xff));
    [low << 8, low & upper, high << 8, high & upper]
}

/// The sums of each lane's four channels, in the order of the channels.
#[inline(always)]
fn in_order<S: Simd>(sums: Totals<S>) -> Totals<S> {
    let (even, odd) = (sums[0].interleave(sums[2]), sums[1].interleave(sums[3]));
    let ([a, b], [c, d]) = (even[0].interleave(odd[0]), even[1].interleave(odd[1]));
    [a, b, c, d]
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
        let [a, b, c, d] = in_order(sums);
        [totals[0] + (a >> 8), totals[1] + (b >> 8), totals[2] + (c >> 8), totals[3] + (d >> 8)]
    }
}

/// For x86 with VNNI. The taps are transposed, so that a 32-bit lane has four taps of one channel.
///
/// Vector `k` of a group then has channels `4k` to `4k + 3` of each 16, since x86 shuffles fastest
/// within those.
pub(super) struct Quads<S: Simd> {
    weights: [Group<S>; GROUPS],
    /// Takes off what making the inputs unsigned adds.
    start: Totals<S>,
}

/// Four bytes for each channel.
type Group<S> = [Vector<i8, S>; 4];

/// Taps 0 to 3, taps 4 to 7, and the last.
const GROUPS: usize = 3;

/// An unsigned input is 128 more than its level, and 127 more than the negated inverse that an odd
/// tap stands for.
const EXCESS: [[u8; 4]; GROUPS] = [[128, 127, 128, 127], [128, 127, 128, 127], [128; 4]];

/// The last tap has no others to join. A lane gets four channels of it, of which this keeps its own.
const OWN_CHANNEL: [[u32; 4]; MAX_VECTOR_BYTES / 16] =
    [[0xff, 0xff << 8, 0xff << 16, 0xff << 24]; _];

#[inline(always)]
fn into_groups<S: Simd>([a, b, c, d, e, f, g, h, last]: Taps<S>) -> [Group<S>; GROUPS] {
    let last = [last.quad::<0>(), last.quad::<1>(), last.quad::<2>(), last.quad::<3>()];
    [transpose([a, b, c, d]), transpose([e, f, g, h]), last]
}

#[inline(always)]
fn transpose<S: Simd>([a, b, c, d]: [Vector<i8, S>; 4]) -> Group<S> {
    let (first, second) = (a.interleave_in_blocks(b), c.interleave_in_blocks(d));
    let low = first[0].cast::<u16>().interleave_in_blocks(second[0].cast());
    let high = first[1].cast::<u16>().interleave_in_blocks(second[1].cast());
    [low[0].cast(), low[1].cast(), high[0].cast(), high[1].cast()]
}

impl<S: Simd> Multiply<S> for Quads<S> {
    const EVEN_FLIP: u8 = 0x80;
    const ODD_FLIP: u8 = 0x80;

    #[inline(always)]
    fn new(taps: Taps<S>) -> Self {
        let simd = taps[0].simd();
        let (mut weights, mut start) = (into_groups(taps), [simd.splat(0); 4]);
        for k in 0..4 {
            weights[GROUPS - 1][k] &= simd.load(OWN_CHANNEL.as_flattened(), 0).cast();
            let mut excess = simd.splat(0);
            for group in 0..GROUPS {
                let each = simd.splat(u32::from_le_bytes(EXCESS[group]));
                excess = excess.dot_quads(each.cast(), weights[group][k]);
            }
            start[k] = -excess;
        }
        Self { weights, start }
    }

    #[inline(always)]
    fn add_products(&self, totals: Totals<S>, inputs: Taps<S>) -> Totals<S> {
        let (inputs, mut sums) = (into_groups(inputs), self.start);
        for group in 0..GROUPS {
            for k in 0..4 {
                sums[k] = sums[k].dot_quads(inputs[group][k].cast(), self.weights[group][k]);
            }
        }
        let (even, odd) = (sums[0].interleave_blocks(sums[2]), sums[1].interleave_blocks(sums[3]));
        let ([a, b], [c, d]) =
            (even[0].interleave_blocks(odd[0]), even[1].interleave_blocks(odd[1]));
        [totals[0] + a, totals[1] + b, totals[2] + c, totals[3] + d]
    }
}
