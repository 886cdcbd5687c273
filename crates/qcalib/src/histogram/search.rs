//! Finds the candidate of the least divergence while working out few of them in full.

use gi_intrinsics::Cpu;

use super::{array::BINS, divergence::Divergences};

/// Divergences closer than this are equal as far as rounding lets us tell.
const TIE: f64 = 1e-11;

/// For a bound that prunes the others, one candidate from each stretch of the first length is tried,
/// and then one from each of the second around the best.
const STRETCHES: [usize; 2] = [128, 32];

/// The number of bins to keep, and its divergence. The 2048 `counts` must be valid, with a positive
/// sum, and there must be from 2 to 1024 `groups`.
pub(crate) fn least_divergence(cpu: Cpu, counts: &[f64], groups: usize) -> (usize, f64) {
    let divergences = Divergences::new(cpu, counts, groups);

    let (mut limit, mut promising) = (f64::INFINITY, groups..=BINS);
    for stretch in STRETCHES {
        for end in promising.clone().rev().step_by(stretch) {
            // In a sparse tail, most candidates end on an empty bin and cost 1.
            let start = end.saturating_sub(stretch - 1).max(groups);
            let probe = (start..end + 1).rfind(|&kept| counts[kept - 1] > 0.0).unwrap_or(end);
            if let Some(bound) = divergences.upper_bound(cpu, probe, limit).filter(|&b| b < limit) {
                limit = bound;
                promising = probe.saturating_sub(stretch).max(groups)..=(probe + stretch).min(BINS);
            }
        }
    }

    let mut best = (BINS, limit);
    for kept in groups..BINS + 1 {
        if let Some(divergence) = divergences.below(cpu, kept, limit) {
            (best, limit) = ((kept, divergence), divergence - TIE);
        }
    }
    best
}
