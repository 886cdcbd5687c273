//! Finds the candidate of the least divergence while working out few of them in full.

use gi_intrinsics::Cpu;

use super::{BINS, divergence::Divergences};

/// Divergences closer than this are equal as far as rounding lets us tell.
const TIE: f64 = 1e-11;

/// One candidate from each stretch of this many is tried first, for a bound that prunes the others.
const STRETCH: usize = 128;

/// The number of bins to keep, and its divergence. The 2048 `counts` must be valid, with a positive
/// sum, and there must be from 2 to 1024 `groups`.
pub(crate) fn least_divergence(cpu: Cpu, counts: &[f64], groups: usize) -> (usize, f64) {
    let divergences = Divergences::new(cpu, counts, groups);

    let mut limit = f64::INFINITY;
    for end in (groups..=BINS).rev().step_by(STRETCH) {
        // In a sparse tail, most candidates end on an empty bin and cost 1.
        let stretch = end.saturating_sub(STRETCH - 1).max(groups)..=end;
        let probe = stretch.rev().find(|&kept| counts[kept - 1] > 0.0).unwrap_or(end);
        if let Some(divergence) = divergences.below(cpu, probe, limit) {
            limit = divergence;
        }
    }

    limit += TIE;
    let mut best = (BINS, limit);
    for kept in groups..=BINS {
        if let Some(divergence) = divergences.below(cpu, kept, limit) {
            (best, limit) = ((kept, divergence), divergence - TIE);
        }
    }
    best
}
