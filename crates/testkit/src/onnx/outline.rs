//! What a test can see of a written model.

use std::collections::BTreeMap;

use prost::Message;

use super::proto::ModelProto;

/// A model's main graph, in plain values.
#[derive(Debug)]
pub struct Outline {
    /// Each node's operator, name, inputs and outputs, in order.
    pub nodes: Vec<Node>,
    /// Each initializer's element type, shape and raw bytes.
    pub stored: BTreeMap<String, (i32, Vec<usize>, Vec<u8>)>,
    /// All that a caller of the model can see: inputs, outputs and metadata.
    pub interface: String,
}

/// One node of an [`Outline`].
#[derive(Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Node {
    pub operator: String,
    pub name: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

impl Outline {
    /// Decodes a model's file.
    pub fn of(bytes: &[u8]) -> Self {
        let ModelProto { graph, metadata_props, doc_string, .. } =
            ModelProto::decode(bytes).unwrap();
        let graph = graph.unwrap();
        let stored = BTreeMap::from_iter(graph.initializer.iter().map(|tensor| {
            let shape = tensor.dims.iter().map(|&extent| extent as usize).collect();
            (tensor.name().to_owned(), (tensor.data_type(), shape, tensor.raw_data().to_vec()))
        }));
        let inputs =
            Vec::from_iter(graph.input.iter().filter(|port| !stored.contains_key(port.name())));
        let nodes = graph.node.iter().map(|node| Node {
            operator: node.op_type().into(),
            name: node.name().into(),
            inputs: node.input.clone(),
            outputs: node.output.clone(),
        });
        let interface = format!("{inputs:?} {:?} {metadata_props:?} {doc_string:?}", graph.output);
        Self { nodes: nodes.collect(), stored, interface }
    }

    /// The nodes with this operator.
    pub fn all<'a>(&'a self, operator: &'a str) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().filter(move |node| node.operator == operator)
    }

    /// The node that makes a tensor.
    pub fn maker(&self, tensor: &str) -> &Node {
        self.nodes.iter().find(|node| node.outputs.iter().any(|name| name == tensor)).unwrap()
    }

    /// The nodes that read a tensor.
    pub fn readers<'a>(&'a self, tensor: &'a str) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().filter(move |node| node.inputs.iter().any(|name| name == tensor))
    }
}
