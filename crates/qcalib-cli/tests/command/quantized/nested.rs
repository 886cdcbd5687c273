//! Layers inside `If`, `Loop` and `Scan`.

use safetensors::Dtype;
use testkit::onnx::{BOOL, FLOAT, Graph, INT8, INT64};

use super::case::{Case, Layers, Written, rows};
use crate::files::Array;

fn copies_of_codes(written: &Written, values: usize) -> usize {
    let stored = written.model.stored.values();
    stored
        .filter(|(element, shape, _)| *element == INT8 && shape.iter().product::<usize>() == values)
        .count()
}

/// `flag` says which branch a feed takes. Both name their tensors alike, as exporters let them.
fn branches(flag: fn(u64) -> u8) -> Case {
    let branch = |name: &str| {
        let shared = Graph::new().node("MatMul", "x w", "p").named(name).node("Relu", "p", "r");
        shared
            .weight("own", &[64, 32], 1)
            .node("MatMul", "r own", "t")
            .named(&format!("{name} own"))
    };
    let then = branch("then").output("t", FLOAT, "*");
    let other = branch("else").dense("t", "rare", [32, 32]).output("rare", FLOAT, "*");
    let graph = rows(64).input("flag", BOOL, "").weight("w", &[64, 64], 1).node("If", "flag", "y");
    let graph = graph.subgraph("then_branch", then).subgraph("else_branch", other);
    let draw = |seed| {
        vec![
            ("x", Array::gaussian(seed, &[8, 64])),
            ("flag", Array::new(Dtype::BOOL, &[], &[flag(seed)])),
        ]
    };
    Case::new(graph.output("y", FLOAT, "n,32"), &draw)
}

#[test]
fn both_branches_run_in_integers_and_store_what_they_share_once() {
    let case = branches(|seed| seed as u8 % 2);
    for written in [case.holds(), case.quantize("")] {
        let layers = written.json["layers"].as_object().unwrap();
        assert!(
            layers.len() == 5 && layers.values().all(|layer| layer["activations"] == "int8"),
            "{layers:?}"
        );
        assert_eq!(
            [copies_of_codes(&written, 64 * 64), copies_of_codes(&written, 64 * 32)],
            [1, 1]
        );
    }
    assert_eq!(
        case.quantize("--data data --weights int4").json["layers"]["else"]["weights"],
        "int4"
    );
}

#[test]
fn float_products_in_branches_have_their_weights_restored_outside() {
    for weights in ["", "--weights int4"] {
        let written = branches(|_| 1).quantize(&format!("--runtime openvino {weights}"));
        assert!(written.model.all("DequantizeLinear").count() >= 3, "{weights}");
    }
}

#[test]
fn a_branch_that_no_feed_takes_gets_integers_only_where_its_twin_was_tried() {
    let layers = &branches(|_| 1).quantize("--data data --min-sqnr 0").json["layers"];
    assert!(layers["else"]["activations"] == "int8" && layers["else"]["per_row"] == true);
    assert!(
        layers["rare"]["activations"] == "float"
            && layers["rare"]["reason"] == "no feed reaches it"
    );
}

#[test]
fn convolutions_in_a_branch_pass_codes_to_each_other() {
    let then = Graph::new().conv("h", "a", &[32, 32, 3, 3]).node("Relu", "a", "r").conv(
        "r",
        "b",
        &[32, 32, 3, 3],
    );
    let other = Graph::new().node("Identity", "h", "e").output("e", FLOAT, "*");
    let graph = Graph::new().input("x", FLOAT, "1,32,6,6").input("flag", BOOL, "").conv(
        "x",
        "h",
        &[32, 32, 3, 3],
    );
    let graph = graph
        .node("If", "flag", "y")
        .subgraph("then_branch", then.output("b", FLOAT, "*"))
        .subgraph("else_branch", other);
    let draw = |seed| {
        vec![
            ("x", Array::gaussian(seed, &[1, 32, 6, 6])),
            ("flag", Array::new(Dtype::BOOL, &[], &[1_u8])),
        ]
    };
    let written = Case::new(graph.output("y", FLOAT, "*"), &draw).holds();
    assert!(
        written.json["layers"]
            .as_object()
            .unwrap()
            .values()
            .all(|layer| layer["activations"] == "int8")
    );
}

#[test]
fn weights_that_a_loop_takes_as_a_state_are_quantized_and_stored_once() {
    let body = Graph::new()
        .input("turn", INT64, "")
        .input("go", BOOL, "")
        .input("state", FLOAT, "*")
        .input("carried", FLOAT, "*");
    let body = body.node("MatMul", "state carried", "p").named("inner").node("Tanh", "p", "next");
    let body = body.node("Identity", "go", "on").node("Identity", "carried", "same");
    let body = body.output("on", BOOL, "").output("next", FLOAT, "*").output("same", FLOAT, "*");
    let graph =
        rows(64).weight("w", &[64, 64], 1).node("MatMul", "x w", "h").integers("turns", &[], &[2]);
    let graph = graph
        .stored("always", BOOL, &[], &[1_u8])
        .node("Loop", "turns always h w", "y last")
        .subgraph("body", body);
    let written = Case::on(graph.output("y", FLOAT, "n,64"), &[8, 64]).holds();
    assert!(
        written.json["layers"]["inner"]["activations"] == "int8"
            && copies_of_codes(&written, 64 * 64) == 1
    );
}

#[test]
fn a_scan_is_observed_in_every_turn() {
    let body = Graph::new().input("state", FLOAT, "*").input("row", FLOAT, "*").node(
        "Add",
        "state row",
        "sum",
    );
    let body = body
        .dense("sum", "inner", [64, 64])
        .node("Tanh", "inner", "next")
        .node("Identity", "next", "out");
    let graph = Graph::new().input("x", FLOAT, "t,2,64").floats("start", &[2, 64], &[0.0; 128]);
    let graph = graph.node("Scan", "start x", "last y").int("num_scan_inputs", 1);
    let graph = graph.subgraph("body", body.output("next", FLOAT, "*").output("out", FLOAT, "*"));
    // Only the last turn has large values, which a fixed scale must hold.
    let draw = |seed| {
        let values = crate::files::gaussian(seed, 5 * 128).into_iter().enumerate();
        vec![(
            "x",
            Array::shaped(
                &[5, 2, 64],
                &Vec::from_iter(values.map(|(at, x)| if at < 512 { 0.1 * x } else { 2.0 * x })),
            ),
        )]
    };
    let written = Case::new(graph.output("y", FLOAT, "*"), &draw).holds();
    assert_eq!(written.json["layers"]["inner"]["activations"], "int8");
}

#[test]
fn weights_of_one_branch_alone_are_restored_in_it() {
    // Only the two matrices that both branches read.
    assert_eq!(branches(|_| 1).quantize("--weights-only").model.all("Cast").count(), 2);
}
