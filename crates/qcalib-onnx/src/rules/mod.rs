//! One rule for each operator with weights: where its sites are, and how their forms are written.
//!
//! A new rule is a file here, and its two lines below. `docs/architecture.md` has the recipe.

mod attention;
mod conv;
mod conv_transpose;
mod deform_conv;
mod einsum;
mod embed_layer_norm;
mod fused;
mod gather;
mod gemm;
mod matmul;
mod recurrent;
mod rule;

pub(crate) use rule::{Bias, Claim, Rule};

const RULES: &[&Rule] = &[
    &attention::RULE,
    &conv::RULE,
    &conv_transpose::RULE,
    &deform_conv::RULE,
    &einsum::RULE,
    &embed_layer_norm::RULE,
    &fused::RULE,
    &gather::RULE,
    &gemm::RULE,
    &matmul::RULE,
    &recurrent::RULE,
];

/// The rule for a node's operator, if there is one.
pub(crate) fn rule_for(node: &crate::proto::NodeProto) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.is_for(node))
}
