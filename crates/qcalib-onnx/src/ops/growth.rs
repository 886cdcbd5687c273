//! Makes sure of memory for a node that rten computes, since rten aborts if it runs out.

use super::broadcast::common_shape;
use super::call::{Call, extents};
use super::value::Value;
use crate::error::Result;
use crate::tensor::Tensor;

pub(super) fn pass_on_checked(call: &mut Call) -> Result<Vec<Value>> {
    // rten loops over the other axes of an empty tensor, and may reduce its empty one away.
    for input in call.inputs.iter().filter_map(Value::tensor) {
        call.reserve(&Vec::from_iter(input.shape.iter().map(|&extent| extent.max(1))), 4)?;
    }
    call.reserve(&largest(call)?, size_of::<f32>())?;
    call.pass_on()
}

/// A shape with at least as many elements as the node makes, if that can be more than it reads.
fn largest(call: &Call) -> Result<Vec<usize>> {
    let shape = |index| call.optional(index).map_or(&[][..], Tensor::shape);
    let but_last = |index| shape(index).split_last().map_or(&[][..], |(_, rest)| rest);
    Ok(match call.node.op_type() {
        "OneHot" => [shape(0), &extents(&[call.input(1)?.integer()?])?].concat(),
        "GatherND" => {
            let used = shape(1)
                .last()
                .unwrap_or(&0)
                .saturating_add(call.node.int("batch_dims").unwrap_or(0) as usize);
            [but_last(1), shape(0).get(used..).unwrap_or_default()].concat()
        }
        "GridSample" => [shape(0).get(1..2).unwrap_or_default(), but_last(1)].concat(),
        "NonZero" => [shape(0), &[3 * shape(0).len()]].concat(),
        "BiasGelu" | "FastGelu" => common_shape(shape(0), shape(1))?,
        // The scores of one head: every query by every key, past ones too.
        "Attention" | "GroupQueryAttention" => {
            let length = |index| but_last(index).last().copied().unwrap_or(0);
            vec![length(0), (0..call.inputs.len()).map(length).max().unwrap_or(0), 2]
        }
        "Einsum" => einsum_output(call),
        _ => Vec::new(),
    })
}

/// The extents of the letters that the result keeps, and of the axes under an ellipsis.
fn einsum_output(call: &Call) -> Vec<usize> {
    let equation =
        call.node.text("equation").unwrap_or_default().replace(' ', "").replace("...", ".");
    let (terms, result) =
        equation.split_once("->").map_or((&*equation, None), |(a, b)| (a, Some(b)));
    let (mut letters, mut unnamed) = (std::collections::BTreeMap::new(), Vec::new());
    for (term, input) in terms.split(',').zip(call.inputs.iter().filter_map(Value::tensor)) {
        let (front, back) = term.split_once('.').unwrap_or((term, ""));
        let named =
            front.chars().zip(&input.shape).chain(back.chars().rev().zip(input.shape.iter().rev()));
        for (letter, &extent) in named {
            let known = letters.entry(letter).or_insert(1);
            *known = extent.max(*known);
        }
        let middle = input.shape.get(front.len()..input.shape.len().saturating_sub(back.len()));
        unnamed = common_shape(&unnamed, middle.unwrap_or_default()).unwrap_or(unnamed);
    }
    let is_kept = |letter: char| {
        result.map_or(terms.matches(letter).count() == 1, |kept| kept.contains(letter))
    };
    letters
        .into_iter()
        .filter(|&(letter, _)| is_kept(letter))
        .map(|(_, extent)| extent)
        .chain(unnamed)
        .collect()
}
