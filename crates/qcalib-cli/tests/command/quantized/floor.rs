//! What the floor guards, and that nothing under it is written.

use serde_json::Value;
use testkit::onnx::{FLOAT, Graph, INT64};

use super::case::{Case, Layers, mlp, rows, weights};
use crate::files::{Array, gaussian};
use crate::workspace::number;

fn fidelity(json: &Value, output: &str) -> f64 {
    number(&json["outputs"][output]["fidelity"])
}

/// Scores near −70, from a head that has one huge input and most of the weights.
fn with_an_offset() -> Case {
    let mut head = weights(2, &[64, 128], 1);
    head[..128].iter_mut().for_each(|weight| *weight = 0.01 * *weight - 0.8);
    let huge = [vec![90.0], vec![0.0; 63]].concat();
    let graph =
        rows(32).dense("x", "a", [32, 64]).node("Tanh", "a", "t").floats("huge", &[64], &huge);
    let graph =
        graph.node("Add", "t huge", "h").floats("w", &[64, 128], &head).node("MatMul", "h w", "y");
    Case::on(graph.output("y", FLOAT, "n,128"), &[8, 32])
}

#[test]
fn an_offset_passes_no_floor() {
    let case = with_an_offset();
    let fast = case.quantize("--data data --fast");
    assert!(fast.sqnr > 35.0 && fidelity(&fast.json, "y") < 15.0, "{}", fast.json);
    assert_eq!(fast.json["outputs"]["y"]["worst_part"], "less each row's mean");
    assert!(fast.json["warnings"][0].as_str().unwrap().contains("leave out --fast"));
    case.0
        .run("quantize m.onnx --data data -o no.onnx --fast --min-sqnr 20")
        .rejects_input(&["Leave out --fast"]);
    for flags in ["--data data", ""] {
        case.quantize(flags);
        assert!(
            fidelity(&case.0.json("compare m.onnx q.onnx --data check"), "y") > 20.0,
            "{flags}"
        );
    }
}

#[test]
fn scores_beside_boxes_from_one_convolution_survive() {
    let sized = weights(1, &[12, 32, 1, 1], 1)
        .into_iter()
        .enumerate()
        .map(|(at, w)| w * if at < 4 * 32 { 100.0 } else { 0.1 });
    let graph = Graph::new().input("x", FLOAT, "n,32,6,6").conv("x", "a", &[32, 32, 3, 3]).floats(
        "w",
        &[12, 32, 1, 1],
        &Vec::from_iter(sized),
    );
    let case = Case::on(graph.node("Conv", "a w", "y").output("y", FLOAT, "*"), &[1, 32, 6, 6]);
    let free = case.quantize("--data data --min-sqnr 0");
    assert!(free.sqnr > 30.0 && fidelity(&free.json, "y") < 3.0, "{}", free.json);
    assert!(
        free.json["outputs"]["y"]["worst_part"].as_str().unwrap().starts_with("channels 4 to 11")
    );
    case.0
        .run("quantize m.onnx --data data -o no.onnx --fast")
        .rejects_input(&["the result is noise"]);
    assert!(fidelity(&case.quantize("--data data --check check").json, "y") > 25.0);
}

#[test]
fn indices_and_sequences_are_held_to_the_floats_behind_them() {
    let graph = rows(48).dense("x", "h", [48, 64]).dense("h", "scores", [64, 32]);
    let indices =
        graph.clone().node("ArgMax", "scores", "y").int("axis", -1).output("y", INT64, "*");
    let sequence = graph.node("SequenceConstruct", "scores", "y").output("y", 0, "*");
    for graph in [indices, sequence] {
        let case = Case::on(graph, &[8, 48]);
        let json = case.0.json("quantize m.onnx --data data -o q.onnx --min-sqnr 0");
        assert!(
            (30.0..50.0).contains(&fidelity(&json, "y")) && json["outputs"]["y"]["sqnr"].is_null()
        );
        assert!(
            json["outputs"]["y"]["worst_part"].as_str().unwrap().starts_with("by way of scores")
        );
        case.0
            .run("quantize m.onnx --data data -o no.onnx --min-sqnr 70")
            .rejects_input(&["cannot reach"]);
    }
}

#[test]
fn layers_past_a_length_that_depends_on_the_data_are_measured() {
    let graph = Graph::new().input("x", FLOAT, "256,48").dense("x", "score", [48, 1]).floats(
        "zero",
        &[],
        &[0.0],
    );
    let graph = graph
        .node("Greater", "score zero", "is_kept")
        .node("Compress", "x is_kept_list", "kept")
        .int("axis", 0);
    let graph = graph.integers("flat", &[1], &[-1]).node("Reshape", "is_kept flat", "is_kept_list");
    let case = Case::on(graph.dense("kept", "y", [48, 48]).output("y", FLOAT, "*"), &[256, 48]);
    let json = case
        .0
        .json("quantize m.onnx --data data --check check -o q.onnx --min-sqnr 0 --weights int4");
    assert!(
        number(&json["outputs"]["y"]["reshaped"]) > 0.0
            && (15.0..30.0).contains(&fidelity(&json, "y")),
        "{json}"
    );
    let json = case.0.json("quantize m.onnx --data data -o q.onnx --keep-float score");
    assert!((30.0..50.0).contains(&fidelity(&json, "y")), "{json}");
}

