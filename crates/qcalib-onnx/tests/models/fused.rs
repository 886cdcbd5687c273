//! The operators that ONNX Runtime's tools write, with values that are worked out by hand.
//! `cargo xtask onnx variants` holds many more forms of each to ONNX Runtime.

use qcalib_onnx::{Element, Error, RunOptions};
use testkit::onnx::{FLOAT, Graph, INT8, INT32, UINT8};

use crate::run::{assert_says, floats, gives, integers, runners, try_run};

fn of_x() -> Graph {
    Graph::new().input("x", FLOAT, "*")
}

/// With queries and keys of 0, each token gets the mean of the values that it may see.
#[test]
fn attention_sees_what_its_mask_and_its_direction_let_it() {
    let x = [floats(&[1, 3, 1], &[2.0, 4.0, 12.0])];
    let fused = of_x().floats("w", &[1, 3], &[0.0, 0.0, 1.0]).floats("b", &[3], &[0.0; 3]);
    let fused = fused.node("com.microsoft:Attention", "x w b mask", "y").int("num_heads", 1);
    let apart = of_x().floats("zeros", &[1, 3, 1], &[0.0; 3]);
    let apart = apart.node("com.microsoft:MultiHeadAttention", "zeros zeros x _ mask", "y");
    for graph in [fused, apart.int("num_heads", 1)] {
        for (shape, mask, is_causal, expected) in [
            (&[1][..], &[2][..], 0, [3.0; 3]),
            (&[1, 3], &[1, 0, 1], 0, [7.0; 3]),
            (&[1, 3], &[1, 1, 1], 1, [2.0, 3.0, 6.0]),
        ] {
            let graph = graph.clone().int("unidirectional", is_causal);
            gives(&graph.stored("mask", INT32, shape, mask), &x, &floats(&[1, 3, 1], &expected));
        }
    }
}

#[test]
fn the_products_of_quantized_attention_do_not_saturate() {
    let graph = Graph::new().input("x", UINT8, "1,1,2").floats("b", &[3], &[0.0; 3]);
    let graph =
        graph.stored("w", INT8, &[2, 3], &[0i8, 0, 127, 0, 0, 127]).floats("s", &[], &[0.5]);
    let graph = graph.node("com.microsoft:QAttention", "x w b s s", "y").int("num_heads", 1);
    let x = integers(Element::U8, &[1, 1, 2], &[255, 255]);
    gives(&graph, &[x], &floats(&[1, 1, 1], &[2.0 * 255.0 * 127.0 / 4.0]));
}

#[test]
fn embeddings_and_skips_are_summed_and_normalized() {
    let scaled = |graph: Graph| graph.floats("g", &[2], &[2.0; 2]).floats("b", &[2], &[1.0; 2]);
    let expected = floats(&[1, 2, 2], &[-1.0, 3.0, 3.0, -1.0]);
    let embed = scaled(Graph::new().input("ids", INT32, "1,2"))
        .floats("words", &[2, 2], &[0.0, 0.0, 0.0, 2.0])
        .floats("places", &[2, 2], &[0.0, 0.0, 4.0, 0.0])
        .node("com.microsoft:EmbedLayerNormalization", "ids _ words places _ g b", "y lengths");
    gives(&embed, &[integers(Element::I32, &[1, 2], &[1, 1])], &expected);
    let skip = scaled(of_x()).floats("skip", &[1, 2, 2], &[0.0, 0.0, 4.0, 0.0]);
    let skip = skip.node("com.microsoft:SkipLayerNormalization", "x skip g b", "y");
    gives(&skip, &[floats(&[1, 2, 2], &[0.0, 2.0, 0.0, 2.0])], &expected);
}

/// The input's step is 1, so the second sample's 0.75 becomes 1. Every gate is open by half.
#[test]
fn a_quantized_lstm_rounds_its_input() {
    let graph = of_x().stored("w", INT8, &[1, 1, 4], &[0i8, 0, 0, 2]).floats("s", &[1], &[0.5]);
    let graph = graph.stored("z", INT8, &[1], &[0i8]);
    let graph = graph.node("com.microsoft:DynamicQuantizeLSTM", "x w w _ _ _ _ _ s z s z", "_ _ y");
    let expected = floats(&[1, 2, 1], &[0.5, 1f32.tanh() / 2.0]);
    gives(&graph.int("hidden_size", 1), &[floats(&[1, 2, 1], &[255.0, 0.75])], &expected);
}

#[test]
fn a_private_operator_is_not_sent_to_the_other_runner() {
    for options in runners() {
        let graph = of_x().node("example.private:Smooth", "x", "y");
        let outcome = try_run(&graph, &[floats(&[1], &[0.0])], &options);
        assert_says(outcome, &["Smooth node y", "example.private", "leave out --data"]);
    }
}

#[test]
fn what_rten_turns_down_is_an_error_of_its_own_kind() {
    let graph = of_x().node("Softmax", "x", "y").int("axis", 5);
    let outcome = try_run(&graph, &[floats(&[1], &[0.0])], &RunOptions::default());
    assert!(matches!(outcome, Err(Error::Declined { .. })), "{outcome:?}");
}
