//! Where a site is in the graph, and what is planned for it.

use std::collections::HashMap;
use std::ops::Range;

use qcalib_plan::{Codes, Form, Scale, Site};

use super::dialect::Dialect;
use crate::tensor::Tensor;

/// Where a [`Site`] is in the graph.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    /// In the graph's index.
    pub(crate) node: usize,
    pub(crate) weight_slot: usize,
    /// The stored tensor, and its name.
    pub(crate) weights: Tensor,
    pub(crate) weights_name: String,
    /// The axes of the weights that count the outputs. There is one, as a rule.
    pub(crate) output_axes: Range<usize>,
    /// The node's own output, before any `Add` of a bias.
    pub(crate) output: String,
    /// Where its bias is, or would go.
    pub(crate) bias: Option<Slot>,
}

impl Layer {
    /// The index of the site at each node that has one.
    pub(crate) fn sites_by_node(layers: &[Self]) -> HashMap<usize, usize> {
        layers.iter().enumerate().map(|(site, layer)| (layer.node, site)).collect()
    }
}

/// One input of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot {
    pub(crate) node: usize,
    pub(crate) input: usize,
}

/// A site that gets codes, with all that writing it takes.
#[derive(Clone, Copy)]
pub(crate) struct Planned<'a> {
    pub(crate) site: &'a Site,
    pub(crate) layer: &'a Layer,
    pub(crate) form: &'a Form,
    pub(crate) codes: &'a Codes,
    /// The layer in whose layout the codes are: the first of its tie, or itself.
    pub(crate) owner: &'a Layer,
    /// That of its input, if that has a fixed one.
    pub(crate) input_scale: Scale,
    pub(crate) dialect: Dialect,
}

impl Planned<'_> {
    /// Tells the tensors that are made of these codes from all others.
    pub(super) fn key(&self, part: &str) -> String {
        format!("the {part} of input {} of node {}", self.owner.weight_slot, self.owner.node)
    }

    /// A name for a tensor that is made of the weights.
    pub(super) fn wish(&self, part: &str) -> String {
        format!("{}_{part}", self.layer.weights_name)
    }

    /// Its bias with the correction; `None` if there is no correction.
    pub(crate) fn corrected_bias(&self) -> Option<Vec<f32>> {
        let bias = |output: usize| self.site.bias.get(output).copied().unwrap_or(0.0);
        let shifts = self.codes.bias_shift.iter().enumerate();
        let corrected = Vec::from_iter(shifts.map(|(output, shift)| bias(output) + shift));
        (!corrected.is_empty()).then_some(corrected)
    }
}
