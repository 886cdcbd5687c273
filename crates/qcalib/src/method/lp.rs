//! The range with the least expected Σ|error|^p: the `lp` and `mse` methods, and the default.
//!
//! A bin's values stand at its middle. Errors are in units of the largest magnitude, so that no
//! power overflows.

use alloc::vec::Vec;
use core::ops::Range;

use qkernels::Grid;

use super::guard;
use crate::{
    Distribution,
    bins::{self, Key},
    bounds::Extremes,
    distribution::Span,
};

/// Candidate i keeps 2^(−i/32) of an extreme.
const CANDIDATES: usize = 193;
const PER_OCTAVE: f64 = 32.0;

#[derive(Clone, Copy)]
pub(super) enum Loss {
    Power(f64),
    /// Squared error, with clipping priced by [`guard`].
    Guarded,
}

/// The values in the [`gaps`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Omitted {
    /// Below zero, and above.
    pub(crate) counts: [u64; 2],
    /// The sum of their squares.
    pub(crate) energy: f64,
}

/// The keys, below zero and above, of the values that no candidate rounds to zero or clips.
pub(super) fn gaps(ends: Extremes, count: usize, loss: Loss, grid: Grid) -> [Range<Key>; 2] {
    let half_step = f64::from(ends.magnitude()) / f64::from(super::fit::steps(grid));
    // Cut by more, the extreme alone costs more than rounding all values: the candidates end there.
    let (cut, tail) = match loss {
        Loss::Power(power) => (half_step * libm::pow(count as f64, 1.0 / power), 1.0),
        Loss::Guarded => {
            (half_step * libm::sqrt(count as f64 / guard::CLIPPING_WEIGHT), guard::TAIL)
        }
    };
    // Two bins more at either end make up for values standing at the middles of theirs.
    let key = |magnitude: f64| bins::key_of(magnitude.max(0.0) as f32) & !1;
    // If all values have one sign, the least of them narrows its bin.
    let start = key(half_step.max(ends.min.max(-ends.max).into())) + 4;
    [-ends.min, ends.max]
        .map(f64::from)
        .map(|extreme| start..key((extreme - cut).min(tail * extreme)).saturating_sub(4))
}

/// Some value must be non-zero. Ties go to the widest negative end, then the widest positive one.
pub(super) fn choose(values: &Distribution, omitted: Omitted, loss: Loss, grid: Grid) -> Extremes {
    let top = f64::from(values.extremes().magnitude());
    let steps = f64::from(super::fit::steps(grid));
    let (power, energy) = match loss {
        Loss::Power(power) => (power, None),
        Loss::Guarded => {
            let squares = |span: &Span| span.weight() * span.middle() * span.middle();
            let known: f64 = values.negative.iter().chain(&values.positive).map(squares).sum();
            (2.0, Some(known + omitted.energy))
        }
    };
    let norm = Norm { power, per_unit: 1.0 / top };
    let sides = [0, 1].map(|sign| {
        let spans = [&values.negative, &values.positive][sign];
        let price = energy.map(|energy| guard::price(spans, energy) / (top * top));
        let side = Side::new(spans, norm, price, top / steps);
        Side { count: side.count + omitted.counts[sign], ..side }
    });
    let rounding = |width: f64| {
        let half_step = width / steps / 2.0;
        let uniform = norm.of(half_step) / (power + 1.0);
        sides[0].rounding(half_step, uniform) + sides[1].rounding(half_step, uniform)
    };

    let (low, high) = if grid.is_symmetric() {
        let clipping = |end| sides[0].clipping(end) + sides[1].clipping(end);
        let ends = candidates(top, rounding(2.0 * top), clipping);
        let (end, _) = cheapest(&ends, 0.0, f64::INFINITY, |end| rounding(2.0 * end));
        (end, end)
    } else {
        cheapest_pair(&sides, rounding)
    };
    Extremes { min: -low as f32, max: high as f32 }
}

