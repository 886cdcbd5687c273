//! `DeformConv`, whose weights are [outputs, channels of a group, filter…].
//!
//! It multiplies in float, since no runtime has an integer kernel for it.

use qcalib_plan::Kind;

use super::rule::{Claim, Rule};
use crate::graph::Index;
use crate::proto::NodeProto;

pub(super) const RULE: Rule = Rule { operators: &["DeformConv"], claims, ..Rule::DEFAULT };

fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    if index.weight_shape(node, 1).is_none_or(|shape| shape.len() < 3) {
        return Vec::new();
    }
    vec![Claim::new(Kind::Other("it has no integer kernel"), 1, 0)]
}
