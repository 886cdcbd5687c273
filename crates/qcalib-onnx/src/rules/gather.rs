//! `Gather` of the rows of a stored matrix: an embedding table.

use qcalib_plan::Kind;

use super::rule::{Claim, Rule, with_restored_weights};
use crate::error::Result;
use crate::forms::{Planned, look_up};
use crate::graph::{Editor, Index};
use crate::proto::NodeProto;

pub(super) const RULE: Rule = Rule { operators: &["Gather"], claims, write, ..Rule::DEFAULT };

/// No embedding has an entry this low. Masks use −10⁴, −10⁹, a type's least value or −∞.
const HIGHEST_MASK: f32 = -4096.0;

fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    let is_matrix = index.weight_shape(node, 0).is_some_and(|shape| shape.len() == 2);
    if !is_matrix || !matches!(node.int("axis"), None | Some(0 | -2)) {
        return Vec::new();
    }
    let table = index.floats(node, 0);
    let values = table.as_ref().and_then(|table| table.as_floats()).unwrap_or_default();
    let is_mask =
        values.iter().fold(false, |any, &x| any | (x <= HIGHEST_MASK) | (x == f32::INFINITY));
    let untouchable = is_mask.then_some("it holds masks, and is no embedding");
    vec![Claim { input_slot: 1, untouchable, ..Claim::new(Kind::Table, 0, 0) }]
}

fn write(editor: &mut Editor, node: NodeProto, sites: &[Planned]) -> Result<()> {
    // Looking codes up first keeps a runtime that folds constants from holding the whole table in
    // float. Any other can restore the table like other weights.
    if !sites[0].dialect.folds_arithmetic {
        return with_restored_weights(editor, node, sites);
    }
    look_up(editor, node, sites[0]);
    Ok(())
}
