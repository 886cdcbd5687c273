//! ONNX Runtime's `EmbedLayerNormalization`, which adds up rows of three tables.

use qcalib_plan::Kind;

use super::rule::{Claim, Rule};
use crate::forms::MICROSOFT;
use crate::graph::Index;
use crate::proto::NodeProto;

pub(super) const RULE: Rule =
    Rule { domain: MICROSOFT, operators: &["EmbedLayerNormalization"], claims, ..Rule::DEFAULT };

fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    let claim = |(slot, part)| {
        index.weight_shape(node, slot).filter(|shape| shape.len() == 2)?;
        Some(Claim { part, ..Claim::new(Kind::Table, slot, 0) })
    };
    [(2, ""), (3, " (positions)"), (4, " (segments)")].into_iter().filter_map(claim).collect()
}
