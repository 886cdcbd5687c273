//! The divergence of one candidate, in a time that depends on its groups and not on its bins.
//!
//! Let h be the counts over their total, and Q the model. The divergence of keeping t bins is a
//! clipping term, which takes constant time, plus Σ (h·ln(h/Q) − h + Q) over the bins below t. No
//! term of that sum is negative, so a candidate can be dropped as soon as a part of it is too large.
//! Within a group Q is constant, so prefix sums leave two logarithms a group: one for its whole
//! bins, and one for the bin that it shares with the group before.

use alloc::boxed::Box;

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use super::{BINS, ln::ln, sum, zeroed};

/// The groups between two looks at the limit.
const BLOCK: usize = 16;
/// The most `f64` lanes of any back end.
const LANES: usize = gi_intrinsics::MAX_VECTOR_BYTES / 8;
/// Room for an entry at the end of the last bin, and for a whole vector from there.
const LEN: usize = BINS + LANES;

/// An occupied bin's share never underflows below this.
const LEAST_SHARE: f64 = 1e-290;
/// A difference of prefix sums that is smaller than this is rounding error.
const NEGLIGIBLE: f64 = 1e-30;

type Column = Box<[f64; LEN]>;

pub(super) struct Divergences {
    groups: usize,
    /// The bins from this one on are empty.
    end: usize,
    /// h.
    share: Column,
    /// Sums over the bins before each: of h, of h·ln h, and of those that are occupied.
    mass: Column,
    entropy: Column,
    occupied: Column,
    /// The clipping term, by the last bin that is kept.
    clipping: Column,
}

impl Divergences {
    pub(super) fn new(cpu: Cpu, counts: &[f64], groups: usize) -> Self {
        let mut this = Self {
            groups,
            end: counts.iter().rposition(|&count| count > 0.0).map_or(0, |last| last + 1),
            share: zeroed(),
            mass: zeroed(),
            entropy: zeroed(),
            occupied: zeroed(),
            clipping: zeroed(),
        };
        cpu.run(Shares { counts, tables: &mut this });
        this.accumulate();
        cpu.run(ClippingTerms(&mut this));
        this
    }

    /// Turns `entropy` into its prefix sums, and leaves in `clipping` the mass beyond each bin. That
    /// is summed from the top, because it must be accurate however small it is.
    fn accumulate(&mut self) {
        let (mut mass, mut entropy, mut occupied, mut beyond) = (0.0, 0.0, 0_i32, 0.0);
        for bin in 0..=BINS {
            let term = core::mem::replace(&mut self.entropy[bin], entropy);
            (self.mass[bin], self.occupied[bin]) = (mass, occupied.into());
            mass += self.share[bin];
            entropy += term;
            occupied += i32::from(self.share[bin] > 0.0);
            self.clipping[BINS - bin] = beyond;
            beyond += self.share[BINS - bin];
        }
    }

    /// The divergence of keeping `kept` bins, if it is below `limit`.
    #[inline]
    pub(super) fn below(&self, cpu: Cpu, kept: usize, limit: f64) -> Option<f64> {
        if self.clipping[kept - 1].max(0.0) >= limit {
            return None;
        }
        cpu.run(Candidate { tables: self, kept, limit })
    }
}

/// Fills `share`, and `entropy` with each bin's own h·ln h.
struct Shares<'a> {
    counts: &'a [f64],
    tables: &'a mut Divergences,
}

impl Kernel for Shares<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (counts, zero) = (&self.counts[..BINS], simd.splat(0.0));
        let total = simd.splat(sum(counts));
        for at in (0..BINS).step_by(simd.lanes::<f64>()) {
            let count = simd.load(counts, at);
            let share = count.gt(zero).select((count / total).max(simd.splat(LEAST_SHARE)), zero);
            share.store(&mut *self.tables.share, at);
            (share * ln(share)).store(&mut *self.tables.entropy, at);
        }
    }
}

/// Replaces each bin's mass beyond by its clipping term: what adding that mass to the bin adds to
/// the divergence.
struct ClippingTerms<'a>(&'a mut Divergences);

impl Kernel for ClippingTerms<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Divergences { groups, share, occupied, entropy, clipping, .. } = self.0;
        let (groups, zero) = (*groups, simd.splat(0.0));
        // The last group is `whole` bins and a `part` of the one before them. Its mass is summed
        // directly: it may be tiny, and its logarithm weighs as much as all that is clipped.
        for whole in 1..=BINS / groups {
            let candidates = whole * groups..((whole + 1) * groups).min(BINS + 1);
            for kept in candidates.clone().step_by(simd.lanes::<f64>()) {
                let part = counting_from(simd, kept - candidates.start) / simd.splat(groups as f64);
                let first = kept - whole;
                let before = simd.load(&**share, first - 1);
                let mut mass = part * before;
                for bin in first..kept {
                    mass += simd.load(&**share, bin);
                }
                let whole_bins = simd.load(&**occupied, kept) - simd.load(&**occupied, first);
                let density = mass / (whole_bins + before.gt(zero).select(part, zero));

                let (last, beyond) =
                    (simd.load(&**share, kept - 1), simd.load(&**clipping, kept - 1));
                let own = simd.load(&**entropy, kept) - simd.load(&**entropy, kept - 1);
                let term = (last + beyond) * ln(last + beyond) - own - beyond * ln(density);
                let term =
                    beyond.gt(zero).select(last.gt(zero).select(term, simd.splat(1.0)), zero);
                term.store(&mut clipping[..candidates.end - 1], kept - 1);
            }
        }
    }
}

