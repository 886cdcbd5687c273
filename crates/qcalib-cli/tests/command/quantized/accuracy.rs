//! The techniques, the floor and the figures.

use testkit::onnx::{FLOAT, Graph};

use super::case::{Case, Layers, mlp, rows, weights};
use crate::files::{Array, gaussian};
use crate::workspace::{assert_near, number};

/// Each eighth channel is a hundred times the others.
fn size(channel: usize) -> f32 {
    if channel.is_multiple_of(8) { 100.0 } else { 1.0 }
}

/// `h` makes such channels, and `y` has small weights for them.
fn with_outliers(activation: &str) -> Case {
    let scaled = |values: Vec<f32>, by: &dyn Fn(usize) -> f32| {
        Vec::from_iter(values.iter().enumerate().map(|(at, w)| w * by(at)))
    };
    let graph = rows(48).floats("a", &[48, 64], &scaled(weights(1, &[48, 64], 1), &size));
    let graph = graph.floats(
        "b",
        &[64, 32],
        &scaled(weights(2, &[64, 32], 1), &|at| size(at / 32).recip()),
    );
    let graph = graph.node("MatMul", "x a", "p").named("h").node(activation, "p", "r");
    Case::on(graph.node("MatMul", "r b", "o").named("y").output("o", FLOAT, "n,32"), &[48, 48])
}

#[test]
fn smoothing_folds_where_it_can_and_else_multiplies() {
    for (activation, multiplies) in [("Relu", 0), ("Softplus", 1)] {
        let case = with_outliers(activation);
        let smooth = case.quantize("--data data --runtime openvino --min-sqnr 0");
        assert!(smooth.sqnr > 35.0, "{activation}: {}", smooth.sqnr);
        assert!(number(&smooth.json["layers"]["y"]["smoothing"]) > 0.0);
        assert_eq!(smooth.model.all("Mul").count(), multiplies);
    }
}

#[test]
fn equalization_spans_a_residual_path() {
    let scaled = |seed, by: &dyn Fn(usize, usize) -> f32| {
        let values = weights(seed, &[16, 16, 3, 3], 0).into_iter().enumerate();
        Vec::from_iter(values.map(|(at, w)| w * by(at / 144, at / 9 % 16)))
    };
    let graph = Graph::new().input("x", FLOAT, "n,16,6,6").floats(
        "a",
        &[16, 16, 3, 3],
        &scaled(1, &|o, _| size(o)),
    );
    let graph = graph.floats("b", &[16, 16, 3, 3], &scaled(2, &|o, i| size(o) / size(i)));
    let graph = graph.floats("c", &[16, 16, 3, 3], &scaled(3, &|_, i| 1.0 / size(i)));
    let graph = graph
        .node("Conv", "x a", "p")
        .node("Relu", "p", "r")
        .node("Conv", "r b", "q")
        .ints("pads", &[1; 4]);
    let graph = graph.node("Add", "q r", "s").node("Conv", "s c", "y").output("y", FLOAT, "*");
    let case = Case::on(graph, &[2, 16, 6, 6]);
    let (plain, smooth) = (
        case.quantize("--data data --fast --min-sqnr 0"),
        case.quantize("--data data --min-sqnr 0"),
    );
    assert!(
        smooth.sqnr > plain.sqnr + 8.0 && smooth.model.all("Mul").count() == 0,
        "{} {}",
        plain.sqnr,
        smooth.sqnr
    );
}

#[test]
fn rows_of_unequal_size_get_a_scale_each_and_zeros_do_no_harm() {
    let draw = |seed| {
        let sized = gaussian(seed, 16 * 48)
            .into_iter()
            .enumerate()
            .map(|(at, x)| x * [0.0, 1.0, 1.0, 30.0][at / 48 % 4]);
        vec![("x", Array::shaped(&[16, 48], &Vec::from_iter(sized)))]
    };
    let case = Case::new(mlp(), &draw);
    let (plain, written) =
        (case.quantize("--data data --fast"), case.quantize("--data data --min-sqnr 0"));
    assert!(written.json["layers"]["h"]["per_row"] == true && written.sqnr > plain.sqnr + 2.0);
}