#[test]
fn new_infinities_and_outputs_of_nan_are_not_written() {
    let convolved = Graph::new().input("x", FLOAT, "n,32,6,6").conv("x", "a", &[32, 32, 3, 3]);
    let logarithm = Case::on(
        convolved.node("Relu", "a", "r").node("Log", "r", "y").output("y", FLOAT, "*"),
        &[1, 32, 6, 6],
    );
    let root =
        mlp().floats("far", &[], &[100.0]).node("Sub", "y far", "d").node("Sqrt", "d", "root");
    let root = Case::on(root.output("root", FLOAT, "*"), &[8, 48]);
    for (case, word) in [(logarithm, "NaN or infinity"), (root, "all NaN")] {
        case.0.write("q.onnx", "old");
        for flags in ["", "--fast", "--weights int4"] {
            case.0
                .run(&format!("quantize m.onnx --data data -o q.onnx {flags}"))
                .rejects_input(&[word, "--min-sqnr 0"]);
        }
        assert_eq!(case.0.read("q.onnx"), b"old");
        let json = case.0.json("quantize m.onnx --data data -o q.onnx --min-sqnr 0");
        assert!(
            json["outputs"].as_object().unwrap().values().any(|output| output["sqnr"] == f64::MIN)
        );
    }
}

#[test]
fn a_refusal_names_a_floor_that_can_be_reached() {
    let case = Case::on(mlp(), &[8, 48]);
    let said = case.0.run("quantize m.onnx --data data -o q.onnx --min-sqnr 90").stderr;
    let (_, advice) = said.split_once("written. --min-sqnr ").unwrap();
    let floor = advice.split(' ').next().unwrap();
    assert!(
        fidelity(&case.quantize(&format!("--data data --min-sqnr {floor}")).json, "y")
            >= floor.parse().unwrap()
    );
}

#[test]
fn a_layer_that_is_good_is_not_blamed_for_the_floor() {
    let json = Case::on(mlp(), &[8, 48]).quantize("--data data").json;
    for layer in json["layers"].as_object().unwrap().values() {
        assert!(
            number(&layer["sqnr"]) > 30.0 && !layer["reason"].to_string().contains("floor"),
            "{layer}"
        );
    }
}

#[test]
fn only_scores_get_a_top_1_and_a_cache_shares_a_row() {
    let mut graph =
        mlp().floats("gain", &[32], &[1.0; 32]).node("LayerNormalization", "y gain", "embedding");
    graph = graph
        .dense("r", "single", [64, 1])
        .output("embedding", FLOAT, "*")
        .output("single", FLOAT, "*");
    for layer in 0..4 {
        let name = format!("present.{layer}.key");
        graph = graph.integers(&format!("{name}.shape"), &[4], &[1, 2, -1, 16]);
        graph = graph.node("Reshape", &format!("y {name}.shape"), &name).output(&name, FLOAT, "*");
    }
    let case =
        Case::new(graph, &|seed| vec![("x", Array::shaped(&[8, 48], &gaussian(seed, 8 * 48)))]);
    let outputs = case.quantize("--data data").json["outputs"].clone();
    let with_top1 =
        outputs.as_object().unwrap().iter().filter(|(_, output)| !output["top1"].is_null());
    assert_eq!(Vec::from_iter(with_top1.map(|(name, _)| name)), ["y"]);
    let table = case.0.run("compare m.onnx q.onnx --data check").ok().stdout;
    assert!(table.contains("present.* (worst of 4)") && !table.contains("KLD"), "{table}");
}

#[test]
fn a_forced_choice_that_gives_nan_is_no_fault_of_the_model() {
    // The root of a fraction, which is negative if the whole part is another model's.
    let graph = Graph::new().input("x", FLOAT, "n,48").dense("x", "h", [48, 48]);
    let graph = graph.node("Floor", "h", "whole").node("Sub", "h whole", "fraction");
    let graph = graph.node("Sqrt", "fraction", "root").node("Add", "root whole", "y");
    let case = Case::on(graph.output("y", FLOAT, "n,48"), &[64, 48]);
    let json = case.0.json("quantize m.onnx --data data --check check -o q.onnx");
    assert_eq!(json["layers"]["h"]["activations"], "int8");
    assert!((20.0..50.0).contains(&fidelity(&json, "y")), "{json}");
}

#[test]
fn quiet_clips_survive_a_front_end_that_was_calibrated_on_loud_ones() {
    let graph = Graph::new().input("x", FLOAT, "1,1,n").weight("basis", &[32, 1, 32], 0);
    let graph = graph.node("Conv", "x basis", "bins").ints("strides", &[8]);
    let graph = graph.floats(
        "bands",
        &[32, 32, 1],
        &Vec::from_iter(gaussian(1, 1024).iter().map(|w| w * w)),
    );
    let graph = graph.node("Mul", "bins bins", "power").node("Conv", "power bands", "mel");
    let graph =
        graph.node("Log", "mel", "log").node("InstanceNormalization", "log ones zeros", "even");
    let graph = graph.floats("ones", &[32], &[1.0; 32]).floats("zeros", &[32], &[0.0; 32]);
    let graph = graph.conv("even", "y", &[32, 32, 3]).output("y", FLOAT, "*");
    // The last two feeds are the check's.
    let clip = |seed: u64| {
        let loudness = if seed < 108 { 0.3 } else { 0.001 };
        let samples = Vec::from_iter(gaussian(seed, 512).iter().map(|x| x * loudness));
        vec![("x", Array::shaped(&[1, 1, 512], &samples))]
    };
    let written = Case::new(graph, &clip).quantize("--data data --min-sqnr 0");
    assert_eq!(written.json["layers"]["y"]["activations"], "int8");
    assert!(written.sqnr > 25.0, "{}", written.sqnr);
}
