//! Spells out, in ONNX's own operators, those that ONNX Runtime's tools fuse several into.

use super::rewrite::{Rewrite, rewrite_nodes};
use crate::element::Element;
use crate::error::{Error, Result};
use crate::graph::Names;
use crate::proto::{GraphProto, NodeProto};

/// ONNX Runtime's default for its norms, which is BERT's.
const EPSILON: f32 = 1e-12;

/// The graph is of opset 21 or later, and the result is for the built-in runner alone.
pub(crate) fn unfuse(graph: &mut GraphProto) -> Result<()> {
    rewrite_nodes(graph, &mut Names::of(graph), &mut |mut node, out| {
        let operator = if node.domain() == "com.microsoft" { node.op_type() } else { "" };
        let results = match operator {
            "EmbedLayerNormalization" => embed_layer_norm(&node, out),
            "DynamicQuantizeMatMul" => vec![dynamic_quantize_matmul(&node, out)],
            "MatMulIntegerToFloat" => vec![matmul_integer_to_float(&node, out)],
            "FusedMatMul" => vec![fused_matmul(&node, out)?],
            // rten has these, but not their default.
            "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization" => {
                node.set("epsilon", node.float("epsilon").unwrap_or(EPSILON));
                out.keep(node);
                return Ok(());
            }
            _ => {
                out.keep(node);
                return Ok(());
            }
        };
        out.name_outputs(&results, &node);
        Ok(())
    })
}

/// The first `N` inputs. One that is left out has an empty name.
fn inputs<const N: usize>(node: &NodeProto) -> [&str; N] {
    std::array::from_fn(|index| node.input_at(index).unwrap_or_default())
}

/// The normalized sum of the embeddings, each sample's number of tokens, and the sum itself.
fn embed_layer_norm(node: &NodeProto, out: &mut Rewrite) -> Vec<String> {
    let [ids, segments, word_table, position_table, segment_table, gamma, beta, mask, positions] =
        inputs(node);
    let positions = if positions.is_empty() {
        let tokens = out.add(NodeProto::new("Shape", &[ids], &[]).with("start", 1));
        let [first, step] = [0, 1].map(|value| out.list("position", &[value]));
        out.apply("Range", &[&first, &tokens, &step])
    } else {
        positions.into()
    };
    let mut sum = out.apply("Gather", &[word_table, ids]);
    for (table, rows) in [(position_table, &*positions), (segment_table, segments)] {
        if !table.is_empty() {
            let embedding = out.apply("Gather", &[table, rows]);
            sum = out.apply("Add", &[&sum, &embedding]);
        }
    }
    let norm = NodeProto::new("LayerNormalization", &[&sum, gamma, beta], &[]);
    let normalized = out.add(norm.with("epsilon", node.float("epsilon").unwrap_or(EPSILON)));
    // Without a mask, ONNX Runtime gives lengths of 0.
    let mask = if mask.is_empty() { out.apply("Sub", &[ids, ids]) } else { mask.into() };
    let token_axis = out.list("axes", &[1]);
    let lengths = NodeProto::new("ReduceSum", &[&mask, &token_axis], &[]).with("keepdims", 0);
    vec![normalized, out.add(lengths), sum]
}

fn dynamic_quantize_matmul(node: &NodeProto, out: &mut Rewrite) -> String {
    let [a, b, b_scale, b_zero, bias] = inputs(node);
    let [codes, a_scale, a_zero] = ["codes", "scale", "zero"].map(|role| out.fresh(role));
    out.keep(NodeProto::new("DynamicQuantizeLinear", &[a], &[&codes, &a_scale, &a_zero]));
    let integer_inputs = [&*codes, b, &a_scale, b_scale, &a_zero, b_zero, bias];
    matmul_integer_to_float(&NodeProto::new("", &integer_inputs, &[]), out)
}

fn matmul_integer_to_float(node: &NodeProto, out: &mut Rewrite) -> String {
    let [a, b, a_scale, b_scale, a_zero, b_zero, bias] = inputs(node);
    let sums = out.apply("MatMulInteger", &[a, b, a_zero, b_zero]);
    let (sums, scale) = (out.cast(&sums, Element::F32), out.apply("Mul", &[a_scale, b_scale]));
    let y = out.apply("Mul", &[&sums, &scale]);
    if bias.is_empty() { y } else { out.apply("Add", &[&y, bias]) }
}

fn fused_matmul(node: &NodeProto, out: &mut Rewrite) -> Result<String> {
    if node.flag("transBatchA") || node.flag("transBatchB") {
        return Err(Error::unsupported(node, "transBatchA or transBatchB"));
    }
    let [a, b] = inputs(node);
    let [a, b] = [(a, "transA"), (b, "transB")].map(|(x, flag)| match node.flag(flag) {
        true => out.add(NodeProto::new("Einsum", &[x], &[]).with("equation", "...ij->...ji")),
        false => x.into(),
    });
    let product = out.apply("MatMul", &[&a, &b]);
    let alpha = out.number(node.float("alpha").unwrap_or(1.0));
    Ok(out.apply("Mul", &[&product, &alpha]))
}
