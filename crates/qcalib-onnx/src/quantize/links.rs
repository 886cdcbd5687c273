//! Describes a graph to the planner: which nodes could pass codes to each other, and what passes
//! through each.

use std::collections::HashMap;

use qcalib_plan::{Kind, Link, LinkKind, LinkedTensor, Network, Site, Traffic, Work};

use super::survey::Survey;
use crate::forms::Layer;
use crate::graph::Index;
use crate::proto::NodeProto;

/// The network, and the node of each of its links. `joins_all` says whether the runtime needs codes
/// around every operator between convolutions, and not only around sums.
pub(super) fn network(
    index: &Index,
    mut sites: Vec<Site>,
    layers: &[Layer],
    survey: &Survey,
    joins_all: bool,
) -> (Network, Vec<usize>) {
    for (site, layer) in sites.iter_mut().zip(layers) {
        site.traffic = traffic(site, layer, survey);
    }
    let site_at = Layer::sites_by_node(layers);
    let mut network = Network { sites, ..Network::default() };
    let (mut numbers, mut link_nodes) = (HashMap::new(), Vec::new());
    for (at, node) in index.nodes.iter().enumerate() {
        let site = site_at.get(&at).copied();
        if site.is_none() {
            add_work(&mut network.rest, node, survey);
        }
        let found = match site.map(|site| (site, &network.sites[site].kind)) {
            Some((site, Kind::Convolution(_) | Kind::Transposed)) => {
                Some((LinkKind::Site(site), 1))
            }
            Some(_) => None,
            None => joint(node, index).filter(|_| joins_all || node.is("Add")),
        };
        let Some((kind, input_count)) = found else { continue };
        // A runtime fuses within one graph, so a tensor is another one in each graph that reads it.
        let mut number = |name: &str| {
            *numbers.entry((index.places[at].graph, name.to_owned())).or_insert_with(|| {
                network.tensors.push(linked_tensor(name, index, survey));
                network.tensors.len() - 1
            })
        };
        let inputs = node.input[..input_count].iter().map(|name| number(name)).collect();
        let output =
            number(if kind == LinkKind::Move { &node.output[0] } else { end_of(node, index) });
        network.links.push(Link { kind, inputs, output });
        link_nodes.push(at);
    }
    (network, link_nodes)
}

fn traffic(site: &Site, layer: &Layer, survey: &Survey) -> Option<Traffic> {
    let output = survey.get(&layer.output)?;
    let per_visit = survey.get(&site.input).map_or(0.0, |input| input.values / input.visits);
    let read = output.visits * per_visit;
    // A recurrent layer computes several gates for each value that it gives.
    let rows = match site.kind {
        Kind::Other(_) if layer.weights.shape().len() == 3 && layer.output_axes.end == 2 => {
            let width = survey.shape(&site.input).and_then(|shape| shape.last().copied());
            width.map(|width| read / width.max(1) as f64)
        }
        _ => None,
    };
    let written = rows.map_or(output.values, |rows| rows * site.outputs() as f64);
    Some(Traffic { visits: output.visits, read, written })
}

fn linked_tensor(name: &str, index: &Index, survey: &Survey) -> LinkedTensor {
    let readers = index.value_readers(name).count();
    LinkedTensor {
        name: name.into(),
        values: survey.values(name),
        readers: readers + usize::from(index.is_output(name)),
    }
}

/// Counts a node that is no site.
fn add_work(work: &mut Work, node: &NodeProto, survey: &Survey) {
    let Some(output) = node.outputs().find_map(|name| survey.get(name)) else { return };
    let input_shape = node.input_at(0).and_then(|name| survey.shape(name)).unwrap_or_default();
    let depth = |axis_from_end: usize| {
        input_shape.iter().rev().nth(axis_from_end).map_or(0.0, |&n| n as f64)
    };
    work.nodes += output.visits;
    match node.op_type() {
        "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Identity" | "Relu" => {}
        "MatMul" | "FusedMatMul" => work.products += output.values * depth(0),
        // Queries times keys, and their softmax times values.
        "MultiHeadAttention" | "GroupQueryAttention" => {
            work.products += 2.0 * output.values * depth(1)
        }
        _ => work.values += node.outputs().map(|name| survey.values(name)).sum::<f64>(),
    }
}

/// For an operator with an integer kernel: what it does, and how many of its inputs are data.
fn joint(node: &NodeProto, index: &Index) -> Option<(LinkKind, usize)> {
    let is_nearest = node.text("mode").is_none_or(|mode| mode == "nearest");
    let crops = node.text("coordinate_transformation_mode") == Some("tf_crop_and_resize");
    let found = match node.standard_op() {
        _ if index.is_kept(node) || node.output.len() != 1 || node.input.is_empty() => return None,
        "Add" | "Concat" => (LinkKind::Joint, node.input.len()),
        "Mul" | "LeakyRelu" | "Sigmoid" => (LinkKind::Gate, node.input.len()),
        "AveragePool" if node.ints("dilations").is_none() => (LinkKind::Joint, 1),
        "GlobalAveragePool" => (LinkKind::Joint, 1),
        "MaxPool" | "Reshape" | "Transpose" | "Squeeze" | "Unsqueeze" => (LinkKind::Move, 1),
        "Resize" if is_nearest && !crops => (LinkKind::Move, 1),
        _ => return None,
    };
    Some(found)
}

/// The node's output, or that of the activation after it if clamping to the codes does its work.
fn end_of<'a>(node: &'a NodeProto, index: &Index<'a>) -> &'a str {
    let output = &node.output[0];
    let Some((_, next)) = index.sole_reader(output) else { return output };
    let bound = |slot: usize, holds: fn(f32) -> bool| {
        let value = index.floats(next, slot);
        let value = value.as_ref().and_then(|value| value.as_floats()?.first());
        next.input_at(slot).is_none() || value.is_some_and(|&value| holds(value))
    };
    let clamps = next.is("Clip") && bound(1, |low| low <= 0.0) && bound(2, |high| high > 0.0);
    next.output_at(0).filter(|_| clamps || next.is("Relu")).unwrap_or(output)
}
