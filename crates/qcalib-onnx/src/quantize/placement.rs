//! Which tensors become codes, so that the runtime stays in integers from layer to layer.
//!
//! ONNX Runtime runs a convolution in integers only between a `DequantizeLinear` and a
//! `QuantizeLinear`, and likewise the operators that join convolutions. The other runtimes need
//! codes only at a layer's input, and work out the rest themselves.

use std::collections::HashMap;

use super::cost::{self, Times};
use super::flow::Flow;
use super::layer::Kind;
use super::network::Network;
use super::plan::{Input, Runtime};
use crate::proto::NodeProto;

/// The nodes of a network that could run in integers, and what each would cost.
#[derive(Debug)]
pub struct Layout {
    pub(super) tensors: Vec<String>,
    pub(super) units: Vec<Unit>,
    /// For each tensor: its values, and the nodes that read it, the model's outputs being one.
    sizes: Vec<(f64, usize)>,
    times: Vec<Times>,
    /// The time of all nodes that are not layers.
    rest: f64,
    codes_outputs: bool,
}

/// A node, with any `Relu` or `Clip` that its output's codes can stand in for.
#[derive(Debug)]
pub(super) struct Unit {
    pub(super) node: usize,
    /// `None` for an operator that joins layers.
    layer: Option<usize>,
    /// The node's first inputs.
    pub(super) inputs: Vec<usize>,
    pub(super) end: usize,
    /// Whether it only moves codes, and so keeps its input's scale.
    pub(super) moves: bool,
}

/// What a choice of layers in integers leads to.
pub(super) struct Placement {
    /// For each unit, whether it reads codes.
    pub(super) is_integer: Vec<bool>,
    /// For each tensor, whether it exists only as codes.
    pub(super) is_made: Vec<bool>,
}

impl Layout {
    /// Without the network's shapes, every time is 0.
    pub fn of(network: &Network) -> Self {
        let (flow, layers) = (network.flow(), network.layers_by_node());
        let (mut ids, mut tensors, mut units) = (HashMap::new(), Vec::new(), Vec::new());
        let mut id = |name: &str| {
            *ids.entry(name.to_owned()).or_insert_with(|| {
                tensors.push(name.to_owned());
                tensors.len() - 1
            })
        };
        let codes_outputs = network.runtime == Runtime::OnnxRuntime;
        for (index, node) in flow.nodes.iter().enumerate() {
            let layer = layers.get(&index).copied();
            let found = match layer.map(|layer| &network.layers[layer].kind) {
                Some(Kind::Convolution(_) | Kind::Transposed) => Some((1, false)),
                Some(Kind::Product) if !codes_outputs => Some((1, false)),
                Some(_) => None,
                None => joint(node, &flow).filter(|_| codes_outputs || node.is("Add")),
            };
            if let Some((count, moves)) = found {
                let inputs = node.input[..count].iter().map(|name| id(name)).collect();
                let end = if moves { &node.output[0] } else { end_of(node, &flow) };
                units.push(Unit { node: index, layer, inputs, end: id(end), moves });
            }
        }
        let size = |name: &String| {
            let readers = flow.readers(name).iter().filter(|&&at| !flow.nodes[at].is("Shape"));
            (network.elements(name) as f64, readers.count() + usize::from(flow.is_output(name)))
        };
        let others = flow.nodes.iter().enumerate().filter(|(at, _)| !layers.contains_key(at));
        Self {
            sizes: tensors.iter().map(size).collect(),
            times: network.layers.iter().map(|layer| cost::of_layer(network, layer)).collect(),
            rest: others.map(|(_, node)| cost::of_other(network, node)).sum(),
            tensors,
            units,
            codes_outputs,
        }
    }

    /// The tensors that convolutions and the operators between them would read or write as codes,
    /// if the layers took their inputs so. Each comes with whether it then exists only as codes.
    pub fn coded(&self, inputs: &[Input]) -> Vec<(&str, bool)> {
        let Placement { is_integer, is_made } = self.place(inputs);
        let mut is_coded = is_made.clone();
        self.integers(&is_integer)
            .flat_map(|unit| &unit.inputs)
            .for_each(|&at| is_coded[at] = true);
        let coded = (0..is_coded.len()).filter(|&at| is_coded[at]);
        coded.map(|at| (self.tensors[at].as_str(), is_made[at])).collect()
    }

    /// The tensor that a layer would write as codes, if any.
    pub fn coded_output(&self, layer: usize) -> Option<&str> {
        let unit =
            self.units.iter().find(|unit| unit.layer == Some(layer) && self.codes_outputs)?;
        Some(&self.tensors[unit.end])
    }