#[inline(always)]
fn counting_from<S: Simd>(simd: S, first: usize) -> Vector<f64, S> {
    const COUNTING: [f64; LANES] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
    simd.splat(f64::from(first as i32)) + simd.load(&COUNTING, 0)
}

struct Candidate<'a> {
    tables: &'a Divergences,
    kept: usize,
    limit: f64,
}

impl Kernel for Candidate<'_> {
    type Output = Option<f64>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Option<f64> {
        let Self { tables, kept, limit } = self;
        let mut edges = Edges::new(tables.groups, kept);
        // Entry 0 is the density of the group before the block.
        let mut density = [0.0; BLOCK + 1];
        let mut terms = [0.0; BLOCK];
        let mut partial = tables.clipping[kept - 1];
        for first in (0..tables.groups).step_by(BLOCK) {
            let reached = edges.gather(tables, first);
            density[0] = density[BLOCK];
            for at in (0..BLOCK).step_by(simd.lanes::<f64>()) {
                let (left, right) = (edges.load(simd, at), edges.load(simd, at + 1));
                let mass = (right.mass - left.mass) + (right.partial_mass() - left.partial_mass());
                let width = right.occupied_width() - left.occupied_width();
                let floor = simd.splat(NEGLIGIBLE);
                (mass.max(floor) / width.max(floor)).store(&mut density, at + 1);
            }
            for at in (0..BLOCK).step_by(simd.lanes::<f64>()) {
                let (before, own) = (simd.load(&density, at), simd.load(&density, at + 1));
                let (left, right) = (edges.load(simd, at), edges.load(simd, at + 1));
                let shared = left.fraction * before + (simd.splat(1.0) - left.fraction) * own;
                let whole_bins = right.mass - left.mass - left.share;
                (left.share * ln(shared) + whole_bins * ln(own)).store(&mut terms, at);
            }
            partial -= sum(&terms);

            // So far Q and h differ in total only by the part of the next bin that was counted.
            let next = edges.share[BLOCK];
            let excess =
                if next > 0.0 { edges.fraction[BLOCK] * (next - density[BLOCK]) } else { 0.0 };
            let bound = partial + tables.entropy[reached] + excess;
            if bound >= limit {
                return None;
            }
            if reached >= tables.end.min(kept) {
                return Some(bound.max(0.0));
            }
        }
        None
    }
}

/// The edges of a block of groups: for each, how far into a bin it falls, and that bin's entries.
struct Edges {
    /// The distance between edges in bins, times 2³², rounded up.
    stride: u64,
    groups: usize,
    kept: usize,
    fraction: [f64; BLOCK + 1],
    share: [f64; BLOCK + 1],
    mass: [f64; BLOCK + 1],
    occupied: [f64; BLOCK + 1],
}

impl Edges {
    #[inline(always)]
    fn new(groups: usize, kept: usize) -> Self {
        let none = [0.0; BLOCK + 1];
        let stride = ((kept as u64) << 32).div_ceil(groups as u64);
        Self { stride, groups, kept, fraction: none, share: none, mass: none, occupied: none }
    }

    /// Looks up the edges from number `first` on, and returns the bin of the last. Groups past the
    /// final one are empty, and their two terms cancel.
    #[inline(always)]
    fn gather(&mut self, tables: &Divergences, first: usize) -> usize {
        let per_group = 1.0 / self.groups as f64;
        let mut bin = 0;
        for i in 0..=BLOCK {
            let edge = (first + i).min(self.groups);
            bin = ((edge as u64 * self.stride) >> 32) as usize;
            let remainder = edge * self.kept - bin * self.groups;
            self.fraction[i] = f64::from(remainder as i32) * per_group;
            self.share[i] = tables.share[bin];
            self.mass[i] = tables.mass[bin];
            self.occupied[i] = tables.occupied[bin];
        }
        bin
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, at: usize) -> Edge<S> {
        Edge {
            fraction: simd.load(&self.fraction, at),
            share: simd.load(&self.share, at),
            mass: simd.load(&self.mass, at),
            occupied: simd.load(&self.occupied, at),
        }
    }
}

#[derive(Clone, Copy)]
struct Edge<S: Simd> {
    fraction: Vector<f64, S>,
    share: Vector<f64, S>,
    mass: Vector<f64, S>,
    occupied: Vector<f64, S>,
}

impl<S: Simd> Edge<S> {
    /// Of the part of its bin that lies before it.
    #[inline(always)]
    fn partial_mass(self) -> Vector<f64, S> {
        self.fraction * self.share
    }

    /// How much of all that lies before it is occupied, in bins.
    #[inline(always)]
    fn occupied_width(self) -> Vector<f64, S> {
        let zero = self.share.simd().splat(0.0);
        self.occupied + self.share.gt(zero).select(self.fraction, zero)
    }
}
