//! How well rows of scores, or the indices chosen from them, stay the same.

use qcalib::Cpu;

use super::view::View;

/// Sums over rows. The default has seen none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scores {
    rows: usize,
    same_top: usize,
    divergence: Option<f64>,
}

impl Scores {
    /// Of rows along the last axis of two tensors of one shape.
    pub fn of_rows(wanted: View, got: View) -> Self {
        let width = wanted.width().max(1);
        let rows = wanted.values.chunks(width).zip(got.values.chunks(width));
        let same_top = rows.clone().filter(|(wanted, got)| top(wanted) == top(got)).count();
        Self { rows: rows.len(), same_top, divergence: None }
    }

    /// The same, with the divergence of their softmax.
    pub fn of_logits(cpu: Cpu, wanted: View, got: View) -> Self {
        let width = wanted.width().max(1);
        let rows = wanted.values.chunks(width).zip(got.values.chunks(width));
        let divergence = rows.map(|(wanted, got)| divergence(cpu, wanted, got)).sum();
        Self { divergence: Some(divergence), ..Self::of_rows(wanted, got) }
    }

    /// Of as many integers on both sides.
    pub fn of_indices(wanted: &[i64], got: &[i64]) -> Self {
        let same_top = wanted.iter().zip(got).filter(|(wanted, got)| wanted == got).count();
        Self { rows: wanted.len(), same_top, divergence: None }
    }

    /// Takes in more rows.
    pub fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        self.same_top += other.same_top;
        self.divergence = self.divergence.into_iter().chain(other.divergence).reduce(|a, b| a + b);
    }

    /// The share of rows whose largest value stays the largest, or of integers that stay the same.
    pub fn top1(&self) -> Option<f64> {
        (self.rows > 0).then(|| self.same_top as f64 / self.rows as f64)
    }

    /// The mean Kullback-Leibler divergence of a row, in nats.
    pub fn divergence(&self) -> Option<f64> {
        self.divergence.filter(|_| self.rows > 0).map(|sum| sum / self.rows as f64)
    }
}

/// The first of the greatest.
fn top(scores: &[f32]) -> usize {
    (0..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best })
}

/// +∞ if a row has no softmax, as with NaN.
fn divergence(cpu: Cpu, wanted: &[f32], got: &[f32]) -> f64 {
    let softmax = |logits: &[f32]| {
        let mut shares = logits.to_vec();
        qkernels::softmax::in_place(cpu, &mut shares, logits.len(), 1.0).ok()?;
        // A share that underflows to 0 would make the divergence infinite.
        shares.iter_mut().filter(|x| **x < f32::MIN_POSITIVE).for_each(|x| *x = f32::MIN_POSITIVE);
        Some(shares)
    };
    let found = || qstats::relative_entropy(cpu, &softmax(wanted)?, &softmax(got)?).ok();
    found().unwrap_or(f64::INFINITY)
}
