//! Removes what a graph's outputs do not need.

use std::collections::HashSet;

use crate::proto::{GraphProto, NodeProto};

impl GraphProto {
    /// Removes the nodes and initializers that no output needs, here and in subgraphs. Inputs stay,
    /// except where they list an initializer that goes. The nodes must be in order.
    pub(crate) fn prune(&mut self) {
        self.node.iter_mut().flat_map(NodeProto::subgraphs_mut).for_each(Self::prune);
        let mut needed: HashSet<_> = self.output.iter().map(|output| output.name()).collect();
        let mut keep = vec![false; self.node.len()];
        for (node, keep) in self.node.iter().zip(&mut keep).rev() {
            *keep = node.outputs().any(|name| needed.contains(name));
            if *keep {
                needed.extend(node.reads());
            }
        }
        let dropped = self.node.iter().zip(&keep).filter(|(_, keep)| !**keep);
        let gone = dropped.flat_map(|(node, _)| node.outputs());
        let gone = gone.chain(self.stored().filter(|name| !needed.contains(name)));
        let gone = gone.map(String::from).collect();
        let mut keep = keep.into_iter();
        self.node.retain(|_| keep.next() == Some(true));
        self.forget(&gone);
    }

    /// Removes these initializers, and whatever describes a tensor of one of these names.
    pub(crate) fn forget(&mut self, gone: &HashSet<String>) {
        self.initializer.retain(|tensor| !gone.contains(tensor.name()));
        self.sparse_initializer
            .retain(|sparse| sparse.values.as_ref().is_some_and(|v| !gone.contains(v.name())));
        self.input.retain(|input| !gone.contains(input.name()));
        self.value_info.retain(|info| !gone.contains(info.name()));
        self.quantization_annotation.retain(|note| !gone.contains(note.tensor_name()));
    }
}
