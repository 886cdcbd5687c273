//! Stores tied weights that stay in float once.

use qcalib_plan::{Plan, Site};

use super::ties::are_same;
use crate::forms::Layer;
use crate::proto::{GraphProto, NodeProto, TensorProto};

/// Constant folding has made a copy of those that were transposed.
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
