//! Awkward graphs: each keeps its interface and its accuracy, and shrinks.

use half::f16;
use safetensors::Dtype;
use testkit::Rng;
use testkit::onnx::{FLOAT, FLOAT16, Graph, INT8, INT64};

use super::case::{Case, Layers, mlp, rows, weights};
use crate::files::{Array, gaussian};

fn images(channels: usize) -> Graph {
    Graph::new().input("x", FLOAT, &format!("n,{channels},6,6"))
}

fn halves(values: &[f32]) -> Vec<f16> {
    values.iter().map(|&x| f16::from_f32(x)).collect()
}

#[test]
fn a_weight_that_two_layers_read_along_different_axes() {
    let graph =
        rows(96).weight("w", &[96, 96], 1).node("MatMul", "x w", "a").dense("a", "y", [96, 96]);
    let graph = graph.node("Gemm", "x w", "z").int("transB", 1).output("y", FLOAT, "n,96");
    Case::on(graph.output("z", FLOAT, "n,96"), &[8, 96]).holds();
}

#[test]
fn a_bias_that_two_convolutions_share() {
    let strong = Vec::from_iter(weights(1, &[16, 32, 3, 3], 0).iter().map(|w| 15.0 * w));
    let graph = images(32).conv("x", "y", &[16, 32, 3, 3]).floats("w", &[16, 32, 3, 3], &strong);
    let graph = graph.node("Conv", "x w y.b", "z").output("y", FLOAT, "*").output("z", FLOAT, "*");
    Case::on(graph, &[1, 32, 6, 6]).holds();
}

#[test]
fn a_tied_table_stays_one_tensor() {
    let graph = Graph::new().input("ids", INT64, "n").weight("table", &[200, 48], 0);
    let graph = graph.node("Gather", "table ids", "e").node("Transpose", "table", "head");
    let graph =
        graph.dense("e", "h", [48, 48]).node("MatMul", "h head", "y").output("y", FLOAT, "n,200");
    let ids = |seed| Rng::new(seed).vec(20, |rng| i64::from(rng.int(0..=199)));
    let case = Case::new(graph, &|seed| vec![("ids", Array::new(Dtype::I64, &[20], &ids(seed)))]);
    for written in [case.holds(), case.quantize("--weights int4 --data data")] {
        let large = written
            .model
            .stored
            .values()
            .filter(|(_, shape, _)| shape.iter().product::<usize>() == 9600);
        assert_eq!(Vec::from_iter(large.map(|stored| stored.0)), [INT8]);
    }
}

#[test]
fn a_tied_table_that_stays_in_float_is_stored_once() {
    let head =
        |graph: Graph, out| graph.node("Transpose", "table", "head").node("MatMul", "x head", out);
    assert_tied_table_is_stored_once(|graph| head(graph, "y"));
    assert_tied_table_is_stored_once(|graph| {
        let branch = |out| head(Graph::new(), out).output(out, FLOAT, "*");
        let graph = graph.node("ReduceSum", "x", "sum").node("Neg", "sum", "opposite");
        let graph = graph.node("Less", "sum opposite", "flag").node("If", "flag", "y");
        graph.subgraph("then_branch", branch("a")).subgraph("else_branch", branch("b"))
    });
}

/// `with_head` adds the product `y` of `x` and the transposed `table`.
#[track_caller]
fn assert_tied_table_is_stored_once(with_head: impl Fn(Graph) -> Graph) {
    // Each row has one huge value, which takes all of its codes.
    let mut table = weights(3, &[200, 48], 0);
    table.iter_mut().step_by(48).for_each(|first| *first = 300.0);
    let graph = rows(48).input("ids", INT64, "n").floats("table", &[200, 48], &table);
    let graph = with_head(graph.node("Gather", "table ids", "e")).dense("x", "z", [48, 48]);
    let graph =
        graph.output("e", FLOAT, "n,48").output("y", FLOAT, "n,200").output("z", FLOAT, "n,48");
    let ids = |seed| Rng::new(seed).vec(20, |rng| i64::from(rng.int(0..=199)));
    let draw = |seed| {
        vec![
            ("x", Array::gaussian(seed, &[20, 48])),
            ("ids", Array::new(Dtype::I64, &[20], &ids(seed))),
        ]
    };
    let written = Case::new(graph, &draw).quantize("--data data");
    let stored = written.model.stored.values();
    let large = stored.filter(|(_, shape, _)| shape.iter().product::<usize>() == 9600);
    assert_eq!(Vec::from_iter(large.map(|stored| stored.0)), [FLOAT]);
    assert!(written.sqnr > 30.0 && written.size < 1.0);
}

