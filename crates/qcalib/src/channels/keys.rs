//! A channel's values as a list of keys: making it, thinning it, and counting it into bins.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use gi_intrinsics::{Cpu, Kernel, MAX_VECTOR_BYTES, Simd, Vector};

use crate::{
    bins::{self, Bin, Key, NON_FINITE},
    bounds::{Bounds, Extremes},
    method::Omitted,
};

/// Zeros take a key that no finite value has, and all non-finite values take [`NON_FINITE`].
pub(super) const ZERO: Key = NON_FINITE + 1;

/// The most keys in a list. They take about as much memory as the pages that replace them.
pub(super) const MOST_KEYS: usize = 1 << 12;

/// Keys are thinned only within this many octaves. The squares of their middles have 18 bits each,
/// so [`MOST_KEYS`] of them then add up exactly in an `f64`: the same on every back end.
const EXACT_OCTAVES: usize = 11;

/// Writes the key of each value, and returns their bounds.
pub(super) fn of_values(cpu: Cpu, x: &[f32], keys: &mut [Key]) -> Bounds {
    let extremes = cpu.run(Encode { x, keys });
    Bounds::without_masks(extremes).unwrap_or_else(|| Bounds::of(cpu, x))
}

struct Encode<'a> {
    x: &'a [f32],
    keys: &'a mut [Key],
}

impl Kernel for Encode<'_> {
    /// Of the finite values.
    type Output = Extremes;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Extremes {
        let (lanes, nan) = (simd.lanes::<f32>(), simd.splat(f32::NAN));
        let (mut min, mut max) = (simd.splat(f32::INFINITY), simd.splat(f32::NEG_INFINITY));
        simd.for_each_block(
            (self.x, self.keys),
            2 * lanes,
            #[inline(always)]
            |_, (x, keys)| {
                let mut halves = [simd.splat(0); 2];
                for half in 0..2 {
                    let x = simd.load_or(x, half * lanes, nan);
                    let finite = x.abs().lt(simd.splat(f32::INFINITY)).select(x, nan);
                    (min, max) = (finite.min(min), finite.max(max));
                    let key = bins::keys_above(x, 0).cast().min(simd.splat(NON_FINITE.into()));
                    let key = x.eq(simd.splat(0.0)).cast().select(simd.splat(ZERO.into()), key);
                    // Narrowing saturates, and leaves a key alone only as a signed number.
                    halves[half] = key << 16 >> 16;
                }
                Vector::<i16, S>::narrow::<i32, 2>(halves).cast().store(keys, 0);
            },
        );
        Extremes::of_lanes(min, max)
    }
}

/// The bins of the non-zero finite values outside `gaps`, and the sums of those inside. A gap is the
/// keys of one sign, negative first.
pub(super) fn thinned(cpu: Cpu, keys: &[Key], gaps: [Range<Key>; 2]) -> (Vec<Bin>, Omitted) {
    let least = gaps[0].end.max(gaps[1].end).saturating_sub((EXACT_OCTAVES * bins::OCTAVE) as Key);
    let gaps = gaps.map(|gap| gap.start.max(least)..gap.end);
    let mut kept = Vec::with_capacity(keys.len() / 8);
    let omitted = cpu.run(Thin { keys, gaps, kept: &mut kept });
    (tally(&kept), omitted)
}

struct Thin<'a> {
    keys: &'a [Key],
    gaps: [Range<Key>; 2],
    kept: &'a mut Vec<Key>,
}

impl Kernel for Thin<'_> {
    type Output = Omitted;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Omitted {
        const BLOCK: usize = 512;
        let (lanes, zero) = (simd.lanes::<i32>(), simd.splat(0));
        let [negative, positive] = &self.gaps;
        let (mut all, mut negatives, mut squares) = (zero, zero, [simd.splat(0.0_f64); 2]);
        let mut packed = [0; BLOCK + MAX_VECTOR_BYTES];
        for block in self.keys.chunks(BLOCK) {
            let mut len = 0;
            simd.for_each_block(
                block,
                lanes,
                #[inline(always)]
                |_, keys| {
                    let mut key: Vector<i32, S> = simd.load_as(keys, 0);
                    if keys.len() < lanes {
                        key = simd.first_lanes(keys.len()).select(key, simd.splat(ZERO.into()));
                    }
                    let sign = key & simd.splat(1);
                    let is_positive = sign.eq(zero);
                    let start = is_positive.select(
                        simd.splat(positive.start.into()),
                        simd.splat(negative.start.into()),
                    );
                    let end = is_positive
                        .select(simd.splat(positive.end.into()), simd.splat(negative.end.into()));
                    let inside = key.ge(start) & key.lt(end);
                    all += inside.select(simd.splat(1), zero);
                    negatives += inside.select(sign, zero);
                    let middle = inside.select((key | simd.splat(1)) << 15, zero).cast::<f32>();
                    for half in 0..2 {
                        let middle = middle.widen::<f64>(half);
                        squares[half] = middle.mul_add(middle, squares[half]);
                    }
                    let stays = !inside & key.lt(simd.splat(NON_FINITE.into()));
                    stays.compress(key).store(&mut packed, len);
                    len += stays.bits().count_ones() as usize;
                },
            );
            self.kept.extend(packed[..len].iter().map(|&key| key as Key));
        }
        let (all, negatives) = (all.sum() as u64, negatives.sum() as u64);
        Omitted { counts: [negatives, all - negatives], energy: (squares[0] + squares[1]).sum() }
    }
}

/// The bins of `keys`, in order.
pub(super) fn tally(keys: &[Key]) -> Vec<Bin> {
    let keys = sorted(keys);
    // Written without a branch on whether a key repeats, which would be unpredictable.
    let mut bins = vec![Bin { key: 0, count: 0 }; keys.len()];
    let (mut at, mut count, mut previous) = (0, 0, keys.first().copied().unwrap_or_default());
    for key in keys {
        at += usize::from(key != previous);
        count = count * u64::from(key == previous) + 1;
        bins[at] = Bin { key, count };
        previous = key;
    }
    bins.truncate(at + 1);
    bins
}

fn sorted(keys: &[Key]) -> Vec<Key> {
    /// From this many keys on, a radix sort is faster than comparing.
    const MANY: usize = 128;
    let mut sorted = keys.to_vec();
    if keys.len() < MANY {
        sorted.sort_unstable();
    } else {
        let mut by_low_byte = keys.to_vec();
        sort_by_byte(keys, 0, &mut by_low_byte);
        sort_by_byte(&by_low_byte, 8, &mut sorted);
    }
    sorted
}

fn sort_by_byte(keys: &[Key], shift: u32, out: &mut [Key]) {
    let byte = |key: Key| usize::from((key >> shift) as u8);
    let mut starts = [0_u32; 256];
    keys.iter().for_each(|&key| starts[byte(key)] += 1);
    starts.iter_mut().fold(0, |before, start| before + core::mem::replace(start, before));
    for &key in keys {
        out[starts[byte(key)] as usize] = key;
        starts[byte(key)] += 1;
    }
}
