//! The lookups that quantizing makes in a graph and all of its subgraphs.

use std::collections::{HashMap, HashSet};

use crate::element::Element;
use crate::proto::{GraphProto, NodeProto, TensorProto};
use crate::tensor::Tensor;

/// The nodes that the user keeps in float, by their outputs.
pub(crate) type Kept = HashSet<String>;

/// Every node and tensor of a model in which no two tensors have one name, at any depth.
pub(crate) struct Index<'a> {
    /// Each comes before the nodes of its subgraphs.
    pub(crate) nodes: Vec<&'a NodeProto>,
    /// For each node.
    pub(crate) places: Vec<Place>,
    pub(crate) stored: HashMap<&'a str, &'a TensorProto>,
    pub(crate) producers: HashMap<&'a str, usize>,
    readers: HashMap<&'a str, Vec<usize>>,
    outputs: HashSet<&'a str>,
    main: &'a GraphProto,
    kept: &'a Kept,
    graphs: usize,
}

/// Where a node is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    /// The number of its graph: 0 for the main one.
    pub(crate) graph: usize,
    /// The position in the main graph of the node, or of the one that holds it.
    pub(crate) in_main: usize,
}

impl<'a> Index<'a> {
    pub(crate) fn of(graph: &'a GraphProto, kept: &'a Kept) -> Self {
        let (nodes, places, stored, producers, readers, outputs) = Default::default();
        let mut index = Self {
            nodes,
            places,
            stored,
            producers,
            readers,
            outputs,
            main: graph,
            kept,
            graphs: 0,
        };
        index.add(graph, None);
        index
    }

    fn add(&mut self, graph: &'a GraphProto, holder: Option<usize>) {
        let number = self.graphs;
        self.graphs += 1;
        self.stored.extend(graph.initializer.iter().map(|tensor| (tensor.name(), tensor)));
        self.outputs.extend(graph.output.iter().map(|output| output.name()));
        for (position, node) in graph.node.iter().enumerate() {
            let (at, in_main) = (self.nodes.len(), holder.unwrap_or(position));
            self.nodes.push(node);
            self.places.push(Place { graph: number, in_main });
            self.producers.extend(node.outputs().map(|name| (name, at)));
            for name in node.input.iter().filter(|name| !name.is_empty()) {
                let readers = self.readers.entry(name).or_default();
                if readers.last() != Some(&at) {
                    readers.push(at);
                }
            }
            node.subgraphs().for_each(|body| self.add(body, Some(in_main)));
        }
    }

    /// The nodes that have a tensor as an input.
    pub(crate) fn readers(&self, name: &str) -> &[usize] {
        self.readers.get(name).map_or(&[], Vec::as_slice)
    }

    /// Those that read more of it than its shape.
    pub(crate) fn value_readers(&self, name: &str) -> impl Iterator<Item = &'a NodeProto> {
        self.readers(name).iter().map(|&at| self.nodes[at]).filter(|node| !node.is("Shape"))
    }

    pub(crate) fn producer(&self, name: &str) -> Option<&'a NodeProto> {
        self.producers.get(name).map(|&at| self.nodes[at])
    }

    /// Whether it is an output of the model or of a subgraph.
    pub(crate) fn is_output(&self, name: &str) -> bool {
        self.outputs.contains(name)
    }

    /// The model's inputs.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &'a str> {
        self.main.input.iter().map(|input| input.name())
    }

    /// The rank that the model declares for one of its inputs.
    pub(crate) fn declared_rank(&self, name: &str) -> Option<usize> {
        let input = self.main.input.iter().find(|input| input.name() == name)?;
        Some(input.tensor_type()?.shape.as_ref()?.dim.len())
    }

    pub(crate) fn is_kept(&self, node: &NodeProto) -> bool {
        node.outputs().any(|name| self.kept.contains(name))
    }

    /// The node that reads a node's output, if it is in the same graph, nothing else reads it, and
    /// the user does not keep it.
    pub(crate) fn sole_reader(&self, name: &str) -> Option<(usize, &'a NodeProto)> {
        let &[at] = self.readers(name) else { return None };
        let is_beside = self.places[*self.producers.get(name)?].graph == self.places[at].graph;
        let node = self.nodes[at];
        (is_beside && !self.is_output(name) && !self.is_kept(node)).then_some((at, node))
    }

    /// One of a node's inputs, if it is stored.
    pub(crate) fn stored_at(&self, node: &NodeProto, slot: usize) -> Option<&'a TensorProto> {
        self.stored.get(node.input_at(slot)?).copied()
    }

    /// The shape of one of a node's inputs, if it is stored floats of any width, and not empty.
    pub(crate) fn weight_shape(&self, node: &NodeProto, slot: usize) -> Option<Vec<usize>> {
        let stored = self.stored_at(node, slot).filter(|stored| stored.element().is_float())?;
        stored.shape().ok().filter(|shape| !shape.contains(&0))
    }

    /// One of a node's inputs, if it is a stored `f32` tensor.
    pub(crate) fn floats(&self, node: &NodeProto, slot: usize) -> Option<Tensor> {
        let stored = self.stored_at(node, slot)?;
        (stored.element() == Element::F32).then(|| stored.to_tensor().ok())?
    }

    /// The axes of a reduction, from its attribute or from a stored input.
    pub(crate) fn reduced_axes(&self, node: &NodeProto) -> Option<Vec<i64>> {
        match node.ints("axes") {
            Some(axes) => Some(axes.to_vec()),
            None => Some(self.stored_at(node, 1)?.to_tensor().ok()?.to_integers()?.into_owned()),
        }
    }

    /// The stored operand of a node with two, and its slot.
    pub(crate) fn constant_operand(&self, node: &NodeProto) -> Option<(usize, Tensor)> {
        [1, 0].into_iter().find_map(|slot| Some((slot, self.floats(node, slot)?)))
    }
}

/// A value for each of `channels` along `axis` of a tensor of this `rank`, if that is all that
/// broadcasting `constant` to it does.
pub(crate) fn per_channel(
    constant: &Tensor,
    rank: usize,
    axis: usize,
    channels: usize,
) -> Option<Vec<f32>> {
    let (values, lacking) = (constant.as_floats()?, rank.checked_sub(constant.shape().len())?);
    if let &[value] = values {
        return Some(vec![value; channels]);
    }
    let extent = constant.shape().get(axis.checked_sub(lacking)?)?;
    (*extent == channels && values.len() == channels).then(|| values.to_vec())
}
