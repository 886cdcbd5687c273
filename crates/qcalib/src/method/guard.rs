//! The default method's protection for large values that pile up at the end of a tail.
//!
//! Squared error prices a value by its share of the data. That is right for a tail that thins out,
//! whose largest values are chance excursions. A transformer also has a few values per input that
//! are always there and always about as large, and the model fails without them. They show as a
//! pile at the very end of the tail, and their share says little: padding alone dilutes it tenfold.

use crate::distribution::Span;

/// With piles guarded, other clipping counts for this much of its squared error. Rounding disturbs
/// every value, and measured on whole models it does more harm than the same error in a few.
pub(super) const CLIPPING_WEIGHT: f64 = 0.5;

/// The tail is the values above this fraction of their side's extreme.
pub(super) const TAIL: f64 = 0.75;
/// The mean position in the tail, from 0 to 1, of a density that falls evenly to nothing. The
/// guard grows from there to its full strength at 1, where all values are at the very end.
const THINNING: f64 = 1.0 / 3.0;
/// A pile is priced as if it held this share of the tensor's energy...
const SHARE: f64 = 0.05;
/// ...but at most this many times its own, so that one stray value among billions is not a feature.
const MOST_BOOST: f64 = 30.0;

/// What it costs, beyond the squared error, to clip `side` to a fraction 1 − δ of its extreme,
/// divided by δ². `energy` is the tensor's sum of squares.
pub(super) fn price(side: &[Span], energy: f64) -> f64 {
    let Some(extreme) = side.last().map(|span| f64::from(span.high)) else { return 0.0 };
    let (mut count, mut sum, mut own_energy) = (0.0, 0.0, 0.0);
    for span in side.iter().rev().take_while(|span| span.middle() > TAIL * extreme) {
        count += span.weight();
        sum += span.weight() * span.middle();
        own_energy += span.weight() * span.middle() * span.middle();
    }
    // Only a subnormal's bin is so wide that its middle is not in the tail.
    if count == 0.0 {
        return 0.0;
    }
    let position = (sum / count / extreme - TAIL) / (1.0 - TAIL);
    let strength = ((position - THINNING) / (1.0 - THINNING)).max(0.0);
    strength * (SHARE * energy).min(MOST_BOOST * own_energy)
}
