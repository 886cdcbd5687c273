//! Builds the main graph anew, node by node.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use crate::element::Element;
use crate::graph::Names;
use crate::proto::{GraphProto, NodeProto, TensorProto};
use crate::tensor::Tensor;

pub(super) struct Editor {
    names: Names,
    nodes: Vec<NodeProto>,
    constants: Vec<TensorProto>,
}

impl Editor {
    pub(super) fn of(graph: &GraphProto) -> Self {
        Self { names: Names::of(graph), nodes: Vec::new(), constants: Vec::new() }
    }

    pub(super) fn fresh(&mut self, wish: &str) -> String {
        self.names.fresh(wish)
    }

    pub(super) fn push(&mut self, node: NodeProto) {
        self.nodes.push(node);
    }

    /// Adds a node with one output, and returns that output's name.
    pub(super) fn node(&mut self, operator: &str, inputs: &[&str], wish: &str) -> String {
        let output = self.fresh(wish);
        self.push(NodeProto::new(operator, inputs, &[&output]));
        output
    }

    /// Adds a `Cast` to `f32`.
    pub(super) fn cast(&mut self, input: &str, wish: &str) -> String {
        let output = self.node("Cast", &[input], wish);
        self.last().set("to", i64::from(Element::F32.code()));
        output
    }

    /// The node that was added last.
    pub(super) fn last(&mut self) -> &mut NodeProto {
        self.nodes.last_mut().expect("a node was added")
    }

    pub(super) fn store(&mut self, mut tensor: TensorProto) -> String {
        let name = self.fresh(tensor.name());
        tensor.name = Some(name.clone());
        self.constants.push(tensor);
        name
    }

    pub(super) fn constant(&mut self, wish: &str, tensor: &Tensor) -> String {
        self.store(tensor.to_proto(wish))
    }

    pub(super) fn floats(&mut self, wish: &str, shape: &[usize], values: Vec<f32>) -> String {
        self.constant(wish, &Tensor::new(Element::F32, shape, values))
    }

    /// Gives the graph the nodes that were added, in place of its own. Stored tensors that only
    /// those read are dropped; nodes that the user left unread stay.
    pub(super) fn finish(mut self, graph: &mut GraphProto) {
        graph.node = take(&mut self.nodes);
        graph.initializer.append(&mut self.constants);
        drop_unread(graph);
    }
}

fn drop_unread(graph: &mut GraphProto) {
    graph.node.iter_mut().flat_map(NodeProto::subgraphs_mut).for_each(drop_unread);
    let readers = graph.readers();
    let is_output = |name: &str| graph.output.iter().any(|output| output.name() == name);
    let unread = graph.stored().filter(|name| !readers.contains_key(name) && !is_output(name));
    let mut gone: HashSet<String> = unread.map(String::from).collect();
    let defined: HashSet<_> = graph.defined().collect();
    let described = graph.value_info.iter().map(|info| info.name());
    gone.extend(described.filter(|name| !defined.contains(name)).map(String::from));
    graph.forget(&gone);
}

/// Renames tensors wherever a node makes or reads them, in subgraphs too.
pub(super) fn rename(nodes: &mut [NodeProto], names: &HashMap<String, String>) {
    let replace = |name: &mut String| {
        if let Some(new) = names.get(name) {
            name.clone_from(new);
        }
    };
    for node in nodes {
        node.input.iter_mut().chain(&mut node.output).for_each(replace);
        for body in node.subgraphs_mut() {
            rename(&mut body.node, names);
            body.output.iter_mut().flat_map(|output| &mut output.name).for_each(replace);
        }
    }
}
