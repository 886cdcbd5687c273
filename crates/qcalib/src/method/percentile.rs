//! The `percentile` method.

use qkernels::Grid;

use crate::{Distribution, bounds::Extremes, distribution::Span};

pub(super) fn choose(values: &Distribution, percent: f64, grid: Grid) -> Extremes {
    let lost = (values.count() - 1) as f64 * ((100.0 - percent) / 100.0);
    if grid.is_symmetric() {
        let max = from_the_top(values.magnitudes().into_iter().rev(), lost);
        return Extremes { min: -max, max };
    }
    let max = from_the_top(values.spans().rev(), lost / 2.0);
    let min = -from_the_top(values.spans().map(Span::negated), lost / 2.0);
    Extremes { min: min.min(max), max }
}

/// The value of a fractional `rank`, 0 being the greatest, between its neighbours as in NumPy.
fn from_the_top(descending: impl Iterator<Item = Span>, rank: f64) -> f32 {
    let ranks = [rank as u64, rank as u64 + 1];
    let mut found = [0.0; 2];
    let mut above = 0;
    for span in descending {
        let (low, high) = span.ends();
        // A later span overwrites this unless the rank lies in this one.
        for (value, rank) in found.iter_mut().zip(ranks) {
            if let Some(within) = rank.checked_sub(above) {
                let depth = if rank == 0 { 0.0 } else { (within as f64 + 0.5) / span.weight() };
                *value = high - depth.min(1.0) * (high - low);
            }
        }
        above += span.count;
        if above > ranks[1] {
            break;
        }
    }
    (found[0] + (rank - ranks[0] as f64) * (found[1] - found[0])) as f32
}
