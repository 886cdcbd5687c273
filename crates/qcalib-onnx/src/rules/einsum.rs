//! `Einsum` that is a linear layer, which becomes a `MatMul` between reshapes.

use super::rule::Rule;
use crate::graph::{Editor, Index};
use crate::proto::NodeProto;

pub(super) const RULE: Rule = Rule { operators: &["Einsum"], simplify, ..Rule::DEFAULT };

/// Stands for `...` among the labels.
const ELLIPSIS: char = '.';

/// An equation's labels, by what becomes of their axes.
struct Labels {
    input: Vec<char>,
    weights: Vec<char>,
    output: Vec<char>,
    /// Of the input, and kept.
    rows: Vec<char>,
    /// Of both, and summed over.
    summed: Vec<char>,
    /// Of the weights, and kept.
    columns: Vec<char>,
}

impl Labels {
    /// `None` unless the equation is rows times a matrix.
    fn parse(equation: &str, weight_slot: usize) -> Option<Self> {
        let equation = equation.replace(' ', "").replace("...", ".");
        let (operands, output) = match equation.split_once("->") {
            Some((operands, output)) => (operands, Vec::from_iter(output.chars())),
            None => (&*equation, implicit_output(&equation)),
        };
        let operands: [&str; 2] = Vec::from_iter(operands.split(',')).try_into().ok()?;
        let input = Vec::from_iter(operands[1 - weight_slot].chars());
        let weights = Vec::from_iter(operands[weight_slot].chars());
        let among = |labels: &[char], others: &[char], is_in: bool| {
            Vec::from_iter(labels.iter().copied().filter(|label| others.contains(label) == is_in))
        };
        let rows = among(&input, &weights, false);
        let summed = among(&input, &weights, true);
        let columns = among(&weights, &input, false);

        let sorted =
            |labels: &[char]| std::collections::BTreeSet::from_iter(labels.iter().copied());
        let are_distinct =
            [&input, &weights, &output].iter().all(|labels| sorted(labels).len() == labels.len());
        let keeps_the_rest = sorted(&output) == sorted(&[&rows[..], &columns].concat());
        // A `Transpose` would need to know how many axes the ellipsis stands for.
        let is_in_order =
            input == [&rows[..], &summed].concat() && output == [&rows[..], &columns].concat();
        let suits = are_distinct
            && keeps_the_rest
            && !summed.is_empty()
            && !columns.is_empty()
            && !weights.contains(&ELLIPSIS)
            && (is_in_order || !input.contains(&ELLIPSIS));
        suits.then_some(Self { input, weights, output, rows, summed, columns })
    }
}

/// The labels that occur once, in alphabetical order, after any ellipsis.
fn implicit_output(operands: &str) -> Vec<char> {
    let is_kept =
        |&label: &char| label == ELLIPSIS || label != ',' && operands.matches(label).count() == 1;
    let mut labels = Vec::from_iter(operands.chars().filter(is_kept));
    labels.sort_unstable();
    labels.dedup();
    labels
}

fn simplify(editor: &mut Editor, node: &NodeProto, index: &Index) -> bool {
    let (weight_slot, shape) = match (index.weight_shape(node, 0), index.weight_shape(node, 1)) {
        (None, Some(shape)) => (1, shape),
        (Some(shape), None) => (0, shape),
        _ => return false,
    };
    let labels = node.text("equation").and_then(|equation| Labels::parse(equation, weight_slot));
    let labels = labels.filter(|labels| labels.weights.len() == shape.len());
    let (Some(labels), Some(input), Some(output)) =
        (labels, node.input_at(1 - weight_slot), node.output_at(0))
    else {
        return false;
    };
    let Labels { rows, summed, columns, .. } = &labels;
    let extents = |of: &[char]| {
        Vec::from_iter(
            positions(of, &labels.weights).iter().map(|&axis| shape[axis as usize] as i64),
        )
    };
    let (depth, width): (i64, i64) =
        (extents(summed).iter().product(), extents(columns).iter().product());

    let weights = reorder(
        editor,
        &node.input[weight_slot],
        &labels.weights,
        &[&summed[..], columns].concat(),
    );
    let matrix_shape = editor.list(&[depth, width]);
    let matrix = editor.node("Reshape", &[&weights, &matrix_shape], &format!("{weights}_matrix"));
    let x = reorder(editor, input, &labels.input, &[&rows[..], summed].concat());
    let x = reshape_last_axes(editor, &x, summed.len(), &[depth]);
    let y = editor.node("MatMul", &[&x, &matrix], &format!("{output}_product"));
    editor.last().name = Some(node.label().into());
    let y = reshape_last_axes(editor, &y, 1, &extents(columns));
    reorder(editor, &y, &[&rows[..], columns].concat(), &labels.output);
    editor.last().output[0] = output.into();
    true
}

/// Where each of `labels` is in `order`.
fn positions(labels: &[char], order: &[char]) -> Vec<i64> {
    let position = |label: &char| order.iter().position(|other| other == label);
    labels.iter().filter_map(position).map(|at| at as i64).collect()
}

fn reorder(editor: &mut Editor, x: &str, from: &[char], to: &[char]) -> String {
    if from == to {
        return x.into();
    }
    let reordered = editor.node("Transpose", &[x], &format!("{x}_reordered"));
    editor.last().set("perm", positions(to, from));
    reordered
}

/// Replaces the last `count` axes by these.
fn reshape_last_axes(editor: &mut Editor, x: &str, count: usize, extents: &[i64]) -> String {
    if count == 1 && extents.len() == 1 {
        return x.into();
    }
    let shape = editor.node("Shape", &[x], &format!("{x}_shape"));
    let (start, end, extents) =
        (editor.list(&[0]), editor.list(&[-(count as i64)]), editor.list(extents));
    let leading = editor.node("Slice", &[&shape, &start, &end], &format!("{x}_leading"));
    let shape = editor.node("Concat", &[&leading, &extents], &format!("{x}_new_shape"));
    editor.last().set("axis", 0_i64);
    editor.node("Reshape", &[x, &shape], &format!("{x}_reshaped"))
}
