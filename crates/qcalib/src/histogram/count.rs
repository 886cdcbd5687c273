//! Counts magnitudes into linear bins.
//!
//! A slot is half a bin. Rounding 2·position − ½ to nearest, ties to even, lands in the right bin
//! even from an exact edge, which saves a floor.

use alloc::boxed::Box;

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};
use qkernels::Float;

use super::array::{BINS, zeroed};
use crate::tally::{self, GROUP, Tally};

/// The values that one thread takes at a time. They cannot overflow a counter.
const GRAIN: usize = 1 << 21;

/// This many slots fill up when there are zeros or outliers, so each place has a copy of them.
const CROWDED: usize = 4;
/// The halves of the bins are followed by a slot for the top itself, an unused one, and the copies.
const TOP: usize = 2 * BINS;
const FIRST_COPY: usize = TOP + 2;
const SLOTS: usize = FIRST_COPY + CROWDED * GROUP;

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
    counts[BINS - 1] += f64::from(counters[TOP]);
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
fn magnitude_bits<S: Simd>(x: Vector<f32, S>) -> Vector<i32, S> {
    x.abs().cast()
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
        let mut halves = Halves { top, boost, factor, counters, largest: simd.splat(0) };
        tally::run(simd, x, &mut halves);
        !halves.must_stop()
    }
}

struct Halves<'a, S: Simd> {
    top: f32,
    boost: f32,
    factor: f32,
    counters: &'a mut [i32; SLOTS],
    largest: Vector<i32, S>,
}

impl<S: Simd> Tally<S> for Halves<'_, S> {
    const UNUSED: u32 = TOP as u32 + 1;

    #[inline(always)]
    fn slots(&mut self, x: Vector<f32, S>, places: Vector<u32, S>) -> Vector<u32, S> {
        let (simd, bits) = (x.simd(), magnitude_bits(x));
        self.largest = self.largest.max(bits);
        let position = bits.cast::<f32>() * simd.splat(self.boost) * simd.splat(self.factor);
        let slots = (position - simd.splat(0.5)).round_to_i32();
        let copies = places * simd.splat(CROWDED as u32) + simd.splat(FIRST_COPY as u32);
        slots.cast() + slots.lt(simd.splat(CROWDED as i32)).cast().select(copies, simd.splat(0))
    }

    /// A value above the top may have any slot, but then all counts are dropped.
    #[inline(always)]
    fn increment(&mut self, slot: u32) {
        if let Some(counter) = self.counters.get_mut(slot as usize) {
            *counter += 1;
        }
    }

    #[inline(always)]
    fn must_stop(&self) -> bool {
        self.largest.gt(self.largest.simd().splat(self.top).cast()).any()
    }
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
                let mut of_block = magnitude_bits(simd.load_as(block, 0));
                for i in 1..4 {
                    of_block = of_block.max(magnitude_bits(simd.load_as(block, i * lanes)));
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
