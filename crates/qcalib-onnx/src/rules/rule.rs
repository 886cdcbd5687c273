//! What a rule says of its operator.

use std::ops::Range;

use qcalib_plan::Kind;

use crate::error::Result;
use crate::forms::{Planned, restore_weights};
use crate::graph::{Editor, Index};
use crate::proto::NodeProto;

/// How the nodes of some operators are quantized. Start from [`Rule::DEFAULT`].
pub(crate) struct Rule {
    /// Empty for ONNX's own operators.
    pub(crate) domain: &'static str,
    pub(crate) operators: &'static [&'static str],
    /// Adds simpler nodes that compute the same, and says whether it did. It runs before any site is
    /// found, and nodes of constants are folded after it.
    pub(crate) simplify: fn(&mut Editor, &NodeProto, &Index) -> bool,
    /// The node's sites. Claims on inputs that are not stored floats are dropped.
    pub(crate) claims: fn(&NodeProto, &Index) -> Vec<Claim>,
    /// Adds the node, or what stands for it, with its sites in their forms. There is at least one.
    pub(crate) write: fn(&mut Editor, NodeProto, &[Planned]) -> Result<()>,
}

/// One site of a node.
pub(crate) struct Claim {
    pub(crate) kind: Kind,
    /// Which of the node's inputs holds the weights.
    pub(crate) weight_slot: usize,
    /// Which meets them.
    pub(crate) input_slot: usize,
    /// The axes of the weights that count the outputs, each of which gets a scale.
    pub(crate) output_axes: Range<usize>,
    pub(crate) groups: i64,
    pub(crate) bias: Bias,
    /// Follows the node's name in the site's, if the node has several.
    pub(crate) part: &'static str,
    /// Why the weights must stay in float, if so.
    pub(crate) untouchable: Option<&'static str>,
}

/// Where a site's bias is, so that it can be corrected.
#[derive(Clone, Copy)]
pub(crate) enum Bias {
    None,
    /// In this input of the node, which may be left out.
    Input(usize),
    /// In an `Add` of a constant after it, if there is one.
    NextAdd,
}

impl Rule {
    /// It simplifies nothing, claims nothing, and has the node multiply restored weights in float.
    pub(crate) const DEFAULT: Self = Self {
        domain: "",
        operators: &[],
        simplify: |_, _, _| false,
        claims: |_, _| Vec::new(),
        write: with_restored_weights,
    };

    pub(crate) fn is_for(&self, node: &NodeProto) -> bool {
        let domain = if node.is_standard() { "" } else { node.domain() };
        domain == self.domain && self.operators.contains(&node.op_type())
    }
}

impl Claim {
    /// The node's first input meets the weights in `weight_slot`, with no bias and no groups.
    pub(crate) fn new(kind: Kind, weight_slot: usize, output_axis: usize) -> Self {
        Self {
            kind,
            weight_slot,
            input_slot: 0,
            output_axes: output_axis..output_axis + 1,
            groups: 1,
            bias: Bias::None,
            part: "",
            untouchable: None,
        }
    }
}

/// Leaves the node as it is, but for its weights.
pub(super) fn with_restored_weights(
    editor: &mut Editor,
    mut node: NodeProto,
    sites: &[Planned],
) -> Result<()> {
    for &planned in sites {
        restore_weights(editor, &mut node, planned)?;
    }
    editor.push(node);
    Ok(())
}
