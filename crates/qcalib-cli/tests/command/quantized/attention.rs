//! Transforms that are folded through attention, into the weights of its values.

use testkit::onnx::{FLOAT, Graph};

use super::case::{Case, Layers, Written};
use crate::files::gaussian;

/// Turns [batch, heads, tokens, 32] into [batch, tokens, heads, 32].
const JOIN_HEADS: [i64; 4] = [0, 2, 1, 3];

/// From `x` to `y`, with four heads of 32 channels.
fn attention(join: [i64; 4]) -> Graph {
    // A few channels of the values are far louder than the others.
    let gain = |at: usize| if (at % 128).is_multiple_of(37) { 2.0 } else { 0.1 };
    let weights = gaussian(1, 128 * 128).into_iter().enumerate().map(|(at, w)| w * gain(at));
    Graph::new()
        .input("x", FLOAT, "1,24,128")
        .floats("w", &[128, 128], &Vec::from_iter(weights))
        .bias("b", 128)
        .node("MatMul", "x w", "p")
        .node("Add", "p b", "values")
        .integers("split", &[4], &[1, 24, 4, 32])
        .node("Reshape", "x split", "q")
        .node("Reshape", "values split", "v")
        .node("Transpose", "q", "queries")
        .ints("perm", &[0, 2, 1, 3])
        .node("Transpose", "q", "keys")
        .ints("perm", &[0, 2, 3, 1])
        .node("Transpose", "v", "heads")
        .ints("perm", &[0, 2, 1, 3])
        .node("MatMul", "queries keys", "scores")
        .node("Softmax", "scores", "shares")
        .node("MatMul", "shares heads", "blend")
        .node("Transpose", "blend", "joined")
        .ints("perm", &join)
        .integers("whole", &[3], &[1, 24, 128])
        .node("Reshape", "joined whole", "mixed")
        .dense("mixed", "y", [128, 256])
        .output("y", FLOAT, "*")
}

/// Whether the input of `y` is rotated by a node.
#[track_caller]
fn rotates_at_run_time(graph: Graph, flags: &str) -> bool {
    let Written { json, model, sqnr, .. } =
        Case::on(graph, &[1, 24, 128]).quantize(&format!("{flags} --min-sqnr 0"));
    assert_eq!(json["layers"]["y"]["rotation"], 32, "{flags}");
    assert!(sqnr > 30.0, "{flags}: {sqnr}");
    model.all("MatMul").any(|node| node.outputs[0].starts_with("mixed"))
}

#[test]
fn the_rotation_after_attention_takes_no_node() {
    for flags in ["", "--data data", "--data data --runtime openvino"] {
        assert!(!rotates_at_run_time(attention(JOIN_HEADS), flags), "{flags}");
    }
}

#[test]
fn nothing_is_folded_into_values_that_are_also_a_cache() {
    assert!(rotates_at_run_time(attention(JOIN_HEADS).output("heads", FLOAT, "*"), ""));
}

#[test]
fn nothing_is_folded_through_heads_that_end_in_other_channels() {
    assert!(rotates_at_run_time(attention([0, 1, 2, 3]), ""));
}
