//! Samples the patches of a convolution's input, which are the rows that it multiplies.

use super::rows::scattered;
use crate::fidelity::View;
use crate::site::{Slide, Window};

/// Appends up to `count` patches of `x` to each of `groups`, channel by channel.
pub(super) fn sample_patches(
    x: View,
    window: &dyn Window,
    count: usize,
    round: usize,
    groups: &mut [Vec<f32>],
) {
    let [images, channels, extents @ ..] = x.shape else { return };
    let Some(slides) = window.slides(extents).filter(|_| !x.values.is_empty()) else { return };
    let plane_len: usize = extents.iter().product();
    let image_len = channels * plane_len;
    let per_image: usize = slides.iter().map(|slide| slide.outputs).product();
    for index in scattered(images * per_image, count, round) {
        let places = taps(&slides, extents, index % per_image);
        let image = &x.values[index / per_image * image_len..][..image_len];
        for (planes, out) in image.chunks(image_len / groups.len()).zip(&mut *groups) {
            for plane in planes.chunks(plane_len) {
                out.extend(places.iter().map(|place| place.map_or(0.0, |at| plane[at])));
            }
        }
    }
}

/// Where in a plane each of the filter's taps lies for one output; `None` in the padding.
fn taps(slides: &[Slide], extents: &[usize], output: usize) -> Vec<Option<usize>> {
    let mut places = vec![Some(0)];
    let mut later_outputs: usize = slides.iter().map(|slide| slide.outputs).product();
    for (slide, &extent) in slides.iter().zip(extents) {
        later_outputs /= slide.outputs;
        let start = output / later_outputs % slide.outputs * slide.stride;
        let along = (0..slide.taps).map(|tap| {
            (start + tap * slide.dilation).checked_sub(slide.padding).filter(|&at| at < extent)
        });
        let within =
            |outer: Option<usize>| along.clone().map(move |at| Some(outer? * extent + at?));
        places = places.into_iter().flat_map(within).collect();
    }
    places
}
