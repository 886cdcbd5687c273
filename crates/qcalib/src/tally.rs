//! The loop that both kinds of histogram count with: vectors work out each value's slot, and scalar
//! code increments it.
//!
//! The increments run a block behind. So they never wait for a slot, and share the CPU with the
//! vector work instead of taking turns with it.

use gi_intrinsics::{Simd, Vector};
use qkernels::Float;

/// The values in one step of the loop. Each has a place in its group, by which a crowded slot can
/// be spread over several counters: an increment waits for the last one of the same counter.
pub(crate) const GROUP: usize = 16;
const BLOCK: usize = 8 * GROUP;
/// How far ahead memory is asked for, in values.
const READ_AHEAD: usize = 8 * BLOCK;

const PLACES: [u32; GROUP] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// A set of counters, and the rule that picks one for each value.
pub(crate) trait Tally<S: Simd> {
    /// A slot whose count is ignored.
    const UNUSED: u32;

    /// The slot of each lane. It may be shown a value more than once.
    fn slots(&mut self, x: Vector<f32, S>, places: Vector<u32, S>) -> Vector<u32, S>;

    fn increment(&mut self, slot: u32);

    /// Asked after each block.
    fn must_stop(&self) -> bool;
}

/// Counts `x` until the tally must stop, and returns the values that are left.
#[inline(always)]
pub(crate) fn run<'a, F: Float, S: Simd, T: Tally<S>>(
    simd: S,
    x: &'a [F],
    tally: &mut T,
) -> &'a [F] {
    let mut pending = [[T::UNUSED; GROUP]; BLOCK / GROUP];
    let mut rest = x;
    while !rest.is_empty() && !tally.must_stop() {
        let (block, later) = rest.split_at(BLOCK.min(rest.len()));
        simd.for_each_block(
            block,
            GROUP,
            #[inline(always)]
            |start, group| {
                simd.prefetch(group, READ_AHEAD);
                let slots = &mut pending[start % BLOCK / GROUP];
                for &slot in &*slots {
                    tally.increment(slot);
                }
                for at in (0..GROUP).step_by(simd.lanes::<f32>()) {
                    let mut x = simd.load_as(group, at);
                    if group.len() < GROUP {
                        x = simd.load_or(group, at, simd.splat(group[0].into()));
                    }
                    tally.slots(x, simd.load(&PLACES, at)).store(slots, at);
                }
                slots[group.len()..].fill(T::UNUSED);
            },
        );
        rest = later;
    }
    for &slot in pending.as_flattened() {
        if slot != T::UNUSED {
            tally.increment(slot);
        }
    }
    rest
}
