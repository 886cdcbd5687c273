//! Finds the sites that share their weights. They are compared by value, since exporters store a
//! tied head as a transposed copy, and each branch of an `If` may have a copy of its own.

use std::collections::HashMap;

use qcalib_plan::{Plan, Site};

use crate::forms::Layer;
use crate::proto::{GraphProto, NodeProto, TensorProto};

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

/// Stores tied weights that stay in float once. Folding has made a copy of those that were transposed.
pub(super) fn share_floats(graph: &mut GraphProto, sites: &[Site], layers: &[Layer], plan: &Plan) {
    for ((site, layer), form) in sites.iter().zip(layers).zip(&plan.forms) {
        let Some(owner) = site.tie.filter(|_| form.codes.is_none()).map(|at| &layers[at]) else {
            continue;
        };
        let (original, copy) = (&owner.weights_name, &layer.weights_name);
        if original == copy || !is_stored(graph, original) || !is_stored(graph, copy) {
            continue;
        }
        if are_same(owner, layer) {
            take_stored(graph, copy);
            // In the main graph, every branch can read it.
            if !graph.initializer.iter().any(|tensor| tensor.name() == original) {
                let moved = take_stored(graph, original);
                graph.initializer.extend(moved);
            }
            let operator =
                if owner.output_axes == layer.output_axes { "Identity" } else { "Transpose" };
            graph.node.insert(0, NodeProto::new(operator, &[original], &[copy]));
        }
    }
}

/// Whether a graph at any depth stores a tensor of that name, and has it as no input or output.
fn is_stored(graph: &GraphProto, name: &str) -> bool {
    if graph.initializer.iter().any(|tensor| tensor.name() == name) {
        return !graph.input.iter().chain(&graph.output).any(|port| port.name() == name);
    }
    graph.node.iter().flat_map(NodeProto::subgraphs).any(|inner| is_stored(inner, name))
}

fn take_stored(graph: &mut GraphProto, name: &str) -> Option<TensorProto> {
    match graph.initializer.iter().position(|tensor| tensor.name() == name) {
        Some(position) => Some(graph.initializer.remove(position)),
        None => {
            let mut subgraphs = graph.node.iter_mut().flat_map(NodeProto::subgraphs_mut);
            subgraphs.find_map(|inner| take_stored(inner, name))
        }
    }
}

/// Of two layers with as many outputs, and as many inputs.
fn are_same(a: &Layer, b: &Layer) -> bool {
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
