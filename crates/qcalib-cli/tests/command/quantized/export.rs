//! Folders as Optimum writes them.

use serde_json::{Value, json};
use testkit::onnx::{FLOAT, Graph, INT64};

use super::case::{Layers, weights};
use crate::files::Array;
use crate::workspace::{Workspace, number};

const WORDS: usize = 48;

/// `y` is the mean of `x` over its positions, and NaN if there are none.
fn mean(graph: Graph, x: &str, y: &str) -> Graph {
    graph.node("ReduceMean", x, y).ints("axes", &[1])
}

fn embedded() -> Graph {
    let graph = Graph::new().input("input_ids", INT64, "1,n");
    graph.weight("table", &[WORDS, 32], 0).node("Gather", "table input_ids", "words")
}

fn with_head(graph: Graph) -> Graph {
    let graph = graph.node("Add", "words context", "sum").node("Tanh", "sum", "state");
    graph.dense("state", "logits", [32, WORDS]).output("logits", FLOAT, "1,n,48")
}

/// An encoder and two decoders in `in`, and eight feeds in `data`.
fn exported(settings: Value) -> Workspace {
    let space = Workspace::new();
    let encoder = Graph::new().input("x", FLOAT, "1,t,32").dense("x", "states", [32, 32]);
    space.write("in/encoder_model.onnx", encoder.output("states", FLOAT, "1,t,32").bytes());

    let first = embedded().input("encoder_hidden_states", FLOAT, "1,t,32");
    let first = first.dense("encoder_hidden_states", "present.0.encoder.key", [32, 32]);
    let first = with_head(mean(first, "present.0.encoder.key", "context"))
        .node("Identity", "words", "present.0.decoder.key")
        .output("present.0.decoder.key", FLOAT, "1,n,32")
        .output("present.0.encoder.key", FLOAT, "1,t,32");
    space.write("in/decoder_model.onnx", first.bytes());

    let (own, encoders) = ("past_key_values.0.decoder.key", "past_key_values.0.encoder.key");
    let later = embedded().input(own, FLOAT, "1,past,32").input(encoders, FLOAT, "1,t,32");
    let later = mean(mean(later, own, "said"), encoders, "heard");
    let later = with_head(later.node("Add", "said heard", "context"))
        .node("Concat", &format!("{own} words"), "present.0.decoder.key")
        .int("axis", 1)
        .output("present.0.decoder.key", FLOAT, "*");
    space.write("in/decoder_with_past_model.onnx", later.bytes());

    space.write("in/config.json", settings.to_string());
    space.write("in/vocab.json", "{}");
    for seed in 0..8 {
        let x = Array::gaussian(seed, &[1, 4, 32]);
        space.save(&format!("data/{seed}.safetensors"), &[("x", &x)]);
    }
    space
}

#[test]
fn decoders_are_fed_what_the_float_models_generate() {
    let space = exported(json!({"decoder_start_token_id": 0}));
    let result = space.json("quantize in --data data -o out");
    let files = result["files"].as_object().unwrap();
    assert_eq!(files.len(), 3);
    for (name, file) in files {
        assert_eq!(file["bytes_after"], space.read(&format!("out/{name}")).len());
        let outputs = file["outputs"].as_object().unwrap();
        assert!(outputs.values().all(|output| number(&output["fidelity"]) > 20.0), "{name}");
    }
    for name in ["config.json", "vocab.json"] {
        assert_eq!(space.read(&format!("out/{name}")), space.read(&format!("in/{name}")));
    }
}

#[test]
fn the_order_of_the_feeds_and_their_repeats_change_no_decoder() {
    let space = exported(json!({"decoder_start_token_id": 0}));
    for (name, seed) in (0..8).rev().chain([3]).enumerate() {
        let x = Array::gaussian(seed, &[1, 4, 32]);
        space.save(&format!("turned/{name}.safetensors"), &[("x", &x)]);
    }
    let [first, second] = ["data", "turned"].map(|feeds| {
        space.json(&format!("quantize in --data {feeds} -o {feeds}-out"));
        space.read(&format!("{feeds}-out/decoder_with_past_model.onnx"))
    });
    assert!(first == second);
}