#[test]
fn weights_in_constant_nodes_and_behind_other_nodes() {
    let graph =
        rows(64).node("Constant", "", "a").value(FLOAT, &[64, 64], &weights(1, &[64, 64], 1));
    let graph =
        graph.weight("b", &[64, 64], 0).node("Transpose", "b", "bt").node("Identity", "bt", "bi");
    let graph = graph.stored("c", FLOAT16, &[64, 64], &halves(&weights(2, &[64, 64], 1)));
    let graph = graph.node("Cast", "c", "cf").int("to", FLOAT.into()).node("MatMul", "x a", "h");
    let graph =
        graph.node("MatMul", "h bi", "i").node("MatMul", "i cf", "y").output("y", FLOAT, "n,64");
    assert_eq!(Case::on(graph, &[8, 64]).holds().model.all("MatMulInteger").count(), 3);
}

#[test]
fn weights_that_are_listed_as_inputs_or_stored_in_another_file() {
    let graph = mlp().input("h.w", FLOAT, "48,64").external("y.w", &[("location", "w.bin")]);
    let case = Case::on(graph, &[8, 48]);
    case.0.write("w.bin", bytemuck::cast_slice(&weights(1, &[64, 32], 1)));
    case.holds();
    case.0.run("quantize m.onnx -o w.bin").rejects_input(&["w.bin", "it is the input"]);
}

#[test]
fn gemm_in_every_layout_and_with_factors() {
    let mut graph = rows(64).input("t", FLOAT, "64,n").input("c", FLOAT, "n,64");
    for (y, inputs, [a, b], [alpha, beta]) in [
        ("y0", "x y0.w y0.b", [0, 0], [0.5, 2.0]),
        ("y1", "x y1.w y1.b", [0, 1], [-1.5, 1.0]),
        ("y2", "t y2.w y2.b", [1, 0], [1.0, 0.0]),
        ("y3", "t y3.w c", [1, 1], [1.0, 0.5]),
    ] {
        graph =
            graph.weight(&format!("{y}.w"), &[64, 64], 1 - b as usize).bias(&format!("{y}.b"), 64);
        graph = graph.node("Gemm", inputs, y).int("transA", a).int("transB", b);
        graph = graph.float("alpha", alpha).float("beta", beta).output(y, FLOAT, "n,64");
    }
    let shifted = |seed| {
        Array::shaped(&[8, 64], &Vec::from_iter(gaussian(seed, 512).iter().map(|x| x + 1.0)))
    };
    let draw = |seed| {
        vec![
            ("x", shifted(seed)),
            ("t", Array::gaussian(seed, &[64, 8])),
            ("c", Array::gaussian(2 * seed, &[8, 64])),
        ]
    };
    Case::new(graph, &draw).holds();
}

#[test]
fn matmul_of_any_rank_and_on_either_side() {
    let graph = Graph::new().input("x", FLOAT, "2,n,64").input("v", FLOAT, "64");
    let graph = graph.weight("stack", &[2, 64, 32], 2).node("MatMul", "x stack", "a");
    let graph =
        graph.weight("left", &[64, 64], 0).node("Transpose", "x", "t").ints("perm", &[0, 2, 1]);
    let graph = graph.node("MatMul", "left t", "b").dense("v", "c", [64, 64]).bias("dot", 64);
    let graph = graph.node("MatMul", "c dot", "d").node("Add", "c d", "e");
    let graph =
        ["a", "b", "e"].into_iter().fold(graph, |graph, name| graph.output(name, FLOAT, "*"));
    let draw =
        |seed| vec![("x", Array::gaussian(seed, &[2, 5, 64])), ("v", Array::gaussian(seed, &[64]))];
    let written = Case::new(graph, &draw).holds();
    assert!(written.json["layers"]["b"]["reason"].as_str().unwrap().contains("left operand"));
}

