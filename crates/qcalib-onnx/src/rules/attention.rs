//! ONNX Runtime's `Attention`, whose weights make the queries, keys and values at once.
//!
//! Its integer twin, `QAttention`, takes one scale for all tokens. So the product is taken out of it,
//! to become a layer like any other, and `MultiHeadAttention` does the rest.

use qcalib_plan::Kind;

use super::rule::{Claim, Rule};
use crate::forms::MICROSOFT;
use crate::graph::{Editor, Index};
use crate::proto::NodeProto;

pub(super) const RULE: Rule =
    Rule { domain: MICROSOFT, operators: &["Attention"], simplify, claims, ..Rule::DEFAULT };

const BIAS: usize = 2;
const MASK: usize = 3;
/// The attributes that mean the same to `MultiHeadAttention`.
const SHARED_ATTRIBUTES: [&str; 4] = ["num_heads", "scale", "mask_filter_value", "unidirectional"];

/// Those that could not be taken apart keep multiplying in float.
fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    let is_matrix = index.weight_shape(node, 1).is_some_and(|shape| shape.len() == 2);
    let kind =
        Kind::Other("with its cache, bias or mask it has no integer form that scales each token");
    Vec::from_iter(is_matrix.then(|| Claim::new(kind, 1, 1)))
}

fn simplify(editor: &mut Editor, node: &NodeProto, index: &Index) -> bool {
    let Some(&[_, width]) = index.weight_shape(node, 1).as_deref() else { return false };
    let is_known = |name: &str| SHARED_ATTRIBUTES.contains(&name) || name == "qkv_hidden_sizes";
    let is_plain =
        node.attribute.iter().all(|attribute| is_known(attribute.name()) || attribute.i() == 0)
            && node.input.iter().skip(MASK + 1).all(String::is_empty)
            && node.outputs().count() == 1
            && node.input_at(MASK).is_none_or(|mask| is_lengths_or_padding(mask, index));
    let Some(output) = node.output_at(0).filter(|_| is_plain) else { return false };

    let all = editor.node("MatMul", &[&node.input[0], &node.input[1]], &format!("{output}_qkv"));
    editor.name_last_after(node);
    let sizes = node.ints("qkv_hidden_sizes").map_or(vec![width as i64 / 3; 3], Vec::from);
    let sizes = editor.list(&sizes);
    let [query, key, value] =
        ["query", "key", "value"].map(|part| editor.fresh(&format!("{output}_{part}")));
    editor.push(
        NodeProto::new("Split", &[&all, &sizes], &[&query, &key, &value]).with("axis", -1_i64),
    );

    let given = |slot| node.input_at(slot).unwrap_or_default();
    let inputs = [&query, &key, &value, given(BIAS), given(MASK)];
    let mut rest = NodeProto::new("MultiHeadAttention", &inputs, &[output]);
    rest.domain = Some(MICROSOFT.into());
    rest.attribute
        .extend(SHARED_ATTRIBUTES.iter().filter_map(|name| node.attribute(name).cloned()));
    editor.push(rest);
    true
}

/// Whether a mask is [batch] or [batch, tokens], the forms that both operators read alike.
fn is_lengths_or_padding(mask: &str, index: &Index) -> bool {
    match index.producer(mask) {
        Some(maker) if maker.is("Cast") => is_lengths_or_padding(&maker.input[0], index),
        Some(maker) => matches!(maker.op_type(), "EmbedLayerNormalization" | "ReduceSum"),
        None => index.declared_rank(mask) == Some(2),
    }
}
