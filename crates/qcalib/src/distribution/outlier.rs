//! Finds a few values that take most of the range, and prices keeping and clipping them.

use qkernels::{Grid, Range};

use super::Distribution;
use crate::method::fitted;

/// Outliers are at most one in this many non-zero values, or a single value.
const RAREST: u64 = 1000;
/// Among fewer non-zero values than this, a gap is no surprise.
const LEAST_SAMPLE: u64 = 32;
/// Outliers are at least this many times as large as every other value.
const GAP: f32 = 2.0;

/// A few values that stand far beyond all others, and the two ways to treat them. All SQNRs are
/// estimates in dB.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outlier {
    /// The one of the largest magnitude.
    pub value: f32,
    /// How many there are.
    pub count: u64,
    /// The min/max range of all other values.
    pub bulk: Range,
    /// Of the whole tensor, with a range that keeps the outliers.
    pub kept_sqnr: f64,
    /// Of the whole tensor, with the range [`bulk`](Self::bulk).
    pub clipped_sqnr: f64,
    /// Of the other values alone, with a range that keeps the outliers.
    pub bulk_sqnr_kept: f64,
    /// Of the other values alone, with the range [`bulk`](Self::bulk).
    pub bulk_sqnr_clipped: f64,
}

impl Distribution {
    /// The outliers, if there are any: a single value, or up to a thousandth of the non-zero ones,
    /// with at least twice the magnitude of all the rest.
    pub fn outlier(&self, grid: Grid) -> Option<Outlier> {
        let non_zero = self.count - self.zeros;
        if non_zero < LEAST_SAMPLE {
            return None;
        }
        let (mut beyond, mut limit) = (0, None);
        for pair in self.magnitudes().windows(2).rev() {
            beyond += pair[1].count;
            if beyond > (non_zero / RAREST).max(1) {
                break;
            }
            if pair[1].low >= GAP * pair[0].high {
                limit = Some(pair[1].low);
            }
        }
        let limit = limit?;
        let rest = self.clone().within(limit, limit)?;
        let [whole, bulk] = [self, &rest].map(|values| fitted(values.extremes, grid));
        Some(Outlier {
            value: if -self.min() > self.max() { self.min() } else { self.max() },
            count: self.count - rest.count,
            bulk,
            kept_sqnr: self.estimate(whole, grid).sqnr,
            clipped_sqnr: self.estimate(bulk, grid).sqnr,
            bulk_sqnr_kept: rest.estimate(whole, grid).sqnr,
            bulk_sqnr_clipped: rest.estimate(bulk, grid).sqnr,
        })
    }
}
