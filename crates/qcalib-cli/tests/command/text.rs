//! Text as feeds.

use serde_json::json;
use testkit::onnx::{FLOAT, Graph, INT64};

use crate::feeds::showing;
use crate::workspace::{Workspace, numbers};

const INPUTS: [&str; 3] = ["input_ids", "attention_mask", "token_type_ids"];

/// A model of that shape, and a tokenizer that puts `[CLS]` first and makes the words segment 1.
fn with_model(shape: &str) -> Workspace {
    let first = json!({"SpecialToken": {"id": "[CLS]", "type_id": 0}});
    let [a, b] = ["A", "B"].map(|id| json!({"Sequence": {"id": id, "type_id": 1}}));
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {"type": "TemplateProcessing", "single": [first, a], "pair": [first, a, b],
            "special_tokens": {"[CLS]": {"id": "[CLS]", "ids": [2], "tokens": ["[CLS]"]}}},
        "model": {"type": "WordLevel", "unk_token": "[UNK]",
            "vocab": {"[UNK]": 0, "[PAD]": 1, "[CLS]": 2, "one": 3, "two": 4, "zwölf": 5}},
    });
    let graph = INPUTS.iter().fold(Graph::new(), |graph, name| graph.input(name, INT64, shape));
    let work = Workspace::new();
    work.write("m.onnx", showing(graph, &INPUTS)).write("tokenizer.json", tokenizer.to_string());
    work
}

/// For each input, the least value at each position.
#[track_caller]
fn lows(work: &Workspace, feeds: &str) -> [Vec<f64>; 3] {
    let options = "--model m.onnx --tokenizer tokenizer.json --method minmax --axis -1";
    let tensors = &work.json(&format!("calibrate {feeds} {options}"))["tensors"];
    INPUTS.map(|name| numbers(&tensors[format!("{name}.float")]["low"]))
}

#[test]
fn ids_mask_and_types_go_to_their_inputs_at_the_models_length() {
    let work = with_model("n,tokens");
    work.write("a.txt", "two zwölf one\n");
    assert_eq!(lows(&work, "a.txt"), [[2.0, 4.0, 5.0, 3.0], [1.0; 4], [0.0, 1.0, 1.0, 1.0]]);
    assert_eq!(lows(&work, "--input input_ids=a.txt"), lows(&work, "a.txt"));
    assert_eq!(lows(&work, "a.txt --max-length 2")[0], [2.0, 4.0]);
    assert_eq!(lows(work.write("long.txt", "one ".repeat(600)), "long.txt")[0].len(), 512);
    work.write("tokenizer_config.json", r#"{"model_max_length": 3}"#);
    assert_eq!(lows(&work, "a.txt")[0], [2.0, 4.0, 5.0]);

    let padded = [[2.0, 4.0, 1.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]];
    assert_eq!(lows(work.write("b.txt", "two\ntwo two"), "b.txt --batch-size 2"), padded);
    assert_eq!(lows(with_model("1,3").write("b.txt", "two\ntwo two two two"), "b.txt"), padded);
}

#[test]
fn text_as_people_save_it_gives_the_same_result_or_its_cause() {
    let work = with_model("n,tokens");
    let line = |name| format!("calibrate {name} --model m.onnx --tokenizer tokenizer.json");
    let expected = work.write("a.txt", "one two\nzwölf\n").json(&line("a.txt"));
    assert_eq!(expected["tensors"]["batch"]["count"], 2);
    for (name, text) in [
        ("a.txt", "\u{feff}one two \r\n\r\nzwölf"),
        ("a.TXT", "one two\rzwölf\r"),
        ("a.jsonl", "{\"id\": 1, \"text\": \"one\\ntwo\"}\r\n\n{\"text\": \"zw\\u00f6lf\"}"),
    ] {
        assert_eq!(work.write(name, text).json(&line(name)), expected, "{text}");
    }
    for (name, bytes, cause) in [
        ("a.txt", &b"one\nzw\xf6lf"[..], "line 2 is not UTF-8"),
        ("a.txt", b"\xff\xfeo\0n\0e\0", "UTF-16"),
        ("a.txt", b" \n\n", "no text"),
        ("a.jsonl", b"{\"text\": \"one\"}\n{\"sentence\": \"two\"}", "line 2: expected a JSON"),
    ] {
        work.write(name, bytes).run(&line(name)).rejects_input(&[name, cause]);
    }
    work.run("calibrate a.TXT --model m.onnx").rejects_input(&["--tokenizer"]);
    work.write("tokenizer.json", "{}").run(&line("a.TXT")).rejects_input(&["tokenizer.json"]);
    work.write("m.onnx", showing(Graph::new().input("x", FLOAT, "n,2"), &["x"]));
    work.run(&line("a.TXT")).rejects_input(&["token ids", "x (FLOAT [n, 2])"]);
}
