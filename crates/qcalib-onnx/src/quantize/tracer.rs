//! What a walk through a prepared model has at hand.

use std::collections::HashMap;

use super::prepared::Prepared;
use crate::forms::Layer;
use crate::graph::Index;

/// Each kind of walk adds its own methods. The model has been surveyed.
pub(super) struct Tracer<'a> {
    pub(super) prepared: &'a Prepared,
    pub(super) index: Index<'a>,
    /// By the node.
    pub(super) site_at: HashMap<usize, usize>,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(prepared: &'a Prepared) -> Self {
        Self { prepared, index: prepared.index(), site_at: Layer::sites_by_node(&prepared.layers) }
    }

    pub(super) fn shape(&self, tensor: &str) -> Option<&[usize]> {
        self.prepared.survey.shape(tensor)
    }
}

/// The elements from one index along `axis` to the next.
pub(super) fn stride_of(shape: &[usize], axis: usize) -> usize {
    shape[axis + 1..].iter().product()
}
