//! The rules of operators other than plain products and convolutions, each on a few nodes.

use safetensors::Dtype;
use testkit::Rng;
use testkit::onnx::{FLOAT, Graph, INT32, INT64, Outline};

use super::case::{Case, Layers, rows};
use crate::files::Array;
use crate::workspace::Workspace;

#[test]
fn recurrent_layers_get_a_scale_for_each_gate_and_direction() {
    for (operator, gates, directions) in [("LSTM", 4, 1), ("GRU", 3, 2), ("RNN", 1, 2)] {
        let graph =
            Graph::new().input("x", FLOAT, "t,1,48").weight("w", &[directions, gates * 32, 48], 1);
        let graph = graph
            .weight("r", &[directions, gates * 32, 32], 1)
            .node(operator, "x w r", "y")
            .named("cell");
        let graph = graph
            .int("hidden_size", 32)
            .text("direction", ["forward", "bidirectional"][directions - 1]);
        let layers = &Case::on(graph.output("y", FLOAT, "*"), &[3, 1, 48]).holds().json["layers"];
        assert_eq!(
            [&layers["cell"]["weights"], &layers["cell (recurrent)"]["weights"]],
            ["int8"; 2],
            "{operator}"
        );
    }
}

#[test]
fn an_einsum_that_is_a_linear_layer_runs_in_integers() {
    for (equation, inputs, x, w) in [
        ("btd,dhe->bthe", "x w", &[1, 6, 64][..], &[64, 4, 16][..]),
        ("hed,bthe->bdt", "w x", &[1, 6, 4, 16], &[4, 16, 64]),
        ("...a, ba", "x w", &[1, 2, 3, 64], &[48, 64]),
        ("bdt,ed->bet", "x w", &[1, 64, 6], &[48, 64]),
    ] {
        let graph =
            Graph::new().input("x", FLOAT, "*").weight("w", w, 0).node("Einsum", inputs, "y");
        let graph = graph.named("layer").text("equation", equation).output("y", FLOAT, "*");
        let written = Case::on(graph, x).quantize("--data data --min-sqnr 0");
        assert!(
            written.sqnr > 30.0 && written.size < 0.5,
            "{equation}: {} {}",
            written.sqnr,
            written.size
        );
        assert_eq!(written.json["layers"]["layer"]["activations"], "int8");
    }
}

#[test]
fn fused_attention_and_its_tables_are_quantized() {
    let graph = Graph::new()
        .input("ids", INT32, "1,n")
        .input("types", INT32, "1,n")
        .input("mask", INT32, "1,n");
    let graph = graph.weight("words", &[100, 64], 0).weight("places", &[40, 64], 0).weight(
        "kinds",
        &[2, 64],
        0,
    );
    let graph = graph.floats("gain", &[64], &[1.0; 64]).bias("shift", 64);
    let graph = graph
        .node(
            "com.microsoft:EmbedLayerNormalization",
            "ids types words places kinds gain shift mask",
            "e lengths",
        )
        .named("embed");
    let graph = graph.weight("w", &[64, 192], 1).bias("b", 192);
    let graph = graph
        .node("com.microsoft:Attention", "e w b lengths", "y")
        .named("attention")
        .int("num_heads", 4);
    let draw = |seed| {
        let ids = Rng::new(seed).vec(8, |rng| rng.int(0..=99));
        let list = |values: &[i32]| Array::new(Dtype::I32, &[1, 8], values);
        vec![
            ("ids", list(&ids)),
            ("types", list(&[0; 8])),
            ("mask", list(&[1, 1, 1, 1, 1, 1, 0, 0])),
        ]
    };
    let case = Case::new(graph.output("y", FLOAT, "1,n,64"), &draw);
    for written in [case.holds(), case.quantize("")] {
        let layers = &written.json["layers"];
        assert_eq!(
            [
                &layers["attention"]["activations"],
                &layers["embed"]["weights"],
                &layers["embed (positions)"]["weights"]
            ],
            ["int8"; 3]
        );
        assert!(written.sqnr > 25.0 && written.model.all("MultiHeadAttention").count() == 1);
    }
}

#[test]
fn a_fused_product_gets_int8_weights() {
    let graph = rows(64).weight("w", &[48, 64], 0).node("com.microsoft:FusedMatMul", "x w", "y");
    let written =
        Case::on(graph.int("transB", 1).float("alpha", 0.5).output("y", FLOAT, "n,48"), &[8, 64])
            .holds();
    assert_eq!(written.json["layers"]["y"]["weights"], "int8");
}

