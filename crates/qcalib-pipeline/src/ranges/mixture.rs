//! Finds tensors that join values of two very different sizes, as a detector joins boxes in pixels
//! and scores under 1. The SQNR of the whole says nothing of what the small ones lose.

use qcalib::{Distribution, Range};

/// Values within this many steps of zero keep next to nothing, and those beyond that many are fine.
const SMALL_STEPS: f32 = 2.0;
const LARGE_STEPS: f32 = 16.0;
/// The small values are at least this share of the non-zero ones, and this many.
const LEAST_SHARE: f64 = 0.02;
const LEAST_COUNT: f64 = 4.0;
/// They lie this many times as densely as those between the two sizes.
const CROWDING: f64 = 10.0;

/// The share of the non-zero values that are small, if they are a population of their own.
///
/// After a softmax or a GELU most values are small too, but there the rest thin out from them.
pub(super) fn crushed_share(values: &Distribution, step: f32) -> Option<f64> {
    // Among probabilities, next to nothing is what a small one means.
    if values.min() >= -1.0 && values.max() <= 1.0 {
        return None;
    }
    let zeros = values.sparsity() * values.count() as f64;
    let within = |steps: f32| {
        let mut count = [0.0];
        values.histogram(Range::new(-steps * step, steps * step).ok()?, &mut count);
        Some(count[0] - zeros)
    };
    let (non_zero, small) = (values.count() as f64 - zeros, within(SMALL_STEPS)?);
    let between = within(LARGE_STEPS)? - small;
    let density = between * f64::from(SMALL_STEPS / (LARGE_STEPS - SMALL_STEPS));
    let is_apart = small >= CROWDING * density && non_zero - small > 2.0 * between;
    (is_apart && small >= LEAST_COUNT.max(LEAST_SHARE * non_zero)).then(|| small / non_zero)
}
