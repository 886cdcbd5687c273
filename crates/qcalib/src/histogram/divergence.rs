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
const BLOCK: usize = 32;
/// The most `f64` lanes of any back end.
const LANES: usize = gi_intrinsics::MAX_VECTOR_BYTES / 8;
/// Room for an entry at the end of the last bin, and for a whole vector from there.
const LEN: usize = BINS + LANES;

/// An occupied bin's share never underflows below this.
const LEAST_SHARE: f64 = 1e-290;
/// A difference of prefix sums that is smaller than this is rounding error.
const NEGLIGIBLE: f64 = 1e-30;

/// More than the rounding error by which two ways to sum the same terms can differ.
const ROUNDING: f64 = 1e-12;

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
    /// That plus the terms of the first group's whole bins, where a spike of zeros would be.
    floor: Column,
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
            floor: zeroed(),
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
        if self.floor[kept - 1] >= limit {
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
/// the divergence. Fills `floor`.
struct ClippingTerms<'a>(&'a mut Divergences);

impl Kernel for ClippingTerms<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Divergences { groups, share, mass, occupied, entropy, clipping, floor, .. } = self.0;
        let (groups, zero, one) = (*groups, simd.splat(0.0), simd.splat(1.0));
        // For these candidates, a group is `whole` bins and a `part` of another.
        for whole in 1..=BINS / groups {
            let candidates = whole * groups..((whole + 1) * groups).min(BINS + 1);
            let [head_mass, head_width, head_entropy, after_head] =
                [mass[whole], occupied[whole], entropy[whole], share[whole]];
            for kept in candidates.clone().step_by(simd.lanes::<f64>()) {
                let last = simd.load(&**share, kept - 1);
                let beyond = simd.load(&**clipping, kept - 1);
                let mut term = beyond.gt(zero).select(one, zero);
                let part = counting_from(simd, kept - candidates.start) / simd.splat(groups as f64);
                if last.gt(zero).any() {
                    // The last group's mass is summed directly: it may be tiny, and its logarithm
                    // weighs as much as all that is clipped.
                    let first = kept - whole;
                    let mut tail_mass = zero;
                    for bins in share[first..kept + LANES - 1].windows(LANES) {
                        tail_mass += simd.load(bins, 0);
                    }
                    let tail_width = simd.load(&**occupied, kept) - simd.load(&**occupied, first);
                    let tail = density(tail_mass, tail_width, part, simd.load(&**share, first - 1));
                    let own = simd.load(&**entropy, kept) - simd.load(&**entropy, kept - 1);
                    let added = (last + beyond) * ln(last + beyond) - own - beyond * ln(tail);
                    term = (last.gt(zero) & beyond.gt(zero)).select(added, term);
                }
                term.store(&mut clipping[..candidates.end - 1], kept - 1);

                let (mass, width) = (simd.splat(head_mass), simd.splat(head_width));
                let head = density(mass, width, part, simd.splat(after_head));
                let head_terms = simd.splat(head_entropy) - mass * (ln(head) + one) + width * head;
                (term + head_terms - simd.splat(ROUNDING)).max(zero).store(&mut **floor, kept - 1);
            }
        }
    }
}

/// Q in a group of some whole bins, and a `part` of one that holds `share`.
#[inline(always)]
fn density<S: Simd>(
    mass: Vector<f64, S>,
    occupied: Vector<f64, S>,
    part: Vector<f64, S>,
    share: Vector<f64, S>,
) -> Vector<f64, S> {
    let (zero, least) = (part.simd().splat(0.0), part.simd().splat(LEAST_SHARE));
    (mass + part * share) / (occupied + share.gt(zero).select(part, zero)).max(least)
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
        loop {
            let reached = edges.advance(tables);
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
            let excess = if next > 0.0 {
                edges.load(simd, BLOCK).fraction.first() * (next - density[BLOCK])
            } else {
                0.0
            };
            let bound = partial + tables.entropy[reached] + excess;
            if bound >= limit {
                return None;
            }
            if reached >= tables.end.min(kept) {
                return Some(bound.max(0.0));
            }
        }
    }
}

/// The edges of a block of groups: for each, where it falls, and the entries of that bin.
struct Edges {
    /// The width of a group, rounded up, and the end of the last one.
    stride: u64,
    end: u64,
    position: [u64; BLOCK + 1],
    share: [f64; BLOCK + 1],
    mass: [f64; BLOCK + 1],
    occupied: [f64; BLOCK + 1],
}

impl Edges {
    /// Positions are in bins, with as many bits after the point as an `f64` has.
    const POINT: u32 = 52;

    #[inline(always)]
    fn new(groups: usize, kept: usize) -> Self {
        let (none, end) = ([0.0; BLOCK + 1], (kept.min(BINS) as u64) << Self::POINT);
        let (stride, position) = (end.div_ceil(groups as u64), [0; BLOCK + 1]);
        Self { stride, end, position, share: none, mass: none, occupied: none }
    }

    /// Moves on to the next block, and returns the bin of its last edge. Groups past the final one
    /// are empty, and their two terms cancel.
    #[inline(always)]
    fn advance(&mut self, tables: &Divergences) -> usize {
        let mut next = self.position[BLOCK];
        for i in 0..=BLOCK {
            let position = next.min(self.end);
            let bin = (position >> Self::POINT) as usize;
            self.position[i] = position;
            self.share[i] = tables.share[bin];
            self.mass[i] = tables.mass[bin];
            self.occupied[i] = tables.occupied[bin];
            next = position + self.stride;
        }
        (self.position[BLOCK] >> Self::POINT) as usize
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, at: usize) -> Edge<S> {
        let mantissa = simd.load(&self.position, at) & simd.splat((1 << Self::POINT) - 1);
        Edge {
            fraction: (mantissa.cast() | simd.splat(1.0)) - simd.splat(1.0),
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
