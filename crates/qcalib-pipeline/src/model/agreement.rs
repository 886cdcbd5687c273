//! How close two versions of a tensor are, summed over runs.

use super::result::OutputFigures;

/// A last axis this long is a language model's vocabulary.
const VOCABULARY: usize = 4096;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Agreement {
    pub(super) values: usize,
    signal: f64,
    other: f64,
    product: f64,
    noise: f64,
    rows: usize,
    same_top: usize,
    divergence: Option<f64>,
    is_integer: bool,
    reshaped: usize,
}

impl Agreement {
    pub(super) const RESHAPED: Self = Self {
        values: 0,
        signal: 0.0,
        other: 0.0,
        product: 0.0,
        noise: 0.0,
        rows: 0,
        same_top: 0,
        divergence: None,
        is_integer: false,
        reshaped: 1,
    };

    /// The sums alone. What is not finite is left out if both agree on it, and else ruins it all.
    pub(super) fn of_values(wanted: &[f32], got: &[f32]) -> Self {
        let mut sums = Self { values: wanted.len(), ..Self::default() };
        for (&a, &b) in wanted.iter().zip(got) {
            if a.is_finite() && b.is_finite() {
                let (a, b) = (f64::from(a), f64::from(b));
                (sums.signal, sums.other) = (sums.signal + a * a, sums.other + b * b);
                (sums.product, sums.noise) = (sums.product + a * b, sums.noise + (a - b) * (a - b));
            } else if a != b && !(a.is_nan() && b.is_nan()) {
                sums.noise = f64::INFINITY;
            }
        }
        sums
    }

    pub(super) fn of_integers(wanted: &[f32], got: &[f32]) -> Self {
        let same_top = wanted.iter().zip(got).filter(|(a, b)| a == b).count();
        Self { rows: wanted.len(), same_top, is_integer: true, ..Self::default() }
    }

    /// The sums, and how rows of this `width` agree as scores. `are_logits` asks for their
    /// divergence even if they are short.
    pub(super) fn of_scores(wanted: &[f32], got: &[f32], width: usize, are_logits: bool) -> Self {
        let rows = wanted.chunks(width.max(1)).zip(got.chunks(width.max(1)));
        let divergences = rows.clone().map(|(a, b)| divergence(a, b));
        // What has been through a softmax already has no negative value.
        let are_logits = are_logits || width >= VOCABULARY && wanted.iter().any(|&x| x < 0.0);
        Self {
            rows: rows.len(),
            divergence: are_logits.then(|| divergences.sum()),
            same_top: rows.filter(|(a, b)| top(a) == top(b)).count(),
            ..Self::of_values(wanted, got)
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            values: self.values + other.values,
            signal: self.signal + other.signal,
            other: self.other + other.other,
            product: self.product + other.product,
            noise: self.noise + other.noise,
            rows: self.rows + other.rows,
            same_top: self.same_top + other.same_top,
            divergence: self.divergence.into_iter().chain(other.divergence).reduce(|a, b| a + b),
            is_integer: self.is_integer || other.is_integer,
            reshaped: self.reshaped + other.reshaped,
        }
    }

    /// In dB, if there were floats to compare.
    pub(super) fn sqnr(self) -> Option<f64> {
        let sqnr =
            if self.noise == 0.0 { f64::INFINITY } else { decibels(self.noise / self.signal) };
        (self.values > 0).then_some(sqnr)
    }

    pub(super) fn figures(self, name: &str) -> OutputFigures {
        let cosine = match self.signal * self.other {
            _ if self.noise == 0.0 => 1.0,
            powers if powers == 0.0 || self.noise.is_infinite() => 0.0,
            powers => (self.product / powers.sqrt()).clamp(-1.0, 1.0),
        };
        let share = |sum: f64| sum / self.rows.max(1) as f64;
        OutputFigures {
            name: name.into(),
            sqnr: self.sqnr(),
            cosine: self.sqnr().map(|_| cosine),
            top1: if self.rows + self.reshaped == 0 { 1.0 } else { share(self.same_top as f64) },
            kld: self.divergence.map(share),
            reshaped: self.reshaped,
        }
    }
}

/// The SQNR of this ratio of noise to signal.
pub(super) fn decibels(noise: f64) -> f64 {
    -10.0 * noise.log10()
}

/// The ratio of noise to signal at this SQNR.
pub(super) fn noise_at(sqnr: f64) -> f64 {
    10_f64.powf(-sqnr / 10.0)
}

/// The first of the greatest.
fn top(scores: &[f32]) -> usize {
    (0..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best })
}

/// Σ p·ln(p/q) for the softmax of each.
fn divergence(wanted: &[f32], got: &[f32]) -> f64 {
    let (most, other_most) = (wanted[top(wanted)], got[top(got)]);
    let (mut total, mut other_total, mut sum) = (0.0, 0.0, 0.0);
    for (a, b) in wanted.iter().map(|a| a - most).zip(got.iter().map(|b| b - other_most)) {
        let weight = f64::from(a.exp());
        (total, other_total) = (total + weight, other_total + f64::from(b.exp()));
        sum += if weight > 0.0 { weight * f64::from(a - b) } else { 0.0 };
    }
    let divergence = sum / total + (other_total / total).ln();
    if divergence < 0.0 { 0.0 } else { divergence }
}
