//! Finds where a model turns floats into a choice: an index, a length, a selection.
//!
//! Past a choice, two versions of a model cannot be compared value by value: one box more shifts all
//! others, and one frame more all later sound. So the version that is judged is given the float
//! model's choices, which keeps all that follows comparable, and the floats that each choice is made
//! from are measured as well.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::element::Element;
use crate::graph::{Elements, constant_value};
use crate::proto::{GraphProto, NodeProto};

/// Operators whose outputs are no tensors.
const CONTAINERS: &str =
    "Optional SequenceConstruct SequenceErase SequenceInsert SplitToSequence ZipMap";

#[derive(Debug, Default)]
pub(super) struct Choices {
    /// The tensors that hold choices, in order.
    pub(super) tensors: Vec<String>,
    /// In order.
    pub(super) witnesses: Vec<Witness>,
    /// The outputs that are sequences or maps of witnesses.
    pub(super) containers: HashSet<String>,
}

/// A float tensor that stands in for what cannot be compared directly.
#[derive(Debug)]
pub(super) struct Witness {
    pub(super) tensor: String,
    /// The model's outputs that hang on it, by their index.
    pub(super) outputs: Vec<usize>,
}

/// What a tensor is computed from, since the last choice.
#[derive(Clone, Default)]
struct Sources {
    weights: bool,
    inputs: bool,
    /// The witnesses that it hangs on, those before earlier choices too.
    witnesses: BTreeSet<usize>,
}

impl Choices {
    /// Of a main graph that is in order and has no functions.
    pub(super) fn of(graph: &GraphProto) -> Self {
        let elements = Elements::of(graph);
        let is_float = |name: &str| elements.get(name).is_none_or(Element::is_float);
        let decisive = decisive_tensors(graph, &is_float);
        let mut sources = HashMap::new();
        for input in &graph.input {
            sources.insert(input.name(), Sources { inputs: true, ..Sources::default() });
        }
        for stored in &graph.initializer {
            sources.insert(
                stored.name(),
                Sources { weights: stored.dims.len() > 1, ..Sources::default() },
            );
        }

        let mut found = Self::default();
        for node in &graph.node {
            let mut own = Sources::of(node, &sources);
            let is_container = CONTAINERS.split(' ').any(|operator| operator == node.op_type());
            let chosen = Vec::from_iter(chosen_outputs(node, &decisive, &is_float));
            let is_noisy =
                |name: &&str| sources.get(name).is_some_and(|from| from.weights && from.inputs);
            let is_tensor = |name: &&str| is_float(name) && !found.containers.contains(*name);
            let noisy = Vec::from_iter(
                node.input.iter().map(String::as_str).filter(is_noisy).filter(is_tensor),
            );
            let holds_container = node.input.iter().any(|name| found.containers.contains(name));
            if is_container || node.is("Identity") && holds_container {
                found.containers.extend(node.outputs().map(String::from));
            }
            if is_container && reaches_an_output(graph, node) || !chosen.is_empty() {
                own.witnesses.extend(noisy.iter().map(|name| found.witness(name)));
            }
            for output in node.outputs() {
                let is_choice = chosen.contains(&output) && !noisy.is_empty();
                found.tensors.extend(is_choice.then(|| output.to_owned()));
                sources
                    .insert(output, Sources { weights: own.weights && !is_choice, ..own.clone() });
            }
        }
        for (index, output) in graph.output.iter().enumerate() {
            for &witness in sources.get(output.name()).iter().flat_map(|from| &from.witnesses) {
                found.witnesses[witness].outputs.push(index);
            }
        }
        found.witnesses.retain(|witness| !witness.outputs.is_empty());
        found
    }

    fn witness(&mut self, tensor: &str) -> usize {
        self.witnesses.iter().position(|witness| witness.tensor == tensor).unwrap_or_else(|| {
            self.witnesses.push(Witness { tensor: tensor.into(), outputs: Vec::new() });
            self.witnesses.len() - 1
        })
    }
}

impl Sources {
    fn of(node: &NodeProto, known: &HashMap<&str, Sources>) -> Self {
        let has_matrix = constant_value(node).is_some_and(|value| value.dims.len() > 1);
        let mut own =
            Self { weights: has_matrix || node.subgraphs().next().is_some(), ..Self::default() };
        for from in node.reads().into_iter().filter_map(|name| known.get(name)) {
            // Noise in the weights reaches a shape only through a choice.
            own.weights |= from.weights && !node.is("Shape") && !node.is("Size");
            own.inputs |= from.inputs;
            own.witnesses.extend(&from.witnesses);
        }
        own
    }
}

/// Whether a container is handed out, and not only taken apart again.
fn reaches_an_output(graph: &GraphProto, node: &NodeProto) -> bool {
    let passes_on = |reader: &&NodeProto| {
        let keeps_it_whole = reader.is("Identity")
            || CONTAINERS.split(' ').any(|operator| operator == reader.op_type());
        keeps_it_whole && node.outputs().any(|name| reader.input.iter().any(|input| input == name))
    };
    let is_output =
        node.outputs().any(|name| graph.output.iter().any(|output| output.name() == name));
    is_output
        || graph.node.iter().find(passes_on).is_some_and(|reader| reaches_an_output(graph, reader))
}

/// The outputs of a node that would be choices, if it made them from noisy floats.
fn chosen_outputs<'a>(
    node: &'a NodeProto,
    decisive: &'a HashSet<&str>,
    is_float: &'a dyn Fn(&str) -> bool,
) -> impl Iterator<Item = &'a str> {
    node.outputs().filter(move |name| match node.standard_op() {
        "Ceil" | "Floor" | "Round" | "Hardmax" => true,
        "Shape" | "Size" | "If" | "Loop" | "Scan" => false,
        _ => decisive.contains(name) && !is_float(name),
    })
}

/// The integers and booleans that become an output, a shape or an index. Others, such as the
/// condition of a `Where`, are part of the arithmetic.
fn decisive_tensors<'a>(
    graph: &'a GraphProto,
    is_float: &dyn Fn(&str) -> bool,
) -> HashSet<&'a str> {
    let mut decisive: HashSet<_> = graph.output.iter().map(|output| output.name()).collect();
    for node in graph.node.iter().rev().filter(|node| !node.is("Shape") && !node.is("Size")) {
        let only_computes = matches!(node.standard_op(), "Where" | "Cast" | "CastLike");
        let decides = |name: &str| decisive.contains(name) && !is_float(name);
        if node.outputs().any(decides) || !only_computes && node.outputs().any(is_float) {
            decisive.extend(node.input.iter().map(String::as_str).filter(|name| !is_float(name)));
        }
    }
    decisive
}
