//! Finds the sites that share their weights. They are compared by value, since exporters store a
//! tied head as a transposed copy, and each branch of an `If` may have a copy of its own.

use std::collections::HashMap;

use qcalib_plan::Site;

use crate::forms::Layer;

/// The weights that tell most unequal matrices apart at a glance.
const SAMPLES: usize = 8;

/// Sets each site's `tie`.
pub(super) fn tie(sites: &mut [Site], layers: &[Layer]) {
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for index in 0..sites.len() {
        let site = &sites[index];
        if site.untouchable.is_some() {
            continue;
        }
        let along = |at: usize, extent: usize| at * (extent - 1) / (SAMPLES - 1);
        let sample =
            |at| site.weights[site.index_of(along(at, site.outputs()), along(at, site.inputs()))];
        let samples: [u32; SAMPLES] = std::array::from_fn(|at| sample(at).to_bits());
        let key = (site.outputs(), site.inputs(), site.groups, site.positions, samples);
        let earlier = alike.entry(key).or_default();
        match earlier.iter().find(|&&first| are_same(&layers[first], &layers[index])) {
            Some(&first) => (sites[first].tie, sites[index].tie) = (Some(first), Some(first)),
            None => earlier.push(index),
        }
    }
}

/// Of two layers with as many outputs, and as many inputs.
pub(super) fn are_same(a: &Layer, b: &Layer) -> bool {
    if a.output_axes == b.output_axes {
        return a.weights == b.weights;
    }
    let (&[rows, columns], &[_, _]) = (a.weights.shape(), b.weights.shape()) else { return false };
    let (Some(a), Some(b)) = (a.weights.as_floats(), b.weights.as_floats()) else { return false };
    /// Rows that are read side by side, so that the transposed one is read along its cache lines too.
    const STRIP: usize = 16;
    (0..rows).step_by(STRIP).all(|top| {
        let strip = top..rows.min(top + STRIP);
        (0..columns).all(|column| {
            let down = a[top * columns + column..].iter().step_by(columns);
            down.zip(&b[column * rows..][strip.clone()]).all(|(a, b)| a == b)
        })
    })
}
