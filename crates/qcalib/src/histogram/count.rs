//! Counts magnitudes into linear bins: vectors work out a block's slots, and scalar code increments
//! them.
//!
//! A slot is half a bin. Rounding 2·position − ½ to nearest, ties to even, lands in the right bin
//! even from an exact edge, which saves a floor.

use alloc::boxed::Box;

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};
use qkernels::Float;

use super::{BINS, zeroed};
use crate::blocks::read_ahead;

const BLOCK: usize = 256;
/// The values that one thread takes at a time. They cannot overflow a counter.
const GRAIN: usize = 1 << 21;

/// The first slots fill up when there are zeros or outliers, and each increment of a counter waits
/// for the one before, so they have copies.
const CROWDED: usize = 4;
const COPIES: usize = 16;
/// The slot of the top itself follows the halves of the bins, and the copies follow that.
const FIRST_COPY: usize = 2 * BINS + CROWDED;
const SLOTS: usize = FIRST_COPY + CROWDED * COPIES;

/// The copy that each place in a block uses.
const COPY_AT: [i32; BLOCK] = {
    let mut copies = [0; BLOCK];
    let mut i = 0;
    while i < BLOCK {
        copies[i] = (FIRST_COPY + i % COPIES * CROWDED) as i32;
        i += 1;
    }
    copies
};

/// Adds `x` to `counts`, unless a value is NaN or of a magnitude above `top`. Says if it did.
pub(super) fn add_if_within<F: Float>(
    cpu: Cpu,
    x: &[F],
    top: f32,
    counts: &mut [f64; BINS],
) -> bool {
    let count = |x| {
        let mut counters = zeroed();
        cpu.run(Count { x, top, counters: &mut counters }).then_some(counters)
    };
    if x.len() <= GRAIN {
        return count(x).map(|counters| add_counters(&counters, counts)).is_some();
    }
    let of_part = |part| {
        let mut sums: Box<[f64; BINS]> = zeroed();
        add_counters(&*count(&x[part])?, &mut sums);
        Some(sums)
    };
    let batch = cpu.fold_ranges(x.len(), GRAIN, of_part, |earlier, later| {
        let mut sums = earlier?;
        add_counts(&*later?, &mut sums);
        Some(sums)
    });
    batch.map(|sums| add_counts(&sums, counts)).is_some()
}

fn add_counts(more: &[f64; BINS], counts: &mut [f64; BINS]) {
    counts.iter_mut().zip(more).for_each(|(count, more)| *count += more);
}

fn add_counters(counters: &[i32; SLOTS], counts: &mut [f64; BINS]) {
    let (halves, _) = counters.as_chunks::<2>();
    let mut extra = [0; CROWDED / 2];
    for (index, [low, high]) in halves[FIRST_COPY / 2..].iter().enumerate() {
        extra[index % (CROWDED / 2)] += low + high;
    }
    for (count, extra) in counts.iter_mut().zip(extra) {
        *count += f64::from(extra);
    }
    for (count, [low, high]) in counts.iter_mut().zip(halves) {
        *count += f64::from(low + high);
    }
    counts[BINS - 1] += f64::from(counters[2 * BINS]);
}

/// Two factors whose product takes a magnitude to its slot, as one could overflow. The second is
/// rounded up, so that a value on an edge never falls short of it.
fn slot_factors(top: f32) -> (f32, f32) {
    if top == 0.0 {
        return (0.0, 0.0);
    }
    let boost = if top < 1e-30 { (1_u64 << 63) as f32 } else { 1.0 };
    let exact = (2 * BINS) as f64 / f64::from(top * boost);
    let rounded = exact as f32;
    (boost, if f64::from(rounded) < exact { rounded.next_up() } else { rounded })
}

/// The bits of |x|, which order as the magnitudes do, with NaNs above infinity.
#[inline(always)]
fn magnitude_bits<F: Float, S: Simd>(simd: S, x: &[F], at: usize) -> Vector<i32, S> {
    simd.load_as::<f32, F>(x, at).abs().cast()
}

/// Stops and returns false at the first block with a value above the top.
struct Count<'a, F> {
    x: &'a [F],
    top: f32,
    counters: &'a mut [i32; SLOTS],
}

impl<F: Float> Kernel for Count<'_, F> {
    type Output = bool;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> bool {
        let Self { x, top, counters } = self;
        let (boost, factor) = slot_factors(top);
        let mut slots = [0_i32; BLOCK];
        let mut within = true;
        simd.for_each_block(
            x,
            BLOCK,
            #[inline(always)]
            |start, block| {
                if !within {
                    return;
                }
                let (mut largest, mut at) = (simd.splat(0), 0);
                while at < block.len() {
                    read_ahead(simd, x, start + at);
                    let bits = magnitude_bits(simd, block, at);
                    largest = largest.max(bits);
                    let position = bits.cast::<f32>() * simd.splat(boost) * simd.splat(factor);
                    let slot = (position - simd.splat(0.5)).round_to_i32();
                    let is_crowded = slot.lt(simd.splat(CROWDED as i32));
                    let copy = is_crowded.select(simd.load(&COPY_AT, at), simd.splat(0));
                    (slot + copy).store(&mut slots, at);
                    at += simd.lanes::<f32>();
                }
                within = !largest.gt(simd.splat(top).cast()).any();
                if within {
                    increment(&slots[..block.len()], counters);
                }
            },
        );
        within
    }
}

fn increment(slots: &[i32], counters: &mut [i32; SLOTS]) {
    let (groups, rest) = slots.as_chunks::<16>();
    for group in groups {
        group.iter().for_each(|&slot| counters[slot as usize] += 1);
    }
    rest.iter().for_each(|&slot| counters[slot as usize] += 1);
}

/// NaN if any value is.
pub(super) fn largest_magnitude<F: Float>(cpu: Cpu, x: &[F]) -> f32 {
    let bits = cpu.fold_ranges(x.len(), GRAIN, |part| cpu.run(Largest(&x[part])), i32::max);
    f32::from_bits(bits as u32)
}

struct Largest<'a, F>(&'a [F]);

impl<F: Float> Kernel for Largest<'_, F> {
    type Output = i32;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> i32 {
        let lanes = simd.lanes::<f32>();
        let mut largest = simd.splat(0);
        simd.for_each_block_interleaved(
            self.0,
            4 * lanes,
            #[inline(always)]
            |_, block| {
                let mut of_block = magnitude_bits(simd, block, 0);
                for i in 1..4 {
                    of_block = of_block.max(magnitude_bits(simd, block, i * lanes));
                }
                largest = largest.max(of_block);
            },
        );
        largest
            .fold_lanes(
                #[inline(always)]
                |a, b| a.max(b),
            )
            .first()
    }
}