#[test]
fn a_deformable_convolution_gets_a_scale_for_each_output_channel() {
    for (inputs, groups) in [("x w offset", 1), ("x w offset b mask", 2)] {
        let shape = [48, 32 / groups, 3, 3];
        let graph = Graph::new().opset(19).ir_version(9).input("x", FLOAT, "1,32,8,8");
        let graph = graph.input("offset", FLOAT, "1,18,6,6").input("mask", FLOAT, "1,9,6,6");
        let graph = graph.weight("w", &shape, 0).bias("b", 48).node("DeformConv", inputs, "y");
        let graph = graph.int("group", groups as i64).output("y", FLOAT, "1,48,6,6");
        // The built-in runner refuses the operator, so a `Case` could not compare the models.
        let space = Workspace::new();
        let json = space.write("m.onnx", graph.bytes()).json("quantize m.onnx -o q.onnx");
        let layer = &json["layers"]["y"];
        assert_eq!([&layer["weights"], &layer["activations"]], ["int8", "float"], "{inputs}");
        assert_eq!(layer["reason"], "it has no integer kernel");

        let model = Outline::of(&space.read("q.onnx"));
        let node = model.maker("y");
        let restored = model.maker(&node.inputs[1]);
        assert_eq!([&node.operator, &restored.operator], ["DeformConv", "Mul"]);
        assert_eq!(node.inputs.join(" ").replace(&restored.outputs[0], "w"), inputs);
        let (_, _, codes) = &model.stored[&model.maker(&restored.inputs[0]).inputs[0]];
        let (_, scales_shape, _) = &model.stored[&restored.inputs[1]];
        assert_eq!(codes.len(), shape.iter().product::<usize>());
        assert_eq!(scales_shape, &[48, 1, 1, 1]);
    }
}

#[test]
fn a_table_of_masks_is_no_embedding() {
    for ban in [f32::NEG_INFINITY, -1e4] {
        let mask = Vec::from_iter(
            (0..32 * 32).map(|at| if at % 32 > at / 32 { ban } else { 0.01 * at as f32 }),
        );
        let graph = rows(32).input("places", INT64, "n").floats("mask", &[32, 32], &mask).node(
            "Gather",
            "mask places",
            "m",
        );
        let graph =
            graph.dense("x", "h", [32, 32]).node("Add", "h m", "s").node("Softmax", "s", "y");
        let draw = |seed| {
            vec![
                ("x", Array::gaussian(seed, &[4, 32])),
                ("places", Array::new(Dtype::I64, &[4], &[3_i64, 9, 20, 31])),
            ]
        };
        let written = Case::new(graph.output("y", FLOAT, "n,32"), &draw).quantize("");
        assert!(written.sqnr > 30.0 && written.json["layers"]["m"]["weights"] == "float");
    }
}

#[test]
fn large_constants_that_stay_in_float_are_listed_and_none_is_stored_twice() {
    let graph = Graph::new()
        .input("x", FLOAT, "64,64")
        .weight("places", &[64, 64], 0)
        .node("Add", "x places", "a");
    let graph =
        graph.weight("both", &[64, 64], 1).node("MatMul", "a both", "b").node("Mul", "b both", "c");
    let written = Case::on(graph.dense("c", "y", [64, 64]).output("y", FLOAT, "64,64"), &[64, 64])
        .quantize("");
    let layers = &written.json["layers"];
    assert!(layers["places"]["operator"] == "Add" && layers["places"]["bytes"] == 4 * 64 * 64);
    assert!(layers["b"]["reason"] == "a Mul node needs its weights in float" && written.size < 0.8);
}

#[test]
fn a_gemm_keeps_its_factor_when_its_weights_are_computed() {
    let graph = rows(64).weight("w", &[64, 64], 1).node("Neg", "w", "minus");
    let graph = graph.node("Concat", "w minus", "both").int("axis", 1);
    let graph = graph.node("Gemm", "x both", "y").float("alpha", 2.0).output("y", FLOAT, "*");
    let case = Case::on(graph, &[4, 64]);
    for flags in ["--weights int4", "--data data --fast"] {
        assert!(case.quantize(flags).sqnr > 15.0, "{flags}");
    }
}

#[test]
fn a_tensor_that_never_wakes_may_lie_between_joints() {
    let graph = Graph::new().input("x", FLOAT, "1,32,12,12").conv("x", "a", &[32, 32, 3, 3]);
    let graph = graph.weight("w", &[32, 32, 3, 3], 0).floats("low", &[32], &[-50.0; 32]);
    let graph = graph.node("Conv", "x w low", "b").ints("pads", &[1; 4]);
    let graph = graph.node("Add", "a b", "sum").node("Relu", "sum", "dead");
    let graph =
        graph.node("Concat", "dead a", "both").int("axis", 1).conv("both", "y", &[32, 64, 3, 3]);
    let written =
        Case::on(graph.output("y", FLOAT, "*"), &[1, 32, 12, 12]).quantize("--data data --fast");
    assert_eq!(written.json["layers"]["y"]["activations"], "int8");
    assert!(written.sqnr > 25.0, "{}", written.sqnr);
}
