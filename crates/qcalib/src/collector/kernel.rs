//! Counts a batch into a table: vectors work out a block's slots, and scalar code increments them.

use gi_intrinsics::{Kernel, Simd};
use qkernels::Float;

use super::counts::{Table, ZERO_SLOTS};
use crate::{
    bins::{self, Extremes},
    blocks::read_ahead,
};

const BLOCK: usize = 256;

/// Where a zero at each place in a block is counted.
const ZERO_SLOT_AT: [u32; BLOCK] = {
    let mut slots = [0; BLOCK];
    let mut i = 0;
    while i < BLOCK {
        slots[i] = (i % ZERO_SLOTS) as u32;
        i += 1;
    }
    slots
};

/// Returns the number of non-finite values, and extremes that are right only if there are none.
pub(super) struct Count<'a, F> {
    pub(super) x: &'a [F],
    pub(super) table: &'a mut Table,
}

impl<F: Float> Kernel for Count<'_, F> {
    type Output = (u64, Extremes);

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { x, table } = self;
        let (mut min, mut max) = (simd.splat(f32::INFINITY), simd.splat(f32::NEG_INFINITY));
        let mut slots = [0_u32; BLOCK];
        let mut non_finite = 0;
        simd.for_each_block(
            x,
            BLOCK,
            #[inline(always)]
            |start, block| {
                let mut at = 0;
                while at < block.len() {
                    read_ahead(simd, x, start + at);
                    let x = simd.load_or::<f32, F>(block, at, simd.splat(f32::NAN));
                    (min, max) = (x.min(min), x.max(max));
                    let slot = bins::keys_above(x, table.base) + simd.splat(ZERO_SLOTS as u32);
                    let is_zero = x.eq(simd.splat(0.0)).cast();
                    is_zero.select(simd.load(&ZERO_SLOT_AT, at), slot).store(&mut slots, at);
                    at += simd.lanes::<f32>();
                }
                non_finite += table.increment(&slots[..block.len()]);
            },
        );
        (non_finite, Extremes::of_lanes(min, max))
    }
}
