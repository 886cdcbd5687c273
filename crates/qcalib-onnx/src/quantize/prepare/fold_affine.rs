//! Folds `BatchNormalization`, and a convolution's `Mul` and `Add` of constants, into the layer
//! before. A runtime keeps a convolution in integers only if its codes come straight out of it.

use std::collections::HashSet;

use crate::error::Result;
use crate::graph::{Editor, Index, Kept, per_channel, rewrite};
use crate::proto::{GraphProto, NodeProto};

/// What a node does to one channel.
struct Affine {
    times: f32,
    plus: f32,
}

pub(super) fn fold_affine(graph: &mut GraphProto, kept: &Kept) -> Result<()> {
    let before = graph.clone();
    let (index, mut folded) = (Index::of(&before, kept), HashSet::new());
    rewrite(graph, &mut |editor, at, node| {
        if !folded.contains(&at) {
            let changed = fold_into(&node, &index, editor, &mut folded);
            editor.push(changed.unwrap_or(node));
        }
        Ok(())
    })
}

/// The layer with all that follows it folded in, if anything does. Those nodes go in `folded`.
fn fold_into(
    node: &NodeProto,
    index: &Index,
    editor: &mut Editor,
    folded: &mut HashSet<usize>,
) -> Option<NodeProto> {
    let axis = match node.standard_op() {
        _ if index.is_kept(node) => return None,
        "Conv" => 0,
        "ConvTranspose" if node.int("group").unwrap_or(1) == 1 => 1,
        "Gemm" if node.float("beta").is_none_or(|beta| beta == 1.0) => {
            usize::from(!node.flag("transB"))
        }
        _ => return None,
    };
    let weights = index.floats(node, 1).filter(|weights| weights.len() > 0)?;
    let (shape, outputs) = (weights.shape(), *weights.shape().get(axis)?);
    let mut bias = match node.input_at(2) {
        Some(_) => per_channel(&index.floats(node, 2)?, 1, 0, outputs)?,
        None => vec![0.0; outputs],
    };
    let (mut gains, mut end) = (vec![1.0; outputs], node.output_at(0)?);
    while let Some((at, next)) = index.sole_reader(end)
        && (next.is("BatchNormalization") || !node.is("Gemm"))
        && let Some(steps) = affine(next, index, shape.len(), outputs)
    {
        for ((gain, bias), Affine { times, plus }) in gains.iter_mut().zip(&mut bias).zip(steps) {
            (*gain, *bias) = (*gain * times, *bias * times + plus);
        }
        folded.insert(at);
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

/// `None` unless the node multiplies each channel by a constant and adds another.
fn affine(node: &NodeProto, index: &Index, rank: usize, channels: usize) -> Option<Vec<Affine>> {
    let operand = || per_channel(&index.constant_operand(node)?.1, rank, 1, channels);
    match node.standard_op() {
        _ if node.outputs().count() != 1 || node.output_at(0).is_none() => None,
        "Mul" => Some(operand()?.into_iter().map(|times| Affine { times, plus: 0.0 }).collect()),
        "Add" => Some(operand()?.into_iter().map(|plus| Affine { times: 1.0, plus }).collect()),
        "BatchNormalization" if !node.flag("training_mode") => {
            let list = |slot| per_channel(&index.floats(node, slot)?, 1, 0, channels);
            let (scale, shift, mean, variance) = (list(1)?, list(2)?, list(3)?, list(4)?);
            let epsilon = node.float("epsilon").unwrap_or(1e-5);
            let step = |at: usize| {
                let times = scale[at] / (variance[at] + epsilon).sqrt();
                Affine { times, plus: shift[at] - mean[at] * times }
            };
            Some((0..channels).map(step).collect())
        }
        _ => None,
    }
}