#[test]
fn the_settings_force_tokens_and_end_a_text() {
    let every_word = Vec::from_iter(0..WORDS);
    let held_out_steps = |forced: Value, last: Value| {
        let space = exported(json!({
            "decoder_start_token_id": 0,
            "eos_token_id": every_word,
            "forced_decoder_ids": forced,
            "no_timestamps_token_id": last,
        }));
        let result = space.json("quantize in --data data -o out --fast");
        result["files"]["decoder_with_past_model.onnx"]["runs"].clone()
    };
    // A quarter of the steps of eight texts.
    assert_eq!(held_out_steps(json!(null), json!(null)), 2);
    assert_eq!(held_out_steps(json!([[1, 5], [2, 6]]), json!(null)), 4);
    assert_eq!(held_out_steps(json!([[1, 5], [2, 6]]), json!(7)), 6);
}

#[test]
fn nothing_is_written_if_a_file_fails() {
    let space = exported(json!({}));
    space.run("quantize in --data data -o out").rejects_input(&["decoder_start_token_id"]);
    space.write("in/config.json", r#"{"decoder_start_token_id": 0}"#);
    space
        .run("quantize in --data data -o out --min-sqnr 500")
        .rejects_input(&["decoder_model.onnx"]);
    assert!(!space.path("out").exists());
}

#[test]
fn a_lone_decoder_is_told_to_give_the_folder() {
    let space = exported(json!({}));
    space.write("lines.txt", "some words\n");
    for decoder in ["decoder_model", "decoder_with_past_model"] {
        let command = format!("quantize in/{decoder}.onnx --data lines.txt -o q.onnx");
        space.run(&command).rejects_input(&["the folder that holds both"]);
    }
}

#[test]
fn a_tied_table_that_one_file_needs_in_float_stays_so_in_all() {
    let space = exported(json!({"decoder_start_token_id": 0}));
    // The first file is done before the second finds that its head needs the table in float. Only
    // the tiny differences between the table's rows reach those scores.
    let table = Vec::from_iter(weights(1, &[WORDS, 32], 0).iter().map(|w| 1.0 + w / 100.0));
    let looked_up = || {
        let graph = Graph::new().input("input_ids", INT64, "1,n");
        graph.floats("table", &[WORDS, 32], &table).node("Gather", "table input_ids", "words")
    };
    let first = looked_up().named("table").input("encoder_hidden_states", FLOAT, "1,t,32");
    let first = first.dense("encoder_hidden_states", "present.0.decoder.key", [32, 32]);
    let first = with_head(first.node("Identity", "words", "context"));
    let first = first.output("present.0.decoder.key", FLOAT, "1,t,32");
    let later = looked_up().named("table").input("past_key_values.0.decoder.key", FLOAT, "1,t,32");
    let later = later.dense("past_key_values.0.decoder.key", "present.0.decoder.key", [32, 32]);
    let later = mean(later, "present.0.decoder.key", "context").node("Add", "words context", "sum");
    let later = later.node("Transpose", "table", "head").node("MatMul", "sum head", "logits");
    let later = later.output("logits", FLOAT, "*").output("present.0.decoder.key", FLOAT, "*");
    space.write("in/decoder_model.onnx", first.bytes());
    space.write("in/decoder_with_past_model.onnx", later.bytes());

    let files = &space.json("quantize in --data data -o out")["files"];
    let table_in = |file: &str| &files[file]["layers"]["table"];
    assert_eq!(table_in("decoder_with_past_model.onnx")["weights"], "float");
    assert_eq!(table_in("decoder_model.onnx")["weights"], "float");
    assert_eq!(
        table_in("decoder_model.onnx")["reason"],
        "another file needs these weights in float"
    );
    assert_eq!(
        files["decoder_model.onnx"]["bytes_after"],
        space.read("out/decoder_model.onnx").len()
    );
}

#[test]
fn a_decoder_of_one_token_may_be_alone_in_its_folder() {
    let (space, cache) = (Workspace::new(), "past_key_values.0.key");
    let graph = Graph::new().input("input_ids", INT64, "1,1").input(cache, FLOAT, "1,4,32");
    let graph = graph.weight("table", &[WORDS, 32], 0).node("Gather", "table input_ids", "words");
    space.write("in/model.onnx", with_head(mean(graph, cache, "context")).bytes());
    let result = space.json("quantize in -o out");
    assert_eq!(result["files"]["model.onnx"]["layers"]["logits"]["weights"], "int8");
}

#[test]
fn a_folder_needs_no_data() {
    let space = exported(json!({}));
    let result = space.json("quantize in -o out");
    for (name, file) in result["files"].as_object().unwrap() {
        let mut layers = file["layers"].as_object().unwrap().values();
        assert!(layers.any(|layer| layer["activations"] == "int8"), "{name}");
    }
}
