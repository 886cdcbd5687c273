//! Spells out, in operators that the built-in runner has, some that it lacks.

use super::rewrite::{Rewrite, rewrite_nodes};
use crate::element::Element;
use crate::error::Result;
use crate::graph::Names;
use crate::proto::{GraphProto, NodeProto};

/// The graph is of opset 21 or later. The result is for the built-in runner alone, which lets a
/// constant of f32 meet a tensor of any float type.
pub(crate) fn decompose(graph: &mut GraphProto) -> Result<()> {
    rewrite_nodes(graph, &mut Names::of(graph), &mut |node, out| {
        let results = match node.standard_op() {
            "LayerNormalization" if node.outputs().count() > 1 => layer_norm(&node, out),
            "GroupNormalization" => vec![group_norm(&node, out)],
            "MeanVarianceNormalization" => vec![mean_variance_norm(&node, out)],
            "LRN" => vec![local_response_norm(&node, out)],
            "GlobalLpPool" => vec![global_lp_pool(&node, out)],
            _ => {
                out.keep(node);
                return Ok(());
            }
        };
        out.name_outputs(&results, &node);
        Ok(())
    })
}

fn input(node: &NodeProto, index: usize) -> &str {
    node.input_at(index).unwrap_or_default()
}

/// The axes of `x` from `first` on.
fn axes_from(x: &str, first: i64, out: &mut Rewrite) -> String {
    let shape = out.apply("Shape", &[x]);
    let end = if first < 0 { out.list("end", &[0]) } else { out.apply("Size", &[&shape]) };
    let [first, step] = [first, 1].map(|value| out.list("axis", &[value]));
    out.apply("Range", &[&first, &end, &step])
}

/// The mean over `axes`, the distances from it, and their mean square.
fn moments(x: &str, axes: &str, out: &mut Rewrite) -> [String; 3] {
    let mean = out.apply("ReduceMean", &[x, axes]);
    let centred = out.apply("Sub", &[x, &mean]);
    let squares = out.apply("Mul", &[&centred, &centred]);
    [mean, centred, out.apply("ReduceMean", &[&squares, axes])]
}

/// The normalized values, their mean, and the inverse of their deviation.
fn standardize(node: &NodeProto, x: &str, axes: &str, out: &mut Rewrite) -> [String; 3] {
    let [mean, centred, variance] = moments(x, axes, out);
    let epsilon = out.number(node.float("epsilon").unwrap_or(1e-5));
    let padded = out.apply("Add", &[&variance, &epsilon]);
    let deviation = out.apply("Sqrt", &[&padded]);
    [out.apply("Div", &[&centred, &deviation]), mean, out.apply("Reciprocal", &[&deviation])]
}

fn layer_norm(node: &NodeProto, out: &mut Rewrite) -> Vec<String> {
    let axes = axes_from(input(node, 0), node.int("axis").unwrap_or(-1), out);
    let [normal, mean, inverse] = standardize(node, input(node, 0), &axes, out);
    let scaled = out.apply("Mul", &[&normal, input(node, 1)]);
    let y = node.input_at(2).into_iter().fold(scaled, |y, bias| out.apply("Add", &[&y, bias]));
    let mut widened = |name: &str| out.cast(name, Element::F32);
    vec![y, widened(&mean), widened(&inverse)]
}

fn group_norm(node: &NodeProto, out: &mut Rewrite) -> String {
    let (x, last) = (input(node, 0), out.list("axes", &[2]));
    let grouped = out.list("shape", &[0, node.int("num_groups").unwrap_or(0), -1]);
    let groups = out.apply("Reshape", &[x, &grouped]);
    let [normal, ..] = standardize(node, &groups, &last, out);
    let (shape, rows, column) =
        (out.apply("Shape", &[x]), out.list("shape", &[0, 0, -1]), out.list("shape", &[-1, 1]));
    let whole = out.apply("Reshape", &[&normal, &shape]);
    let channels = out.apply("Reshape", &[&whole, &rows]);
    let y = [("Mul", 1), ("Add", 2)].into_iter().fold(channels, |y, (operator, index)| {
        let each = out.apply("Reshape", &[input(node, index), &column]);
        out.apply(operator, &[&y, &each])
    });
    out.apply("Reshape", &[&y, &shape])
}

fn mean_variance_norm(node: &NodeProto, out: &mut Rewrite) -> String {
    let axes = out.list("axes", node.ints("axes").unwrap_or(&[0, 2, 3]));
    let [_, centred, variance] = moments(input(node, 0), &axes, out);
    let (deviation, epsilon) =
        (out.apply("Sqrt", &[&variance]), out.number(node.float("epsilon").unwrap_or(1e-9)));
    let padded = out.apply("Add", &[&deviation, &epsilon]);
    out.apply("Div", &[&centred, &padded])
}

fn local_response_norm(node: &NodeProto, out: &mut Rewrite) -> String {
    let (x, size) = (input(node, 0), node.int("size").unwrap_or(0).max(0));
    let squares = out.apply("Mul", &[x, x]);
    // The channels become an axis that a pool can slide over.
    let [rows, planes] = [[0, 0, -1].as_slice(), &[1]].map(|list| out.list("shape", list));
    let rows = out.apply("Reshape", &[&squares, &rows]);
    let planes = out.apply("Unsqueeze", &[&rows, &planes]);
    let pool = NodeProto::new("AveragePool", &[&planes], &[]).with("kernel_shape", vec![size, 1]);
    let means = out
        .add(pool.with("pads", vec![(size - 1) / 2, 0, size / 2, 0]).with("count_include_pad", 1));
    let steps = [("Mul", "alpha", 1e-4), ("Add", "bias", 1.0), ("Pow", "beta", 0.75)];
    let divisor = steps.into_iter().fold(means, |value, (operator, name, default)| {
        let number = out.number(node.float(name).unwrap_or(default));
        out.apply(operator, &[&value, &number])
    });
    let shape = out.apply("Shape", &[x]);
    let divisor = out.apply("Reshape", &[&divisor, &shape]);
    out.apply("Div", &[x, &divisor])
}

fn global_lp_pool(node: &NodeProto, out: &mut Rewrite) -> String {
    let power = node.int("p").unwrap_or(2) as f32;
    let (axes, [power, root]) =
        (axes_from(input(node, 0), 2, out), [power, power.recip()].map(|p| out.number(p)));
    let magnitudes = out.apply("Abs", &[input(node, 0)]);
    let powers = out.apply("Pow", &[&magnitudes, &power]);
    let sums = out.apply("ReduceSum", &[&powers, &axes]);
    out.apply("Pow", &[&sums, &root])
}
