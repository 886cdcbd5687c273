//! Folds `BatchNormalization`, and a convolution's `Mul` and `Add` of constants, into the layer
//! before. A runtime keeps a convolution in integers only if its codes come straight out of it.

use std::collections::HashSet;

use crate::proto::{GraphProto, NodeProto};
use crate::quantize::edit::Editor;
use crate::quantize::flow::{Flow, Kept, per_channel};

pub(super) fn fold_affine(graph: &mut GraphProto, kept: &Kept) {
    let (flow, mut editor) = (Flow::of(graph, kept), Editor::of(graph));
    let mut folded = HashSet::new();
    for (index, node) in flow.nodes.iter().enumerate() {
        if !folded.contains(&index) {
            let changed = fold_into(node, &flow, &mut editor, &mut folded);
            editor.push(changed.unwrap_or_else(|| node.clone()));
        }
    }
    editor.finish(graph);
}

fn fold_into(
    node: &NodeProto,
    flow: &Flow,
    editor: &mut Editor,
    folded: &mut HashSet<usize>,
) -> Option<NodeProto> {
    let axis = match node.standard_op() {
        _ if flow.is_kept(node) => return None,
        "Conv" => 0,
        "ConvTranspose" if node.int("group").unwrap_or(1) == 1 => 1,
        "Gemm" => usize::from(!node.flag("transB")),
        _ => return None,
    };
    let weights = flow.floats(node, 1).filter(|weights| weights.len() > 0)?;
    let (shape, outputs) = (weights.shape(), *weights.shape().get(axis)?);
    let mut bias = match node.input_at(2) {
        Some(_) => per_channel(&flow.floats(node, 2)?, 1, 0, outputs)?,
        None => vec![0.0; outputs],
    };
    let (mut gains, mut end) = (vec![1.0; outputs], node.output_at(0)?);
    while let Some((index, next)) = flow.sole_reader(end)
        && (next.is("BatchNormalization") || !node.is("Gemm"))
        && let Some(steps) = affine(next, flow, shape.len(), outputs)
    {
        for ((gain, bias), (times, plus)) in gains.iter_mut().zip(&mut bias).zip(steps) {
            (*gain, *bias) = (*gain * times, *bias * times + plus);
        }
        folded.insert(index);
        end = &next.output[0];
    }
    if end == node.output[0] {
        return None;
    }
    let mut values = weights.as_floats()?.to_vec();
    let runs = values.chunks_mut(shape[axis + 1..].iter().product());
    runs.zip(gains.iter().cycle()).for_each(|(run, gain)| run.iter_mut().for_each(|w| *w *= gain));
    let mut node = node.clone();
    node.set_input(2, editor.floats(&format!("{}_bias", node.input[1]), &[outputs], bias));
    node.input[1] = editor.floats(&format!("{}_folded", node.input[1]), shape, values);
    node.output[0] = end.into();
    Some(node)
}

/// What a node multiplies each channel by, and then adds.
fn affine(node: &NodeProto, flow: &Flow, rank: usize, channels: usize) -> Option<Vec<(f32, f32)>> {
    let operand = || per_channel(&flow.constant_operand(node)?.1, rank, 1, channels);
    match node.standard_op() {
        _ if node.outputs().count() != 1 || node.output_at(0).is_none() => None,
        "Mul" => Some(operand()?.into_iter().map(|times| (times, 0.0)).collect()),
        "Add" => Some(operand()?.into_iter().map(|plus| (1.0, plus)).collect()),
        "BatchNormalization" if !node.flag("training_mode") => {
            let list = |slot| per_channel(&flow.floats(node, slot)?, 1, 0, channels);
            let (scale, shift, mean, variance) = (list(1)?, list(2)?, list(3)?, list(4)?);
            let epsilon = node.float("epsilon").unwrap_or(1e-5);
            let step = |at: usize| {
                let times = scale[at] / (variance[at] + epsilon).sqrt();
                (times, shift[at] - mean[at] * times)
            };
            Some((0..channels).map(step).collect())
        }
        _ => None,
    }
}
