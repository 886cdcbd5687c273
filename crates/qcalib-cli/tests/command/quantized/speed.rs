//! Forms that are chosen for what the runtime makes of them.

use testkit::onnx::{FLOAT, Graph};

use super::case::{Case, Layers, mlp, rows};
use crate::files::Array;
use crate::workspace::number;

const FILTERS: [usize; 4] = [32, 32, 3, 3];

fn images() -> Graph {
    Graph::new().input("x", FLOAT, "n,32,6,6")
}

#[test]
fn a_float_layer_between_codes_is_fenced_off_from_them() {
    let graph = images().conv("x", "a", &FILTERS).conv("a", "b", &FILTERS).node("Relu", "b", "r");
    let graph = graph.conv("r", "y", &FILTERS).output("y", FLOAT, "*");
    let case = Case::on(graph, &[1, 32, 6, 6]);
    for (kept, source) in [("b", "Max"), ("y", "DequantizeLinear")] {
        let model = case.quantize(&format!("--data data --min-sqnr 0 --keep-float {kept}")).model;
        let layer = model.all("Conv").find(|node| node.name == kept).unwrap();
        assert_eq!(model.maker(&layer.inputs[0]).operator, source);
    }
}

#[test]
fn only_a_mean_over_the_image_becomes_a_pool() {
    for (axes, pools) in [([-1, -2], 1), ([2, 3], 1), ([0, 2], 0)] {
        let graph = images().conv("x", "a", &FILTERS).node("ReduceMean", "a", "m");
        let graph = graph.ints("axes", &axes).conv("m", "y", &[32, 32, 1, 1]);
        let written = Case::on(graph.output("y", FLOAT, "*"), &[2, 32, 6, 6]).holds();
        assert_eq!(written.model.all("GlobalAveragePool").count(), pools, "{axes:?}");
    }
}

#[test]
fn a_model_that_streams_single_rows_gets_no_more_nodes_than_pay() {
    let mut graph = rows(256).dense("x", "0", [256, 256]);
    for layer in 1..5 {
        graph = graph.node("Tanh", &format!("{}", layer - 1), &format!("t{layer}"));
        graph = graph.dense(&format!("t{layer}"), &format!("{layer}"), [256, 256]);
    }
    let graph = graph.output("4", FLOAT, "n,256");
    let streaming = graph.clone().input("state", FLOAT, "n,256").node("Add", "state 4", "next");
    let frame = |seed| Array::gaussian(seed, &[1, 256]);
    let with_state = |seed| vec![("x", frame(seed)), ("state", frame(seed + 50))];
    let streaming = Case::new(streaming.output("next", FLOAT, "n,256"), &with_state);
    for (case, activations) in [(streaming, "float"), (Case::on(graph, &[1, 256]), "int8")] {
        let layer = &case.quantize("--data data --fast").json["layers"]["2"];
        assert!(layer["weights"] == "int8" && layer["activations"] == activations, "{layer}");
    }
}

#[test]
fn a_model_for_any_cpu_has_an_estimate_for_either_kind() {
    let case = Case::on(mlp(), &[512, 48]);
    let json = case.quantize("--data data --fast").json;
    assert!(number(&json["speed_with_dot_products"]) != number(&json["speed"]), "{json}");
    for flags in ["--cpu x86-vnni", "--runtime tensorrt"] {
        let json = case.quantize(&format!("--data data --fast {flags}")).json;
        assert!(number(&json["speed"]) > 0.0 && json["speed_with_dot_products"].is_null());
    }
}