#[test]
fn grouped_depthwise_and_transposed_convolutions() {
    let graph = images(32).conv("x", "a", &[32, 8, 3, 3]).int("group", 4).node("Relu", "a", "r");
    let graph =
        graph.conv("r", "b", &[64, 1, 5, 5]).int("group", 32).weight("w", &[64, 64, 2, 2], 1);
    let graph =
        graph.node("ConvTranspose", "b w", "y").ints("strides", &[2, 2]).output("y", FLOAT, "*");
    Case::on(graph, &[1, 32, 6, 6]).holds();
}

#[test]
fn convolutions_in_one_and_three_dimensions_with_batch_norm() {
    for (input, filter) in
        [(&[1, 48, 40][..], &[32, 48, 3][..]), (&[1, 8, 3, 4, 4], &[32, 8, 3, 3, 3])]
    {
        let graph = Graph::new()
            .input("x", FLOAT, "*")
            .conv("x", "a", filter)
            .bias("scale", 32)
            .bias("mean", 32);
        let graph = graph.floats("variance", &[32], &[2.0; 32]);
        let graph = graph
            .node("BatchNormalization", "a scale mean mean variance", "y")
            .output("y", FLOAT, "*");
        assert_eq!(Case::on(graph, input).holds().model.all("BatchNormalization").count(), 0);
    }
}

#[test]
fn dead_channels_keep_their_bias() {
    let mut w = weights(1, &[16, 32, 3, 3], 0);
    w[..288].iter_mut().for_each(|w| *w *= 1e-8);
    w[288..576].fill(0.0);
    let graph =
        images(32).floats("w", &[16, 32, 3, 3], &w).floats("b", &[16], &[[6.0, -2.0]; 8].concat());
    Case::on(graph.node("Conv", "x w b", "y").output("y", FLOAT, "*"), &[1, 32, 6, 6]).holds();
}

#[test]
fn old_opsets_keep_their_meaning() {
    let graph = images(32)
        .opset(9)
        .ir_version(4)
        .node("Pad", "x", "p")
        .ints("pads", &[0, 0, 1, 1, 0, 0, 1, 1]);
    let graph = graph
        .conv("p", "a", &[16, 32, 3, 3])
        .node("Clip", "a", "c")
        .float("min", 0.0)
        .float("max", 2.0);
    let graph = graph.node("Softmax", "c", "y").int("axis", 2).output("y", FLOAT, "*");
    Case::on(graph, &[1, 32, 6, 6]).holds();
}

#[test]
fn a_half_precision_model_keeps_its_types() {
    let graph = Graph::new().input("x", FLOAT16, "n,96").stored(
        "b",
        FLOAT16,
        &[128],
        &halves(&gaussian(1, 128)),
    );
    let graph = graph.stored("w", FLOAT16, &[96, 128], &halves(&weights(1, &[96, 128], 1)));
    let graph =
        graph.node("Gemm", "x w b", "h").node("Relu", "h", "y").output("y", FLOAT16, "n,128");
    let case = Case::new(graph, &|seed| {
        vec![("x", Array::new(Dtype::F16, &[8, 96], &halves(&gaussian(seed, 768))))]
    });
    let written = case.quantize("--data data");
    assert!(written.sqnr > 30.0 && written.size < 0.75, "{} {}", written.sqnr, written.size);
}

#[test]
fn names_that_are_taken_missing_or_repeated_and_metadata() {
    let graph = rows(64).weight("w", &[64, 64], 1).weight("w_codes", &[64, 64], 1).weight(
        "x_scale",
        &[64, 64],
        1,
    );
    let graph = graph
        .node("MatMul", "x w", "x_codes")
        .node("MatMul", "x_codes w_codes", "x_restored")
        .named("x_codes");
    let graph = graph
        .node("MatMul", "x_restored x_scale", "y")
        .output("y", FLOAT, "n,64")
        .metadata("labels", "café");
    assert_eq!(Case::on(graph, &[8, 64]).holds().json["layers"].as_object().unwrap().len(), 3);
}

