//! Replaces each node of a graph with any number of nodes.

use crate::element::Element;
use crate::error::Result;
use crate::graph::Names;
use crate::proto::{GraphProto, NodeProto};
use crate::tensor::Tensor;

/// Collects what takes one node's place. New tensors are named after that node.
pub(crate) struct Rewrite<'a> {
    names: &'a mut Names,
    graph: &'a mut GraphProto,
    stem: String,
}

/// Shows `rule` every node, those of its subgraphs first. What the rule does not add is gone.
pub(crate) fn rewrite_nodes(
    graph: &mut GraphProto,
    names: &mut Names,
    rule: &mut dyn FnMut(NodeProto, &mut Rewrite) -> Result<()>,
) -> Result<()> {
    for mut node in std::mem::take(&mut graph.node) {
        node.subgraphs_mut().try_for_each(|subgraph| rewrite_nodes(subgraph, names, rule))?;
        let stem = node.label().into();
        rule(node, &mut Rewrite { names, graph, stem })?;
    }
    Ok(())
}

impl Rewrite<'_> {
    pub(crate) fn fresh(&mut self, role: &str) -> String {
        self.names.fresh(&format!("{}_{role}", self.stem))
    }

    /// Adds a node as it is.
    pub(crate) fn keep(&mut self, node: NodeProto) {
        self.graph.node.push(node);
    }

    /// Adds a node that has no outputs yet, and returns the name of the one that it gets.
    pub(crate) fn add(&mut self, node: NodeProto) -> String {
        let name = self.fresh(node.op_type());
        self.keep(NodeProto { output: vec![name.clone()], ..node });
        name
    }

    /// Adds a node without attributes, and returns the name of its output.
    pub(crate) fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.add(NodeProto::new(operator, inputs, &[]))
    }

    /// Adds an initializer, and returns its name.
    pub(crate) fn constant(&mut self, role: &str, value: &Tensor) -> String {
        let name = self.fresh(role);
        self.graph.initializer.push(value.to_proto(&name));
        name
    }

    /// Gives `results` the names of the outputs of `node`, which they replace.
    pub(crate) fn name_outputs(&mut self, results: &[String], node: &NodeProto) {
        for (result, name) in results.iter().zip(&node.output).filter(|(_, name)| !name.is_empty())
        {
            self.keep(NodeProto::new("Identity", &[result], &[name]));
        }
    }

    pub(crate) fn cast(&mut self, x: &str, to: Element) -> String {
        self.add(NodeProto::new("Cast", &[x], &[]).with("to", i64::from(to.code())))
    }

    /// Adds a scalar of f32.
    pub(crate) fn number(&mut self, value: f32) -> String {
        self.constant("number", &Tensor::new(Element::F32, &[], vec![value]))
    }

    pub(crate) fn list(&mut self, role: &str, values: &[i64]) -> String {
        self.constant(role, &Tensor::list(values))
    }
}
