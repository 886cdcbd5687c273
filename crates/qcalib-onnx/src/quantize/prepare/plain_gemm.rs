//! Leaves each `Gemm` with weights as rows times those, plus at most a stored list.

use crate::proto::{GraphProto, NodeProto};
use crate::quantize::edit::Editor;
use crate::quantize::flow::{Flow, Kept, per_channel};

pub(super) fn plain_gemm(graph: &mut GraphProto, kept: &Kept) {
    let (flow, mut editor) = (Flow::of(graph, kept), Editor::of(graph));
    for original in flow.nodes {
        let mut node = original.clone();
        let is_layer = node.is("Gemm") && !flow.is_kept(&node) && node.output_at(0).is_some();
        let weights = is_layer.then(|| flow.floats(&node, 1)).flatten();
        let Some(weights) = weights.filter(|weights| weights.shape().len() == 2) else {
            editor.push(node);
            continue;
        };
        let mut factor = |name| node.remove(name).map_or(1.0, |attribute| attribute.f());
        let (alpha, beta) = (factor("alpha"), factor("beta"));
        if node.remove("transA").is_some_and(|attribute| attribute.i() != 0) {
            let rows = format!("{}_rows", node.input[0]);
            node.input[0] = editor.node("Transpose", &[&node.input[0]], &rows);
        }
        if alpha != 1.0 {
            let values = weights.as_floats().unwrap_or_default().iter().map(|w| alpha * w);
            node.input[1] = editor.floats(&node.input[1], weights.shape(), values.collect());
        }
        let outputs = weights.shape()[usize::from(!node.flag("transB"))];
        let Some(addend) = original.input_at(2) else {
            editor.push(node);
            continue;
        };
        let stored = flow.floats(original, 2);
        if let Some(bias) = stored.as_ref().and_then(|bias| per_channel(bias, 2, 1, outputs)) {
            if beta != 1.0 || stored.is_some_and(|bias| bias.shape() != [outputs]) {
                let bias = bias.iter().map(|bias| beta * bias).collect();
                node.input[2] = editor.floats(addend, &[outputs], bias);
            }
            editor.push(node);
            continue;
        }
        let (product, mut addend) = (editor.fresh(&node.output[0]), addend.to_owned());
        node.input.truncate(2);
        node.output[0].clone_from(&product);
        editor.push(node);
        if beta != 1.0 {
            let beta = editor.floats("beta", &[], vec![beta]);
            addend = editor.node("Mul", &[&addend, &beta], &addend);
        }
        editor.push(NodeProto::new("Add", &[&product, &addend], &[&original.output[0]]));
    }
    editor.finish(graph);
}