#[test]
fn boxes_and_scores_share_no_scale() {
    let graph = images(32).conv("x", "a", &[8, 32, 3, 3]).conv("x", "b", &[8, 32, 3, 3]).floats(
        "side",
        &[],
        &[640.0],
    );
    let graph = graph
        .node("Sigmoid", "a", "s")
        .node("Mul", "s side", "boxes")
        .node("Sigmoid", "b", "scores");
    let graph = graph
        .node("Concat", "boxes scores", "all")
        .int("axis", 1)
        .node("Split", "all", "y z")
        .int("axis", 1);
    Case::on(graph.output("y", FLOAT, "*").output("z", FLOAT, "*"), &[1, 32, 6, 6]).holds();
}

#[test]
fn smoothing_knows_which_axis_a_mean_is_over() {
    let gains = |at: usize| [0.1, 1.0, 10.0, 1.0][at / 8 % 4];
    let filters =
        Vec::from_iter(gaussian(1, 16 * 8).iter().enumerate().map(|(at, w)| w * gains(at)));
    let graph = Graph::new().input("x", FLOAT, "n,8,16").floats("f", &[16, 8, 1], &filters);
    let graph = graph.node("Conv", "x f", "c").node("Relu", "c", "r");
    let graph = graph.node("ReduceMean", "r", "m").ints("axes", &[1]).int("keepdims", 0);
    let graph = graph.opset(17).dense("m", "y", [16, 8]).output("y", FLOAT, "n,8");
    let draw = |seed| {
        let values = gaussian(seed, 4 * 8 * 16).into_iter().enumerate();
        let values = values.map(|(at, x)| x * (0.3 * (at % 16) as f32).exp());
        vec![("x", Array::shaped(&[4, 8, 16], &Vec::from_iter(values)))]
    };
    let case = Case::new(graph, &draw);
    let run = case.0.run("quantize m.onnx -o q.onnx --data data --min-sqnr 0").ok();
    assert!(!run.stderr.contains("smoothing"), "{}", run.stderr);
    assert!(case.quantize("--data data --min-sqnr 0").sqnr > 28.0);
}

#[test]
fn features_of_very_different_sizes_keep_their_weights_without_data() {
    let size = |input: usize| [1e5, 50.0, 1.0, 0.01][input % 4];
    let sized = |values: Vec<f32>, gain: &dyn Fn(usize) -> f32| {
        Vec::from_iter(values.iter().enumerate().map(|(at, x)| x * gain(at)))
    };
    let graph = Graph::new().input("x", FLOAT, "n,16,1").node("Flatten", "x", "flat");
    let graph = graph.floats("w", &[16, 64], &sized(gaussian(1, 1024), &|at| 1.0 / size(at / 64)));
    let graph = graph.floats("f", &[64, 16, 1], &sized(gaussian(2, 1024), &|at| 1.0 / size(at)));
    let graph = graph.node("MatMul", "flat w", "y").node("Conv", "x f", "z");
    let draw = |seed| vec![("x", Array::shaped(&[8, 16, 1], &sized(gaussian(seed, 128), &size)))];
    let case = Case::new(graph.output("y", FLOAT, "*").output("z", FLOAT, "*"), &draw);
    for flags in ["", "--weights-only", "--fast", "--runtime openvino"] {
        assert!(case.quantize(flags).sqnr > 30.0, "{flags}");
    }
}

#[test]
fn inputs_that_fill_no_pair_or_block() {
    let graph = rows(75)
        .dense("x", "h", [75, 67])
        .weight("w", &[35, 67], 0)
        .node("Gemm", "h w", "y")
        .int("transB", 1);
    let case = Case::on(graph.output("y", FLOAT, "n,35"), &[40, 75]);
    case.holds();
    for flags in [
        "",
        "--data data --block 16",
        "--block 128",
        "--runtime openvino",
        "--runtime tensorrt --data data",
    ] {
        let written = case.quantize(&format!("--weights int4 {flags}"));
        assert!(
            written.sqnr > 15.0 && written.size < 0.35,
            "{flags}: {} {}",
            written.sqnr,
            written.size
        );
        assert_eq!(
            written.model.all("MatMulNBits").count(),
            if flags.contains("runtime") { 0 } else { 2 }
        );
    }
}
