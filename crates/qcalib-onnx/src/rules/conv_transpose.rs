//! `ConvTranspose`, whose weights are [channels, outputs of a group, filter…].

use qcalib_plan::Kind;

use super::conv::write;
use super::rule::{Bias, Claim, Rule};
use crate::graph::Index;
use crate::proto::NodeProto;

pub(super) const RULE: Rule =
    Rule { operators: &["ConvTranspose"], claims, write, ..Rule::DEFAULT };

fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    if index.weight_shape(node, 1).is_none_or(|shape| shape.len() < 3) {
        return Vec::new();
    }
    vec![match node.int("group").unwrap_or(1) {
        1 => Claim { bias: Bias::Input(2), ..Claim::new(Kind::Transposed, 1, 1) },
        // No one axis counts its outputs, so each channel of its input gets the scale.
        _ => Claim::new(Kind::Other("it is both grouped and transposed"), 1, 0),
    }]
}
