//! How a range sits on a grid.

use qkernels::{Grid, Range};

use crate::bounds::Extremes;

/// The range between finite, ordered `ends`, mirrored if the grid is symmetric.
pub(crate) fn fitted(ends: Extremes, grid: Grid) -> Range {
    let reach = ends.magnitude();
    let (low, high) = if grid.is_symmetric() { (-reach, reach) } else { (ends.min, ends.max) };
    Range::new(low + 0.0, high + 0.0).expect("every method returns finite, ordered ends")
}

/// The number of steps from the least code to the greatest.
pub(super) fn steps(grid: Grid) -> u32 {
    grid.greatest().abs_diff(grid.least())
}

/// Whether `choose_params` would give up on the range and return a scale of 1.
pub(super) fn underflows(range: Range, grid: Grid) -> bool {
    let width = f64::from(range.high().max(0.0)) - f64::from(range.low().min(0.0));
    width / f64::from(steps(grid)) < f64::from(f32::MIN_POSITIVE)
}
