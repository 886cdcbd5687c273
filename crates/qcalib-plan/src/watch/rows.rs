//! Samples the rows of a product's input.

use std::borrow::Cow;

use crate::tuning;

/// `count` of `total` indices, or all if there are no more. Each `round` has others, and no stride
/// that could fall in step with an image's width.
pub(super) fn scattered(total: usize, count: usize, round: usize) -> impl Iterator<Item = usize> {
    const GOLDEN_RATIO: f64 = 0.618_033_988_749_894_9;
    (0..total.min(count)).map(move |at| match total <= count {
        true => at,
        false => (((round * count + at) as f64 * GOLDEN_RATIO).fract() * total as f64) as usize,
    })
}

/// Up to `count` rows of `width` values.
pub(super) fn sample_rows(x: &[f32], width: usize, count: usize, round: usize) -> Vec<f32> {
    let rows = scattered(x.len() / width, count, round).map(|row| &x[row * width..][..width]);
    Vec::from_iter(rows).concat()
}

/// The sum of squares, in eight parts that the compiler can make vectors of.
pub(crate) fn squares(values: &[f32]) -> f64 {
    let mut sums = [0.0; 8];
    let mut add = |values: &[f32]| {
        sums.iter_mut().zip(values).for_each(|(sum, &x)| *sum += f64::from(x) * f64::from(x));
    };
    let (whole, rest) = values.as_chunks::<8>();
    whole.iter().for_each(|values| add(values));
    add(rest);
    sums.iter().sum()
}

/// The upper one of an even number, and 0 of none.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).copied().unwrap_or(0.0)
}

/// Rows of `width` values, with those far longer than the median scaled down, lest they outweigh
/// all others.
pub(super) fn without_outlier_rows(mut x: Cow<'_, [f32]>, width: usize) -> Cow<'_, [f32]> {
    let powers = Vec::from_iter(x.chunks(width).map(squares));
    let limit = tuning::LONGEST_ROW.powi(2) * median(powers.iter().copied());
    for (row, power) in powers.into_iter().enumerate() {
        if limit > 0.0 && power > limit && power.is_finite() {
            let share = (limit / power).sqrt() as f32;
            x.to_mut()[row * width..][..width].iter_mut().for_each(|x| *x *= share);
        }
    }
    x
}