#[test]
fn rounding_against_correlated_inputs_beats_nearest() {
    let draw = |seed| {
        let (common, own) = (gaussian(seed, 64 * 4), gaussian(seed + 50, 64 * 48));
        let x = own.iter().enumerate().map(|(at, own)| 2.0 + common[at / 12] + 0.1 * own);
        vec![("x", Array::shaped(&[64, 48], &Vec::from_iter(x)))]
    };
    let case = Case::new(mlp(), &draw);
    let [nearest, fitted] =
        ["", "--data data"].map(|flags| case.quantize(&format!("--weights int4 {flags}")).sqnr);
    assert!(fitted > nearest + 8.0, "{nearest} {fitted}");
}

#[test]
fn a_floor_moves_the_worst_layer_first_or_fails_with_nothing_written() {
    // The rows of `b` have a large offset, which its weights cancel: a scale can only lose there.
    let mut w = weights(1, &[48, 48], 1);
    (0..24 * 48).for_each(|at| w[at + 24 * 48] = -w[at]);
    let graph = rows(48)
        .dense("x", "a", [48, 48])
        .floats("offset", &[], &[60.0])
        .node("Add", "a offset", "s");
    let graph = graph
        .node("Abs", "s", "t")
        .floats("w", &[48, 48], &w)
        .node("MatMul", "t w", "p")
        .named("b");
    let case = Case::on(graph.dense("p", "y", [48, 64]).output("y", FLOAT, "n,64"), &[24, 48]);
    let (free, held) =
        (case.quantize("--data data --min-sqnr 0"), case.quantize("--data data --min-sqnr 30"));
    assert!(free.sqnr < 28.0 && held.sqnr > 29.0, "{} {}", free.sqnr, held.sqnr);
    let layers = &held.json["layers"];
    assert_eq!(
        [&layers["a"]["activations"], &layers["b"]["activations"], &layers["y"]["activations"]],
        ["int8", "float", "int8"]
    );
    assert!(layers["b"]["reason"].is_string() && layers["b"]["measured"] == true);
    assert_near(&layers["b"]["sqnr"], free.sqnr, 1.5);

    let run = case.0.run("quantize m.onnx --data data -o never.onnx --min-sqnr 90");
    run.rejects_input(&["cannot reach --min-sqnr 90", "the best was"]);
    assert!(!case.0.path("never.onnx").exists());
}

#[test]
fn a_floor_raises_int4_layers_to_eight_bits() {
    let case = Case::on(mlp(), &[16, 48]);
    let (free, held) = (
        case.quantize("--weights int4 --data data"),
        case.quantize("--weights int4 --data data --min-sqnr 33"),
    );
    assert!(free.sqnr < 25.0 && held.sqnr > 32.0 && held.size < 0.5, "{} {}", free.sqnr, held.sqnr);
}

#[test]
fn the_figures_are_those_of_the_written_file() {
    let case = Case::on(mlp(), &[8, 48]);
    let json = case.quantize("--data data --check check").json;
    let compared = case.0.json("compare m.onnx q.onnx --data check");
    assert_eq!(json["checked_on"], "check");
    assert_eq!(json["outputs"], compared["outputs"]);
}

#[test]
fn rotation_buys_accuracy_without_data_and_with_it_in_every_runtime() {
    let spiky = |seed| {
        let values = gaussian(seed, 24 * 128).into_iter().enumerate();
        let is_spike = |at: usize| (at * 37 + seed as usize).is_multiple_of(101);
        let values = values.map(|(at, x)| if is_spike(at) { 40.0 * x } else { x });
        vec![("x", Array::shaped(&[1, 24, 128], &Vec::from_iter(values)))]
    };
    let graph = Graph::new().input("x", FLOAT, "1,n,128").dense("x", "y", [128, 384]);
    let case = Case::new(graph.output("y", FLOAT, "1,n,384"), &spiky);
    for flags in ["", "--data data --runtime openvino", "--data data --runtime tensorrt"] {
        let rotated = case.quantize(&format!("{flags} --min-sqnr 0"));
        let plain = case.quantize(&format!("{flags} --min-sqnr 0 --without rotation"));
        assert_eq!(
            [&rotated.json["layers"]["y"]["rotation"], &plain.json["layers"]["y"]["rotation"]],
            [32, 0]
        );
        assert!(rotated.sqnr > plain.sqnr + 2.0, "{flags}: {} {}", plain.sqnr, rotated.sqnr);
    }
}

