//! `Gemm`, which is first made plain: rows times the weights, plus at most a stored list.

use qcalib_plan::Kind;

use super::matmul::{on_the_left, write};
use super::rule::{Bias, Claim, Rule};
use crate::graph::{Editor, Index, per_channel};
use crate::proto::NodeProto;

pub(super) const RULE: Rule =
    Rule { operators: &["Gemm"], simplify, claims, write, ..Rule::DEFAULT };

fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    let rank = |slot| index.weight_shape(node, slot).map(|shape| shape.len());
    let claim = match (rank(0), rank(1)) {
        // Its weights became a constant too late for `simplify`.
        (None, Some(2)) if !is_plain(node) => {
            Claim::new(Kind::Other("it scales or transposes its operands"), 1, output_axis(node))
        }
        (None, Some(2)) => {
            Claim { bias: Bias::Input(2), ..Claim::new(Kind::Product, 1, output_axis(node)) }
        }
        (Some(2), None) => on_the_left(usize::from(node.flag("transA"))),
        _ => return Vec::new(),
    };
    vec![claim]
}

fn is_plain(node: &NodeProto) -> bool {
    let is_one = |name| node.float(name).is_none_or(|factor| factor == 1.0);
    is_one("alpha") && is_one("beta") && !node.flag("transA")
}

fn output_axis(node: &NodeProto) -> usize {
    usize::from(!node.flag("transB"))
}

fn simplify(editor: &mut Editor, original: &NodeProto, index: &Index) -> bool {
    let weights = index.floats(original, 1).filter(|weights| weights.shape().len() == 2);
    let (Some(weights), Some(output)) = (weights, original.output_at(0)) else { return false };
    let mut node = original.clone();
    let mut factor = |name| node.remove(name).map_or(1.0, |attribute| attribute.f());
    let (alpha, beta) = (factor("alpha"), factor("beta"));
    if node.remove("transA").is_some_and(|attribute| attribute.i() != 0) {
        let rows = format!("{}_rows", node.input[0]);
        node.input[0] = editor.node("Transpose", &[&node.input[0]], &rows);
    }
    if alpha != 1.0 {
        let values = weights.as_floats().unwrap_or_default().iter().map(|weight| alpha * weight);
        node.input[1] = editor.floats(&node.input[1], weights.shape(), values.collect());
    }
    let Some(addend) = original.input_at(2) else {
        editor.push(node);
        return true;
    };
    let (stored, outputs) = (index.floats(original, 2), weights.shape()[output_axis(&node)]);
    if let Some(bias) = stored.as_ref().and_then(|bias| per_channel(bias, 2, 1, outputs)) {
        if beta != 1.0 || stored.is_some_and(|bias| bias.shape() != [outputs]) {
            node.input[2] =
                editor.floats(addend, &[outputs], bias.iter().map(|bias| beta * bias).collect());
        }
        editor.push(node);
        return true;
    }
    // An addend that is no list for the outputs gets a node of its own.
    let (product, mut addend) = (editor.fresh(output), addend.to_owned());
    node.input.truncate(2);
    node.output[0].clone_from(&product);
    editor.push(node);
    if beta != 1.0 {
        let beta = editor.floats("beta", &[], vec![beta]);
        addend = editor.node("Mul", &[&addend, &beta], &addend);
    }
    editor.push(NodeProto::new("Add", &[&product, &addend], &[output]));
    true
}
