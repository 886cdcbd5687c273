//! Values spread evenly over an interval, and their counts in linear bins.

/// `count` values spread evenly from `low` to `high`, which may be equal.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) low: f32,
    pub(crate) high: f32,
    pub(crate) count: u64,
}

impl Span {
    pub(crate) fn weight(self) -> f64 {
        self.count as f64
    }

    pub(crate) fn ends(self) -> (f64, f64) {
        (self.low.into(), self.high.into())
    }

    pub(crate) fn middle(self) -> f64 {
        let (low, high) = self.ends();
        (low + high) / 2.0
    }

    pub(super) fn mean_square_from(self, origin: f64) -> f64 {
        let (low, high) = self.ends();
        mean_square(low - origin, high - origin)
    }

    pub(crate) fn negated(self) -> Self {
        Self { low: 0.0 - self.high, high: 0.0 - self.low, count: self.count }
    }
}

/// Of values spread evenly from `low` to `high`.
pub(super) fn mean_square(low: f64, high: f64) -> f64 {
    (low * low + low * high + high * high) / 3.0
}

/// Adds the spans to equal bins from `low` to `high`, dropping what lies outside.
pub(crate) fn spread(spans: impl Iterator<Item = Span>, low: f32, high: f32, bins: &mut [f64]) {
    let Some(last) = bins.len().checked_sub(1) else { return };
    let (origin, end) = (f64::from(low), bins.len() as f64);
    let width = (f64::from(high) - origin).max(f64::MIN_POSITIVE);
    // Dividing keeps a value on a bin's edge exactly there, so that no sliver marks its neighbour
    // as occupied.
    let position = |x: f32| (f64::from(x) - origin) / width * end;
    spans.filter(|span| span.high >= low && span.low <= high).for_each(|span| {
        let (from, to) = (position(span.low), position(span.high));
        let first = (from as usize).min(last);
        if from >= 0.0 && to <= first as f64 + 1.0 {
            bins[first] += span.weight();
            return;
        }
        let density = span.weight() / (to - from);
        let mut edge = first as f64;
        for count in &mut bins[first..=(to as usize).min(last)] {
            *count += density * (to.min(edge + 1.0) - from.max(edge));
            edge += 1.0;
        }
    });
}