#[test]
fn compare_gives_plain_figures_and_names_where_models_part() {
    let model = |gain: f32| {
        let graph = rows(2).floats("gain", &[2], &[gain, 1.0]).node("Abs", "x", "same").node(
            "Mul",
            "same gain",
            "scaled",
        );
        graph.node("Identity", "scaled", "y").output("y", FLOAT, "n,2")
    };
    let case =
        Case::new(model(1.0), &|_| vec![("x", Array::shaped(&[2, 2], &[3.0, 4.0, 0.0, 5.0]))]);
    let json = case
        .0
        .write("other.onnx", model(2.0).bytes())
        .json("compare m.onnx other.onnx --data check");
    assert_near(&json["outputs"]["y"]["sqnr"], 10.0 * (50.0_f64 / 9.0).log10(), 1e-9);
    assert_near(&json["outputs"]["y"]["cosine"], 59.0 / (50.0_f64 * 77.0).sqrt(), 1e-9);
    assert_eq!(json["outputs"]["y"]["top1"], 0.5);
    assert_eq!(Vec::from_iter(json["parting"].as_object().unwrap().keys()), ["scaled"]);
}

#[test]
fn threads_back_ends_and_the_order_of_feeds_change_no_byte() {
    let case = with_outliers("Softplus");
    let reversed =
        Vec::from_iter((0..8).rev().map(|feed| format!("data/{feed}.safetensors"))).join(" ");
    let all =
        ["data --threads 1", "data --threads 3", "data --backend scalar", &reversed].map(|flags| {
            case.0.run(&format!("quantize m.onnx -o q.onnx --data {flags}")).ok();
            case.0.read("q.onnx")
        });
    assert!(all.iter().all(|bytes| *bytes == all[0]));
}

#[test]
fn one_feed_zero_feeds_and_a_dead_layer_give_finite_models() {
    let dead = rows(48).floats("w", &[48, 48], &[0.0; 48 * 48]).node("MatMul", "x w", "d").dense(
        "d",
        "e",
        [48, 32],
    );
    let graph = dead.dense("x", "f", [48, 32]).node("Add", "e f", "y").output("y", FLOAT, "n,32");
    let case = Case::on(graph, &[300, 48]);
    case.0.save("zeros/0.safetensors", &[("x", &Array::shaped(&[300, 48], &[0.0; 300 * 48]))]);
    for data in ["data/0.safetensors", "zeros"] {
        let written = case.quantize(&format!("--data {data} --batch-size 300"));
        let floats = written.model.stored.values().filter(|stored| stored.0 == FLOAT);
        assert!(
            floats
                .flat_map(|stored| stored.2.as_chunks().0)
                .all(|&x| f32::from_le_bytes(x).is_finite())
        );
        assert!(written.json["warnings"].to_string().contains("only 1 feed"));
        assert!(written.sqnr > 30.0);
    }
}

#[test]
fn wide_logits_get_a_divergence_and_their_probabilities_none() {
    let graph = rows(4).dense("x", "logits", [4, 5000]).node("Softmax", "logits", "shares");
    let case = Case::on(graph.output("logits", FLOAT, "*").output("shares", FLOAT, "*"), &[1, 4]);
    let outputs = &case.0.json("compare m.onnx m.onnx --data check")["outputs"];
    assert!(outputs["logits"]["kld"] == 0.0 && outputs["shares"]["kld"].is_null());
}
