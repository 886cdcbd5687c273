//! `Gather` of the rows of a stored matrix: an embedding table.

use qcalib_plan::{HIGHEST_BAN, Kind};

use super::rule::{Claim, Rule};
use crate::error::Result;
use crate::forms::{Planned, look_up};
use crate::graph::{Editor, Index};
use crate::proto::NodeProto;

pub(super) const RULE: Rule = Rule { operators: &["Gather"], claims, write, ..Rule::DEFAULT };

fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    let is_matrix = index.weight_shape(node, 0).is_some_and(|shape| shape.len() == 2);
    if !is_matrix || !matches!(node.int("axis"), None | Some(0 | -2)) {
        return Vec::new();
    }
    let table = index.floats(node, 0);
    let values = table.as_ref().and_then(|table| table.as_floats()).unwrap_or_default();
    let is_mask =
        values.iter().fold(false, |any, &x| any | (x <= HIGHEST_BAN) | (x == f32::INFINITY));
    let untouchable = is_mask.then_some("it holds masks, and is no embedding");
    vec![Claim { input_slot: 1, untouchable, ..Claim::new(Kind::Table, 0, 0) }]
}

fn write(editor: &mut Editor, node: NodeProto, sites: &[Planned]) -> Result<()> {
    look_up(editor, node, sites[0])
}
