//! Which values count, and the rule that finds attention masks.

use super::span::Span;
use crate::bounds::GREATEST_MASK;

/// A mask is at least this many times as large as every value that is kept.
const GAP: f32 = 32.0;
/// Masks are at least one in this many values, unless they are as large as [`CERTAIN_MASK`].
const RAREST: u64 = 1024;
const CERTAIN_MASK: f32 = (1 << 29) as f32;

/// Which of a collector's values a [`Distribution`](crate::Distribution) holds. By default masks are left out, and a
/// NaN or infinity is an error.
///
/// # Masks
/// Attention scores carry masks such as −10⁴ or `f32::MIN`, which would take the whole range.
/// Going down from zero, masks begin at the first negative value that
/// - is −4096 or less, and 32 times as large as any greater value, of which one must be non-zero;
/// - with those below it makes up 1/1024 of the finite values, or else is −2²⁹ or less.
///
/// Values are judged by the edges of their bins. A tensor of nothing but zeros and one mask value
/// keeps it, and a mask as small as −100 is not found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub(super) keep_masks: bool,
    pub(super) skip_non_finite: bool,
}

impl Filter {
    /// Whether masks count as ordinary values. Keep them for weights, which have none.
    #[must_use]
    pub fn keep_masks(self, keep: bool) -> Self {
        Self { keep_masks: keep, ..self }
    }

    /// Whether NaNs and infinities are left out instead of being an error.
    #[must_use]
    pub fn skip_non_finite(self, skip: bool) -> Self {
        Self { skip_non_finite: skip, ..self }
    }
}

/// The greatest of `count` values that is a mask, if there are any. `negative` has the magnitudes
/// below zero, from zero outwards.
pub(super) fn mask_cutoff(negative: &[Span], count: u64, max: f32) -> Option<f32> {
    let mut beyond: u64 = negative.iter().map(|span| span.count).sum();
    let mut reach = max.max(0.0);
    for span in negative {
        let stands_apart = reach > 0.0 && -span.low <= GREATEST_MASK && span.low >= GAP * reach;
        if stands_apart && (beyond >= count.div_ceil(RAREST) || span.low >= CERTAIN_MASK) {
            return Some(-span.low);
        }
        beyond -= span.count;
        reach = reach.max(span.high);
    }
    None
}
