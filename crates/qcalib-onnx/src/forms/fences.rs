//! Keeps ONNX Runtime from quantizing what the plan leaves in float.

use std::collections::HashSet;

use crate::error::Result;
use crate::graph::{Editor, Index, Kept, rewrite};
use crate::proto::{GraphProto, NodeProto};

/// The operators that ONNX Runtime drops, or moves a Q/DQ pair across.
const SEEN_THROUGH: [&str; 10] = [
    "Cast",
    "Dropout",
    "Expand",
    "Identity",
    "MaxPool",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
];

/// A copy of a tensor, which ONNX Runtime does not look through.
pub(crate) fn fence(editor: &mut Editor, name: &str) -> String {
    editor.once(format!("{name} fenced"), |editor| {
        editor.node("Max", &[name], &format!("{name}_fenced"))
    })
}

/// Fences the input of each float layer that has codes on both sides. ONNX Runtime would round its
/// weights as it loads them, with one scale for all and no bound on pairs.
pub(crate) fn fence_float_layers(graph: &mut GraphProto) -> Result<()> {
    let kept = Kept::new();
    let index = Index::of(graph, &kept);
    let layers = (0..index.nodes.len()).filter(|&at| is_between_codes(&index, index.nodes[at]));
    let layers = HashSet::<usize>::from_iter(layers);
    if layers.is_empty() {
        return Ok(());
    }
    rewrite(graph, &mut |editor, at, mut node| {
        if layers.contains(&at) {
            node.input[0] = fence(editor, &node.input[0]);
        }
        editor.push(node);
        Ok(())
    })
}

fn is_between_codes(index: &Index, node: &NodeProto) -> bool {
    // `MatMul` too, since ONNX Runtime fuses it with its `Add` into a `Gemm`.
    matches!(node.standard_op(), "Conv" | "ConvTranspose" | "Gemm" | "MatMul")
        && node.input_at(0).is_some_and(|input| is_restored(index, input))
        && node.input_at(1).is_some_and(|weights| !is_restored(index, weights))
        && node.output_at(0).is_some_and(|output| is_rounded(index, output))
}

fn is_restored<'a>(index: &Index<'a>, mut tensor: &'a str) -> bool {
    while let Some(maker) = index.producer(tensor) {
        match maker.input_at(0).filter(|_| SEEN_THROUGH.contains(&maker.standard_op())) {
            Some(input) => tensor = input,
            None => return maker.is("DequantizeLinear"),
        }
    }
    false
}

fn is_rounded<'a>(index: &Index<'a>, mut tensor: &'a str) -> bool {
    loop {
        let [reader] = Vec::from_iter(index.value_readers(tensor))[..] else { return false };
        let is_fused = matches!(reader.standard_op(), "Relu" | "Clip")
            || reader.is("Add") && index.constant_operand(reader).is_some();
        match reader
            .output_at(0)
            .filter(|_| is_fused || SEEN_THROUGH.contains(&reader.standard_op()))
        {
            Some(output) => tensor = output,
            None => return reader.is("QuantizeLinear"),
        }
    }
}
