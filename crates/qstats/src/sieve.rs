//! The vector pass of selection: count the values below a bracket, and keep those inside it.

use alloc::{vec, vec::Vec};

use gi_intrinsics::{Cpu, Kernel, MAX_VECTOR_BYTES, Simd};

use crate::{
    Element,
    element::{Key, Sealed},
    scan::{GRAIN, Tally, for_each_window, keep_first},
};

#[derive(Clone, Copy)]
pub(crate) struct Bracket<K> {
    pub(crate) low: K,
    pub(crate) high: K,
    /// Whether values equal to an end are counted rather than kept: slower, unless they are many.
    pub(crate) count_ends: bool,
    /// The fraction of the values to make room for at first.
    pub(crate) share: f64,
}

/// The values up to the end of a bracket, in ascending groups.
pub(crate) struct Sifted<K> {
    pub(crate) below: usize,
    pub(crate) at_low: usize,
    pub(crate) kept: Vec<K>,
    pub(crate) at_high: usize,
}

/// Gives `None` if a value is not finite.
pub(crate) fn sift<T: Element>(
    cpu: Cpu,
    x: &[T],
    bracket: Bracket<T::Key>,
) -> Option<Sifted<T::Key>> {
    cpu.fold_ranges(x.len(), GRAIN, |range| sift_part(cpu, &x[range], bracket), merge)
}

fn sift_part<T: Element>(cpu: Cpu, x: &[T], bracket: Bracket<T::Key>) -> Option<Sifted<T::Key>> {
    let Bracket { low, high, count_ends, share } = bracket;
    let mut room = (x.len() as f64 * share) as usize;
    // A pass that runs out of room still counts how much it needs, so there are at most two.
    loop {
        let mut kept = vec![T::Key::default(); room + MAX_VECTOR_BYTES / size_of::<T::Key>()];
        let [below, at_low, inside, at_high] = if count_ends {
            cpu.run(Sieve::<T, true> { x, low, high, kept: &mut kept })?
        } else {
            cpu.run(Sieve::<T, false> { x, low, high, kept: &mut kept })?
        };
        if inside <= room {
            kept.truncate(inside);
            return Some(Sifted { below, at_low, kept, at_high });
        }
        room = inside;
    }
}

fn merge<K: Copy>(earlier: Option<Sifted<K>>, later: Option<Sifted<K>>) -> Option<Sifted<K>> {
    let (mut all, later) = earlier.zip(later)?;
    all.below += later.below;
    all.at_low += later.at_low;
    all.kept.extend_from_slice(&later.kept);
    all.at_high += later.at_high;
    Some(all)
}

struct Sieve<'a, T: Element, const COUNT_ENDS: bool> {
    x: &'a [T],
    low: <T as Sealed>::Key,
    high: <T as Sealed>::Key,
    /// It ends with a spare vector.
    kept: &'a mut [<T as Sealed>::Key],
}

impl<T: Element, const COUNT_ENDS: bool> Kernel for Sieve<'_, T, COUNT_ENDS> {
    /// The sizes of the groups of [`Sifted`].
    type Output = Option<[usize; 4]>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let (low, high) = (simd.splat(self.low), simd.splat(self.high));
        let [mut below, mut at_low, mut at_high] = [Tally::new(simd); 3];
        let mut probes = [simd.splat(T::Key::default()); 2];
        let last_place = self.kept.len().checked_sub(simd.lanes::<T::Key>())?;
        let mut filled = 0;
        for_each_window(
            simd,
            self.x,
            #[inline(always)]
            |slot, x| {
                let keys = simd.load_as(x, 0);
                probes[slot] = Key::taint(probes[slot], keys);
                let is_below = keys.lt(low);
                below.add(keep_first(simd, is_below, x.len()));
                let inside = if COUNT_ENDS {
                    at_low.add(keep_first(simd, keys.eq(low), x.len()));
                    at_high.add(keep_first(simd, keys.eq(high), x.len()));
                    keys.gt(low) & keys.lt(high)
                } else {
                    !is_below & keys.le(high)
                };
                let inside = keep_first(simd, inside, x.len());
                let packed = inside.compress(keys);
                if filled <= last_place {
                    packed.store(self.kept, filled);
                }
                filled += inside.bits().count_ones() as usize;
            },
        );
        if probes[0].unordered(probes[1]).any() {
            return None;
        }
        let at_high = if self.low == self.high { 0 } else { at_high.total() };
        Some([below.total(), at_low.total(), filled, at_high])
    }
}
