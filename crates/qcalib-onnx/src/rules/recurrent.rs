//! `LSTM`, `GRU` and `RNN`, whose two sets of weights are [directions, gates × hidden, inputs].
//!
//! They multiply in float. ONNX Runtime's one integer kernel, `DynamicQuantizeLSTM`, takes a single
//! scale for a whole batch, so that a sample's result would depend on its neighbours.

use qcalib_plan::Kind;

use super::rule::{Claim, Rule};
use crate::graph::Index;
use crate::proto::NodeProto;

pub(super) const RULE: Rule = Rule { operators: &["LSTM", "GRU", "RNN"], claims, ..Rule::DEFAULT };

fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    let kind = Kind::Other("no integer kernel for it keeps the samples of a batch apart");
    let claim = |(slot, part)| {
        let shape = index.weight_shape(node, slot).filter(|shape| shape.len() == 3)?;
        // Each direction has outputs of its own, so with two the outputs span both axes.
        let first_axis = usize::from(shape[0] == 1);
        Some(Claim { output_axes: first_axis..2, part, ..Claim::new(kind.clone(), slot, 1) })
    };
    [(1, ""), (2, " (recurrent)")].into_iter().filter_map(claim).collect()
}
