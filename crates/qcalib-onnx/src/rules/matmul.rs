//! `MatMul` with weights on either side.

use qcalib_plan::Kind;

use super::rule::{Bias, Claim, Rule, with_restored_weights};
use crate::error::Result;
use crate::forms::{Planned, write_product};
use crate::graph::{Editor, Index};
use crate::proto::NodeProto;

pub(super) const RULE: Rule = Rule { operators: &["MatMul"], claims, write, ..Rule::DEFAULT };

fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    let rank = |slot| index.weight_shape(node, slot).map(|shape| shape.len());
    let claim = match (rank(0), rank(1)) {
        (None, Some(2)) => Claim { bias: Bias::NextAdd, ..Claim::new(Kind::Product, 1, 1) },
        (None, Some(rank @ 3..)) => {
            Claim::new(Kind::Other("its weights are a stack of matrices"), 1, rank - 1)
        }
        (Some(rank @ 2..), None) => on_the_left(rank - 2),
        _ => return Vec::new(),
    };
    vec![claim]
}

/// Weights that are the first operand of a product.
pub(super) fn on_the_left(output_axis: usize) -> Claim {
    let kind = Kind::Other("its weights are the left operand, which has no integer kernel");
    Claim { input_slot: 1, ..Claim::new(kind, 0, output_axis) }
}

pub(super) fn write(editor: &mut Editor, node: NodeProto, sites: &[Planned]) -> Result<()> {
    match sites[0].site.kind {
        Kind::Product => write_product(editor, node, sites[0]),
        _ => with_restored_weights(editor, node, sites),
    }
}