    /// An estimate of one run's time, in float multiply-adds.
    pub fn time(&self, inputs: &[Input]) -> f64 {
        let layers = self.times.iter().zip(inputs).map(|(times, &input)| times.with(input));
        let Placement { is_integer, is_made } = self.place(inputs);
        let (mut time, mut takers) = (self.rest + layers.sum::<f64>(), vec![0; is_made.len()]);
        if !self.codes_outputs {
            return time;
        }
        self.integers(&is_integer).flat_map(|unit| &unit.inputs).for_each(|&at| takers[at] += 1);
        for ((&(values, readers), takers), is_made) in self.sizes.iter().zip(takers).zip(is_made) {
            let is_converted = if is_made { takers < readers } else { takers > 0 };
            time += f64::from(is_converted) * values * cost::CONVERSION;
        }
        time
    }

    /// A layer's share of the layers' time in float.
    pub fn work(&self, layer: usize) -> f64 {
        let all: f64 = self.times.iter().map(|times| times.with(Input::Float)).sum();
        if all > 0.0 { self.times[layer].with(Input::Float) / all } else { 0.0 }
    }

    /// The sets of convolutions that pass codes to each other.
    pub fn regions(&self, inputs: &[Input]) -> Vec<Vec<usize>> {
        let is_integer = self.place(inputs).is_integer;
        let mut parents: Vec<usize> = (0..self.tensors.len()).collect();
        let root = |parents: &mut Vec<usize>, mut at: usize| {
            while parents[at] != at {
                parents[at] = parents[parents[at]];
                at = parents[at];
            }
            at
        };
        for unit in self.integers(&is_integer) {
            for &input in &unit.inputs {
                let (from, to) = (root(&mut parents, unit.end), root(&mut parents, input));
                parents[from] = to;
            }
        }
        let mut regions = vec![Vec::new(); parents.len()];
        for unit in self.integers(&is_integer) {
            regions[root(&mut parents, unit.end)].extend(unit.layer);
        }
        regions.retain(|region| !region.is_empty());
        regions
    }

    pub(super) fn place(&self, inputs: &[Input]) -> Placement {
        let is_chosen = |unit: &Unit| unit.layer.is_some_and(|at| inputs[at] == Input::Fixed);
        let mut is_wanted = vec![false; self.tensors.len()];
        self.units
            .iter()
            .filter(|unit| is_chosen(unit))
            .for_each(|unit| is_wanted[unit.inputs[0]] = true);
        let (mut is_available, mut is_integer) = (is_wanted.clone(), Vec::new());
        for unit in &self.units {
            let can_join = unit.layer.is_none() && unit.inputs.iter().all(|&at| is_available[at]);
            is_integer.push(is_chosen(unit) || can_join);
            is_available[unit.end] |= is_chosen(unit) || can_join;
        }
        let mut is_made = vec![false; self.tensors.len()];
        for (unit, is_integer) in self.units.iter().zip(&mut is_integer).rev() {
            // Codes that lead to no convolution would only add noise.
            *is_integer &= unit.layer.is_some() || is_wanted[unit.end];
            if *is_integer {
                unit.inputs.iter().for_each(|&at| is_wanted[at] = true);
                is_made[unit.end] = true;
            }
        }
        if !self.codes_outputs {
            is_made.fill(false);
        }
        Placement { is_integer, is_made }
    }

    fn integers<'a>(&'a self, is_integer: &'a [bool]) -> impl Iterator<Item = &'a Unit> {
        self.units.iter().zip(is_integer).filter(|(_, is)| **is).map(|(unit, _)| unit)
    }
}

/// For an operator with an integer kernel: its data inputs, and whether it only moves codes.
fn joint(node: &NodeProto, flow: &Flow) -> Option<(usize, bool)> {
    let mode = node.text("mode").unwrap_or("nearest");
    let crops = node.text("coordinate_transformation_mode") == Some("tf_crop_and_resize");
    let found = match node.standard_op() {
        _ if flow.is_kept(node) || node.output.len() != 1 || node.input.is_empty() => return None,
        "Add" | "Concat" => (node.input.len(), false),
        "AveragePool" if node.ints("dilations").is_none() => (1, false),
        "GlobalAveragePool" => (1, false),
        "MaxPool" | "Reshape" | "Transpose" | "Squeeze" | "Unsqueeze" => (1, true),
        "Resize" if mode == "nearest" && !crops => (1, true),
        _ => return None,
    };
    Some(found)
}

/// The node's output, or that of the activation after it if clamping to the codes does its work.
fn end_of<'a>(node: &'a NodeProto, flow: &Flow<'a>) -> &'a str {
    let output = &node.output[0];
    let Some((_, next)) = flow.sole_reader(output) else { return output };
    let bound = |slot: usize, holds: fn(f32) -> bool| {
        let value = flow.floats(next, slot);
        let value = value.as_ref().and_then(|value| value.as_floats()?.first());
        next.input_at(slot).is_none() || value.is_some_and(|&value| holds(value))
    };
    let clamps = next.is("Clip") && bound(1, |low| low <= 0.0) && bound(2, |high| high > 0.0);
    next.output_at(0).filter(|_| clamps || next.is("Relu")).unwrap_or(output)
}
