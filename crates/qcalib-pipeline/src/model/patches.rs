//! The rows that a layer multiplies by its weights: for a convolution, patches of its input.

use std::borrow::Cow;

use qcalib_onnx::quantize::Window;

/// `count` of `total` indices, or all if there are no more. Each `round` has others, and no stride
/// that could fall in step with an image's width.
pub(super) fn spread(total: usize, count: usize, round: usize) -> impl Iterator<Item = usize> {
    const GOLDEN: f64 = 0.618_033_988_749_894_9;
    (0..total.min(count)).map(move |at| match total <= count {
        true => at,
        false => (((round * count + at) as f64 * GOLDEN).fract() * total as f64) as usize,
    })
}

/// The sum of squares, in eight parts that the compiler can make vectors of.
pub(super) fn squares(values: &[f32]) -> f64 {
    let (mut sums, (whole, rest)) = ([0.0; 8], values.as_chunks::<8>());
    let mut add = |values: &[f32]| {
        sums.iter_mut().zip(values).for_each(|(sum, &x)| *sum += f64::from(x) * f64::from(x))
    };
    whole.iter().for_each(|values| add(values));
    add(rest);
    sums.iter().sum()
}

/// Rows of `width` values, with those far longer than the median scaled down.
///
/// A transformer parks huge values in a few tokens. They would outweigh all other rows, though the
/// normalisation that follows makes their error as small as any.
pub(super) fn tamed(x: &[f32], width: usize) -> Cow<'_, [f32]> {
    /// In lengths of the median row.
    const LONGEST: f64 = 1.5;
    let powers = Vec::from_iter(x.chunks(width).map(squares));
    let mut sorted = powers.clone();
    sorted.sort_by(f64::total_cmp);
    let (mut x, limit) = (
        Cow::from(x),
        sorted.get(sorted.len() / 2).map_or(0.0, |median| LONGEST * LONGEST * median),
    );
    for (row, power) in powers
        .into_iter()
        .enumerate()
        .filter(|&(_, power)| limit > 0.0 && power > limit && power.is_finite())
    {
        let share = (limit / power).sqrt() as f32;
        x.to_mut()[row * width..][..width].iter_mut().for_each(|x| *x *= share);
    }
    x
}

/// Appends up to `count` rows of `width` values.
pub(super) fn sample_rows(x: &[f32], width: usize, count: usize, round: usize, out: &mut Vec<f32>) {
    for row in spread(x.len() / width, count, round) {
        out.extend_from_slice(&x[row * width..][..width]);
    }
}

/// Appends up to `count` patches of `x` to each of `groups`, channel by channel.
pub(super) fn sample_patches(
    x: &[f32],
    shape: &[usize],
    window: &Window,
    (count, round): (usize, usize),
    groups: &mut [Vec<f32>],
) {
    let (extents, plane) = (&shape[2..], shape[2..].iter().product::<usize>());
    let (pads, outputs): (Vec<_>, Vec<_>) =
        extents.iter().enumerate().map(|(axis, &n)| window.along(axis, n)).unzip();
    let (per_image, image_len) = (outputs.iter().product::<usize>(), shape[1] * plane);
    if x.is_empty() {
        return;
    }
    for index in spread(shape[0] * per_image, count, round) {
        // Where in a plane each of the filter's positions lies; `None` in the padding.
        let (mut places, mut later) = (vec![Some(0)], per_image);
        for (axis, &extent) in extents.iter().enumerate() {
            later /= outputs[axis];
            let start = index / later % outputs[axis] * window.strides[axis];
            let along = (0..window.size[axis]).map(|tap| {
                (start + tap * window.dilations[axis])
                    .checked_sub(pads[axis])
                    .filter(|&at| at < extent)
            });
            let within =
                |outer: Option<usize>| along.clone().map(move |at| Some(outer? * extent + at?));
            places = places.into_iter().flat_map(within).collect();
        }
        let image = &x[index / per_image * image_len..][..image_len];
        for (channels, out) in image.chunks(image_len / groups.len()).zip(&mut *groups) {
            for plane in channels.chunks(plane) {
                out.extend(places.iter().map(|place| place.map_or(0.0, |at| plane[at])));
            }
        }
    }
}
