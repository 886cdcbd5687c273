//! A language model's head, and the table that is tied to it.

use safetensors::Dtype;
use testkit::Rng;
use testkit::onnx::{FLOAT, Graph, INT64};

use super::case::{Case, Layers, weights};
use crate::files::Array;
use crate::workspace::number;

const WORDS: usize = 600;

/// As in GPT-2, a few channels of the head's input are huge and nearly constant.
fn tied() -> Case {
    let offsets = (0..64_usize).map(|at| if at.is_multiple_of(29) { 30.0 } else { 0.0 });
    let graph = Graph::new()
        .input("ids", INT64, "n")
        .floats("table", &[WORDS, 64], &weights(1, &[WORDS, 64], 1))
        .node("Gather", "table ids", "rows")
        .named("table")
        .floats("gain", &[], &[24.0])
        .node("Mul", "rows gain", "words")
        .dense("words", "h", [64, 128])
        .node("Tanh", "h", "wide")
        .dense("wide", "bounded", [128, 64])
        .floats("offsets", &[64], &Vec::from_iter(offsets))
        .node("Add", "bounded offsets", "state")
        .node("Transpose", "table", "transposed")
        .node("MatMul", "state transposed", "logits")
        .named("head")
        .output("logits", FLOAT, "n,600")
        .output("rows", FLOAT, "n,64");
    let ids = |seed| Rng::new(seed).vec(48, |rng| i64::from(rng.int(0..=599)));
    Case::new(graph, &|seed| vec![("ids", Array::new(Dtype::I64, &[48], &ids(seed)))])
}

#[test]
fn a_tied_head_gets_every_technique_and_its_table_undoes_them() {
    let case = tied();
    for runtime in ["onnxruntime", "openvino"] {
        let flags = format!("--data data --check check --runtime {runtime} --min-sqnr 0");
        let [full, fast] = [flags.clone(), flags + " --fast"].map(|flags| case.quantize(&flags));
        let head = &full.json["layers"]["head"];
        assert!(head["activations"] == "int8" && head["rotation"] == 32, "{head}");
        assert!(number(&full.json["outputs"]["rows"]["sqnr"]) > 28.0, "{runtime}");
        let [after, before] =
            [&full, &fast].map(|written| number(&written.json["outputs"]["logits"]["fidelity"]));
        assert!(after > before + 6.0, "{runtime}: {before} and {after}");
        assert!(full.size < 0.4, "{runtime}: {}", full.size);
    }
}

#[test]
fn among_int4_layers_it_multiplies_in_integers_once_feeds_have_tried_it() {
    let case = tied();
    for (flags, activations, rotation) in [("--data data", "int8", 32), ("", "float", 0)] {
        let layers = &case.quantize(&format!("--weights int4 {flags}")).json["layers"];
        assert_eq!(layers["head"]["weights"], "int8");
        assert_eq!(layers["head"]["activations"], activations);
        assert!(layers["h"]["weights"] == "int4" && layers["h"]["rotation"] == rotation);
    }
}
