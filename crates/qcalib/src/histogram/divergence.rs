//! Tables that give a candidate's divergence in a time that depends on its groups, not its bins.
//!
//! Let h be the counts over their total, and Q the model. The divergence of keeping t bins is a
//! clipping term, which takes constant time, plus Σ (h·ln(h/Q) − h + Q) over the bins below t. No
//! term of that sum is negative, so a candidate can be dropped as soon as a part of it is too large.
//! Within a group Q is constant, so prefix sums leave two logarithms a group: one for its whole
//! bins, and one for the bin that it shares with the group before.

use alloc::boxed::Box;

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use super::{
    array::{BINS, sum, zeroed},
    ln::{ROUGH_ERROR, ln, rough_ln},
};

/// The most `f64` lanes of any back end.
const LANES: usize = gi_intrinsics::MAX_VECTOR_BYTES / 8;
/// Room for an entry at the end of the last bin, and for a whole vector from there.
const LEN: usize = BINS + LANES;

/// An occupied bin's share never underflows below this.
const LEAST_SHARE: f64 = 1e-290;

/// Twice the error of a sum of rough logarithms, whose weights add up to at most 1.
pub(super) const MARGIN: f64 = 2.0 * ROUGH_ERROR;

type Column = Box<[f64; LEN]>;

pub(super) struct Divergences {
    pub(super) groups: usize,
    /// The bins from this one on are empty.
    pub(super) end: usize,
    /// h.
    pub(super) share: Column,
    /// Sums over the bins before each: of h, of h·ln h, and of those that are occupied.
    pub(super) mass: Column,
    pub(super) entropy: Column,
    pub(super) occupied: Column,
    /// The clipping term, by the last bin that is kept.
    pub(super) clipping: Column,
    /// That plus the terms of the first group's whole bins, where a spike of zeros would be.
    pub(super) floor: Column,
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
        let per_group = simd.splat(1.0 / groups as f64);
        // For these candidates, a group is `whole` bins and a `part` of another.
        for whole in 1..=BINS / groups {
            let candidates = whole * groups..((whole + 1) * groups).min(BINS + 1);
            let head = Head {
                mass: simd.splat(mass[whole]),
                width: simd.splat(occupied[whole]),
                entropy: simd.splat(entropy[whole]),
                next: simd.splat(share[whole]),
            };
            // The part can only move Q away from the whole bins' own mean.
            let least_head = head.terms(zero);
            for kept in candidates.clone().step_by(simd.lanes::<f64>()) {
                let last = simd.load(&**share, kept - 1);
                let beyond = simd.load(&**clipping, kept - 1);
                let (mut term, mut head_terms) = (beyond.gt(zero).select(one, zero), least_head);
                if (last.gt(zero) | beyond.eq(zero)).any() {
                    let part = counting_from(simd, kept - candidates.start) * per_group;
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
                    head_terms = head.terms(part);
                }
                term.store(&mut clipping[..candidates.end - 1], kept - 1);
                (term + head_terms).max(zero).store(&mut **floor, kept - 1);
            }
        }
    }
}

/// Sums over the whole bins of the first group, and the share of the bin after them.
struct Head<S: Simd> {
    mass: Vector<f64, S>,
    width: Vector<f64, S>,
    entropy: Vector<f64, S>,
    next: Vector<f64, S>,
}

impl<S: Simd> Head<S> {
    /// Just under those bins' terms, when the group also has a `part` of the next.
    #[inline(always)]
    fn terms(&self, part: Vector<f64, S>) -> Vector<f64, S> {
        let (simd, model) = (part.simd(), density(self.mass, self.width, part, self.next));
        let terms =
            self.entropy - self.mass * (rough_ln(model) + simd.splat(1.0)) + self.width * model;
        (terms - simd.splat(MARGIN)).max(simd.splat(0.0))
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
