//! Sums one candidate's divergence, group by group.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use super::{
    array::{BINS, sum},
    divergence::{Divergences, MARGIN},
    ln::{ln, rough_ln},
};

/// The groups between two looks at the limit.
const BLOCK: usize = 32;
/// A difference of prefix sums that is smaller than this is rounding error.
const NEGLIGIBLE: f64 = 1e-30;

impl Divergences {
    /// The divergence of keeping `kept` bins, if it is below `limit`: the same on every back end.
    #[inline]
    pub(super) fn below(&self, cpu: Cpu, kept: usize, limit: f64) -> Option<f64> {
        self.upper_bound(cpu, kept, limit)?;
        cpu.run(Candidate::<false> { tables: self, kept, limit })
    }

    /// A little more than that divergence, unless it is clearly above `limit`.
    #[inline]
    pub(super) fn upper_bound(&self, cpu: Cpu, kept: usize, limit: f64) -> Option<f64> {
        if self.floor[kept - 1] >= limit {
            return None;
        }
        let rough = cpu.run(Candidate::<true> { tables: self, kept, limit: limit + MARGIN })?;
        Some(rough + MARGIN)
    }
}

/// The divergence of keeping `kept` bins, or `None` as soon as it is known to reach `limit`.
struct Candidate<'a, const ROUGH: bool> {
    tables: &'a Divergences,
    kept: usize,
    limit: f64,
}

impl<const ROUGH: bool> Kernel for Candidate<'_, ROUGH> {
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
            let mut rough_sum = simd.splat(0.0);
            for at in (0..BLOCK).step_by(simd.lanes::<f64>()) {
                let (before, own) = (simd.load(&density, at), simd.load(&density, at + 1));
                let (left, right) = (edges.load(simd, at), edges.load(simd, at + 1));
                let shared = before * left.fraction + own * (simd.splat(1.0) - left.fraction);
                let whole_bins = right.mass - left.mass - left.share;
                if ROUGH {
                    rough_sum += left.share.mul_add(rough_ln(shared), whole_bins * rough_ln(own));
                } else {
                    (left.share * ln(shared) + whole_bins * ln(own)).store(&mut terms, at);
                }
            }
            partial -= if ROUGH {
                rough_sum
                    .fold_lanes(
                        #[inline(always)]
                        |a, b| a + b,
                    )
                    .first()
            } else {
                sum(&terms)
            };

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
        for i in 0..BLOCK + 1 {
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
