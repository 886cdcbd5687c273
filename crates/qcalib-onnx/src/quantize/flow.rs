//! The lookups that the quantizing passes make in the main graph.

use std::collections::{HashMap, HashSet};

use crate::element::Element;
use crate::proto::{GraphProto, NodeProto, TensorProto};
use crate::tensor::Tensor;

/// The nodes that the user keeps in float, by their outputs.
pub(super) type Kept = HashSet<String>;

pub(super) struct Flow<'a> {
    pub(super) nodes: &'a [NodeProto],
    pub(super) stored: HashMap<&'a str, &'a TensorProto>,
    pub(super) producers: HashMap<&'a str, usize>,
    readers: HashMap<&'a str, Vec<usize>>,
    outputs: HashSet<&'a str>,
    kept: &'a Kept,
}

impl<'a> Flow<'a> {
    pub(super) fn of(graph: &'a GraphProto, kept: &'a Kept) -> Self {
        Self {
            nodes: &graph.node,
            stored: graph.initializer.iter().map(|tensor| (tensor.name(), tensor)).collect(),
            producers: graph.producers(),
            readers: graph.readers(),
            outputs: graph.output.iter().map(|output| output.name()).collect(),
            kept,
        }
    }

    pub(super) fn readers(&self, name: &str) -> &[usize] {
        self.readers.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_output(&self, name: &str) -> bool {
        self.outputs.contains(name)
    }

    pub(super) fn is_kept(&self, node: &NodeProto) -> bool {
        node.outputs().any(|name| self.kept.contains(name))
    }

    /// The node that reads a tensor, if nothing else does and the user does not keep it.
    pub(super) fn sole_reader(&self, name: &str) -> Option<(usize, &'a NodeProto)> {
        let &[index] = self.readers(name) else { return None };
        let node = &self.nodes[index];
        (!self.is_output(name) && !self.is_kept(node)).then_some((index, node))
    }

    /// One of a node's inputs, if it is a stored `f32` tensor.
    pub(super) fn floats(&self, node: &NodeProto, slot: usize) -> Option<Tensor> {
        let stored = self.stored.get(node.input_at(slot)?)?;
        (stored.element() == Element::F32).then(|| stored.to_tensor().ok())?
    }

    /// The stored operand of a node with two, and its slot.
    pub(super) fn constant_operand(&self, node: &NodeProto) -> Option<(usize, Tensor)> {
        [1, 0].into_iter().find_map(|slot| Some((slot, self.floats(node, slot)?)))
    }
}

/// A value for each of `channels` along `axis` of a tensor of this `rank`, if that is all that
/// broadcasting `constant` to it does.
pub(super) fn per_channel(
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