fn cheapest_pair(sides: &[Side; 2], rounding: impl Fn(f64) -> f64) -> (f64, f64) {
    let unclipped = rounding(sides[0].extreme + sides[1].extreme);
    let [lows, highs] =
        sides.each_ref().map(|side| candidates(side.extreme, unclipped, |end| side.clipping(end)));
    // Whatever the low end, the rest costs at least this.
    let narrowest = lows.last().map_or(0.0, |low| low.end);
    let (_, floor) = cheapest(&highs, 0.0, f64::INFINITY, |high| rounding(narrowest + high));

    let (mut best, mut least) = ((0.0, 0.0), f64::INFINITY);
    for low in &lows {
        if low.clipping + floor >= least {
            break;
        }
        let (high, cost) = cheapest(&highs, low.clipping, least, |high| rounding(low.end + high));
        if cost < least {
            (best, least) = ((low.end, high), cost);
        }
    }
    best
}

/// An end of the range, and the cost of what lies beyond it.
struct Candidate {
    end: f64,
    clipping: f64,
}

/// From `extreme` inwards, until clipping alone costs more than `limit`.
fn candidates(extreme: f64, limit: f64, clipping: impl Fn(f64) -> f64) -> Vec<Candidate> {
    (0..if extreme > 0.0 { CANDIDATES } else { 1 })
        .map(|i| extreme * libm::exp2(-(i as f64) / PER_OCTAVE))
        .map(|end| Candidate { end, clipping: clipping(end) })
        .take_while(|candidate| candidate.clipping <= limit)
        .collect()
}

/// The first end with the least total cost, and that cost; or `limit` if none is below it.
fn cheapest(
    candidates: &[Candidate],
    fixed: f64,
    limit: f64,
    rounding: impl Fn(f64) -> f64,
) -> (f64, f64) {
    let (mut best, mut least) = (0.0, limit);
    for candidate in candidates {
        let clipping = fixed + candidate.clipping;
        if clipping >= least {
            break;
        }
        let cost = clipping + rounding(candidate.end);
        if cost < least {
            (best, least) = (candidate.end, cost);
        }
    }
    (best, least)
}

#[derive(Clone, Copy)]
struct Norm {
    power: f64,
    per_unit: f64,
}

impl Norm {
    fn of(self, error: f64) -> f64 {
        let error = error * self.per_unit;
        if self.power == 2.0 { error * error } else { libm::pow(error, self.power) }
    }
}

/// The magnitudes of one sign.
struct Side<'a> {
    spans: &'a [Span],
    extreme: f64,
    norm: Norm,
    guard_price: Option<f64>,
    count: u64,
    /// For each span that could round to zero: its middle, and sums over it and those before.
    lost: Vec<Lost>,
}

#[derive(Clone, Copy, Default)]
struct Lost {
    middle: f64,
    count: u64,
    cost: f64,
}

impl<'a> Side<'a> {
    fn new(spans: &'a [Span], norm: Norm, guard_price: Option<f64>, widest_half_step: f64) -> Self {
        let small = spans.partition_point(|span| span.middle() < widest_half_step);
        let mut sums = Lost::default();
        let lost = spans[..small].iter().map(|span| {
            let cost = sums.cost + span.weight() * norm.of(span.middle());
            sums = Lost { middle: span.middle(), count: sums.count + span.count, cost };
            sums
        });
        Self {
            spans,
            extreme: spans.last().map_or(0.0, |span| span.high.into()),
            norm,
            guard_price,
            count: spans.iter().map(|span| span.count).sum(),
            lost: lost.collect(),
        }
    }

    fn clipping(&self, end: f64) -> f64 {
        if end >= self.extreme {
            return 0.0;
        }
        let beyond = self.spans.iter().rev().take_while(|span| span.middle() > end);
        let errors: f64 =
            beyond.map(|span| span.weight() * self.norm.of(span.middle() - end)).sum();
        let cut = 1.0 - end / self.extreme;
        self.guard_price.map_or(errors, |price| guard::CLIPPING_WEIGHT * errors + price * cut * cut)
    }

    /// Values under half a step are lost whole, and each other one costs `uniform`.
    fn rounding(&self, half_step: f64, uniform: f64) -> f64 {
        let small = self.lost.partition_point(|lost| lost.middle < half_step);
        let lost = self.lost[..small].last().copied().unwrap_or_default();
        lost.cost + (self.count - lost.count) as f64 * uniform
    }
}
