//! ONNX Runtime's products and convolutions with an activation or a factor fused into them.

use qcalib_plan::Kind;

use super::rule::{Claim, Rule};
use crate::forms::MICROSOFT;
use crate::graph::Index;
use crate::proto::NodeProto;

pub(super) const RULE: Rule = Rule {
    domain: MICROSOFT,
    operators: &["FusedConv", "FusedGemm", "FusedMatMul", "GemmFastGelu"],
    claims,
    ..Rule::DEFAULT
};

fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    let output_axis = match (node.op_type(), index.weight_shape(node, 1).map(|shape| shape.len())) {
        ("FusedConv", Some(3..)) => 0,
        (_, Some(2)) => usize::from(!node.flag("transB")),
        _ => return Vec::new(),
    };
    vec![Claim::new(Kind::Other("its fused form has no integer kernel"), 1, output_axis)]
}
