//! Counts a batch into a table.

use alloc::vec::Vec;

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};
use qkernels::Float;

use super::counts::{FIRST_BIN, Table};
use crate::{
    bins::{self, Bin, Key, NON_FINITE},
    bounds::Extremes,
    tally::{self, GROUP, Tally},
};

/// After this many values outside the table, counting pauses for the table to grow.
const MISS_LIMIT: usize = 32;

/// What a batch held beside its binned values.
#[derive(Default)]
pub(super) struct Rest {
    pub(super) zeros: u64,
    pub(super) non_finite: u64,
    /// Right only if all values are finite.
    pub(super) extremes: Extremes,
}

pub(super) fn count<F: Float>(cpu: Cpu, mut x: &[F], table: &mut Table) -> Rest {
    let (mut rest, mut missed) = (Rest::default(), Vec::new());
    let first_keys = x.iter().take(GROUP).map(|&x| bins::key_of(x.into()));
    if let Some(key) = first_keys.filter(|key| (2..NON_FINITE).contains(key)).max() {
        table.make_room(key);
    }
    while !x.is_empty() {
        let (base, extremes) = (table.base, &mut rest.extremes);
        x = cpu.run(Count { x, base, counters: &mut table.slots, missed: &mut missed, extremes });
        for slot in missed.drain(..) {
            match (slot as usize - FIRST_BIN + base) as Key {
                NON_FINITE.. => rest.non_finite += 1,
                key => table.add(Bin { key, count: 1 }),
            }
        }
    }
    rest.zeros = table.slots[..GROUP].iter().sum();
    table.slots[..FIRST_BIN].fill(0);
    rest
}

struct Count<'a, 'x, F> {
    x: &'x [F],
    base: usize,
    counters: &'a mut [u64],
    missed: &'a mut Vec<u32>,
    extremes: &'a mut Extremes,
}

impl<'x, F: Float> Kernel for Count<'_, 'x, F> {
    type Output = &'x [F];

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> &'x [F] {
        let Self { x, base, counters, missed, extremes } = self;
        let (min, max) = (simd.splat(f32::INFINITY), simd.splat(f32::NEG_INFINITY));
        let mut keys = Keys { base, counters, missed, min, max };
        let rest = tally::run(simd, x, &mut keys);
        extremes.merge(Extremes::of_lanes(keys.min, keys.max));
        rest
    }
}

/// A zero's slot is its place. Any other value's lies past [`FIRST_BIN`] by its key less the base,
/// modulo 2¹⁶, so that one comparison finds the values below the table and above it.
struct Keys<'a, S: Simd> {
    base: usize,
    counters: &'a mut [u64],
    missed: &'a mut Vec<u32>,
    min: Vector<f32, S>,
    max: Vector<f32, S>,
}

impl<S: Simd> Tally<S> for Keys<'_, S> {
    const UNUSED: u32 = GROUP as u32;

    #[inline(always)]
    fn slots(&mut self, x: Vector<f32, S>, places: Vector<u32, S>) -> Vector<u32, S> {
        let simd = x.simd();
        (self.min, self.max) = (x.min(self.min), x.max(self.max));
        let slots = bins::keys_above(x, self.base) + simd.splat(FIRST_BIN as u32);
        x.eq(simd.splat(0.0)).cast().select(places, slots)
    }

    #[inline(always)]
    fn increment(&mut self, slot: u32) {
        match self.counters.get_mut(slot as usize) {
            Some(counter) => *counter += 1,
            None => miss(slot, self.missed),
        }
    }

    #[inline(always)]
    fn must_stop(&self) -> bool {
        self.missed.len() >= MISS_LIMIT
    }
}

#[cold]
#[inline(never)]
fn miss(slot: u32, missed: &mut Vec<u32>) {
    missed.push(slot);
}
