//! `NonMaxSuppression`, for each class of each sample apart.

use super::call::Call;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// The low and the high end along each of the two axes.
type Corners = [[f32; 2]; 2];

fn overlap(a: &Corners, b: &Corners) -> f32 {
    let area = |corners: &Corners| {
        corners.iter().map(|[low, high]| (high - low).max(0.0)).product::<f32>()
    };
    let shared = area(&[0, 1].map(|axis| [a[axis][0].max(b[axis][0]), a[axis][1].min(b[axis][1])]));
    if shared > 0.0 { shared / (area(a) + area(b) - shared) } else { 0.0 }
}

pub(super) fn non_max_suppression(call: &mut Call) -> Result<Tensor> {
    let (boxes, scores) = (call.input(0)?, call.input(1)?);
    let suits =
        matches!(scores.shape[..], [samples, _, count] if boxes.shape == [samples, count, 4]);
    ensure!(suits, "boxes of {:?} do not suit scores of {:?}", boxes.shape, scores.shape);
    let (classes, count) = (scores.shape[1], scores.shape[2]);
    let most = call.optional(2).map_or(Ok(0), Tensor::integer)?.max(0) as usize;
    let most_overlap = call.optional(3).map_or(Ok(0.0), Tensor::float)?;
    let least_score = call.optional(4).map(Tensor::float).transpose()?;
    let corners = Vec::from_iter(boxes.floats()?.chunks(4).map(|numbers| {
        [0, 1].map(|axis| match (numbers[axis], numbers[axis + 2]) {
            (centre, size) if call.node.flag("center_point_box") => {
                [centre - size / 2.0, centre + size / 2.0]
            }
            (a, b) => [a.min(b), a.max(b)],
        })
    }));
    let mut rows = Vec::new();
    for (index, scores) in scores.floats()?.chunks(count.max(1)).enumerate() {
        let (sample, class) = (index / classes, index % classes);
        let corners = &corners[sample * count..];
        let mut order = Vec::from_iter(
            (0..count).filter(|&at| least_score.is_none_or(|least| scores[at] > least)),
        );
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let mut kept: Vec<usize> = Vec::new();
        for at in order {
            if kept.len() < most
                && kept.iter().all(|&other| overlap(&corners[at], &corners[other]) <= most_overlap)
            {
                kept.push(at);
                rows.extend([sample, class, at].map(|index| index as i64));
            }
        }
    }
    Ok(Tensor::new(Element::I64, &[rows.len() / 3, 3], rows))
}
