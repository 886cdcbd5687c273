//! Text as feeds.

use std::fs;

use serde_json::{Value, json};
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
    let options = "--model m.onnx --method minmax --axis -1";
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
fn each_of_two_texts_gets_its_own_mask() {
    let with_inputs = |names: &[&str]| {
        let graph = names.iter().fold(Graph::new(), |graph, name| graph.input(name, INT64, "1,3"));
        let work = with_model("1,3");
        work.write("m.onnx", showing(graph, names)).write("a.txt", "one").write("b.txt", "one two");
        work
    };
    let line = "calibrate --input ids_a=a.txt --input ids_b=b.txt --model m.onnx --method minmax --axis -1";
    let tensors =
        &with_inputs(&["ids_a", "ids_b", "mask_b", "attention_mask_a"]).json(line)["tensors"];
    assert_eq!(numbers(&tensors["attention_mask_a.float"]["low"]), [1.0, 1.0, 0.0]);
    assert_eq!(numbers(&tensors["mask_b.float"]["low"]), [1.0; 3]);

    with_inputs(&["ids_a", "ids_b", "left_mask", "right_mask"])
        .run(line)
        .rejects_input(&["which of left_mask, right_mask"]);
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
        ("a.json", r#"[{"text": "one two"}, {"text": "zwölf", "text_pair": null}]"#),
        ("a.csv", "\u{feff}id,Text\r\n1,\"one\r\ntwo\"\r\n,\r\n2, zwölf"),
        ("a.csv", "text;note\none two;a, b\nzwölf;\n"),
        ("a.tsv", "text\ttext_pair\none two\t\nzwölf\t\n"),
    ] {
        assert_eq!(work.write(name, text).json(&line(name)), expected, "{text}");
    }
    for (name, bytes, cause) in [
        ("a.txt", &b"one\nzw\xf6lf"[..], "line 2 is not UTF-8"),
        ("a.txt", b"\xff\xfeo\0n\0e\0", "UTF-16"),
        ("a.txt", b" \n\n", "no text"),
        ("a.jsonl", b"{\"text\": \"one\"}\n{\"sentence\": \"two\"}", "line 2: expected a JSON"),
        ("a.json", b"{\"text\": \"one\"}\n{\"text\": \"two\"}", ".jsonl"),
        ("a.csv", b"id,sentence\n1,one", "a column `text`"),
        ("a.csv", b"text\none\none, two", "line 3 has 2 cells"),
        ("a.csv", b"text\n\"one\ntwo\n", "line 2: a quotation mark is not closed"),
        ("a.parquet", b"PAR1", "pandas.read_parquet(\"a.parquet\").to_json"),
        ("a.docx", b"words", "this model takes text (.txt, .jsonl"),
    ] {
        work.write(name, bytes).run(&line(name)).rejects_input(&[name, cause]);
    }
    work.write("tokenizer.json", "{}").run(&line("a.TXT")).rejects_input(&["tokenizer.json"]);
    work.write("m.onnx", showing(Graph::new().input("x", FLOAT, "n,2"), &["x"]));
    work.run(&line("a.TXT")).rejects_input(&["token ids", "x (FLOAT [n, 2])"]);
}

#[test]
fn a_pair_is_the_second_segment() {
    let work = with_vocabulary();
    work.write("a.jsonl", r#"{"text": "one", "text_pair": "two two"}"#);
    work.write("a.csv", "Text Pair,text\ntwo two,one");
    for name in ["a.jsonl", "a.csv"] {
        let [ids, _, types] = lows(&work, name);
        assert_eq!(ids, [2.0, 4.0, 3.0, 5.0, 5.0, 3.0]);
        assert_eq!(types, [0.0, 0.0, 0.0, 1.0, 1.0, 1.0]);
    }
    assert_eq!(lows(&work, "a.csv --max-length 5")[0], [2.0, 4.0, 3.0, 5.0, 3.0]);
}

#[test]
fn lengths_and_sides_are_those_of_transformers() {
    let work = with_model("n,tokens");
    let mut stored: Value = serde_json::from_slice(&work.read("tokenizer.json")).unwrap();
    stored["truncation"] =
        json!({"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0});
    work.write("tokenizer.json", stored.to_string()).write("a.txt", "one ".repeat(9) + "two");
    let length = || lows(&work, "a.txt")[0].len();
    assert_eq!(length(), 3);
    work.write("tokenizer_config.json", r#"{"model_max_length": 7}"#);
    assert_eq!(length(), 7);
    work.write("config.json", r#"{"max_position_embeddings": 6, "limit": [0.0, Infinity]}"#);
    assert_eq!(length(), 6);
    work.write("config.json", r#"{"max_position_embeddings": 6, "model_type": "roberta"}"#);
    assert_eq!(length(), 4);

    work.write("tokenizer_config.json", r#"{"truncation_side": "left", "padding_side": "left"}"#);
    assert_eq!(lows(&work, "a.txt")[0], [2.0, 3.0, 3.0, 4.0]);
    let [ids, mask, _] = lows(work.write("b.txt", "two\ntwo two"), "b.txt --batch-size 2");
    assert_eq!((ids, mask), (vec![1.0, 2.0, 4.0], vec![0.0, 1.0, 1.0]));
}

fn with_vocabulary() -> Workspace {
    let work = with_model("n,tokens");
    fs::remove_file(work.path("tokenizer.json")).unwrap();
    work.write(
        "vocab.txt",
        "[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\none\r\ntwo\r\n##s\r\n[MASK]\r\nOne\r\n",
    );
    work
}

#[test]
fn a_vocabulary_is_berts_tokenizer() {
    let work = with_vocabulary();
    work.write("a.txt", "One twos, [MASK]");
    assert_eq!(lows(&work, "a.txt")[0], [2.0, 4.0, 5.0, 6.0, 1.0, 7.0, 3.0]);
    work.write("tokenizer_config.json", r#"{"do_lower_case": false}"#);
    assert_eq!(lows(&work, "a.txt")[0][1], 8.0);
    work.write("tokenizer_config.json", r#"{"tokenizer_class": "EsmTokenizer"}"#);
    work.run("calibrate a.txt --model m.onnx").rejects_input(&["vocab.txt", "save_pretrained"]);
}

#[test]
fn the_tokenizer_is_found_beside_the_model_or_one_folder_up() {
    let work = with_model("n,tokens");
    let model = work.write("a.txt", "one").read("m.onnx");
    work.write("onnx/m.onnx", &model).write("far/down/m.onnx", &model);
    work.run("calibrate a.txt --model onnx/m.onnx").ok().says(&["used", "tokenizer.json"]);
    work.run("calibrate a.txt --model far/down/m.onnx").rejects_input(&["--tokenizer"]);
    work.run("calibrate a.txt --model far/down/m.onnx --tokenizer .").ok();
    work.run("calibrate a.txt --model m.onnx -o tokenizer.json").rejects_input(&["is the input"]);
}

#[test]
fn a_causal_model_reads_running_text_with_its_newlines() {
    let work = with_model("n,tokens");
    let mut stored: Value = serde_json::from_slice(&work.read("tokenizer.json")).unwrap();
    stored["pre_tokenizer"] = json!({"type": "Split", "pattern": {"Regex": "[a-z]+|\n"}, "behavior": "Removed", "invert": true});
    stored["model"]["vocab"]["\n"] = 6.into();
    work.write("tokenizer.json", stored.to_string()).write("a.txt", "one \r\ntwo two\none\n");
    work.write("config.json", r#"{"architectures": ["LlamaForCausalLM"]}"#);
    let running = [2.0, 3.0, 6.0, 4.0, 4.0, 6.0, 3.0];
    assert_eq!(lows(&work, "a.txt")[0], running);
    // The windows are 2, 3, 6, 4 and 2, 4, 6, 3.
    assert_eq!(lows(&work, "a.txt --max-length 4")[0], [2.0, 3.0, 6.0, 3.0]);
    assert_eq!(lows(work.write("a.csv", "text\ntwo\none"), "a.csv")[0], [2.0, 3.0]);

    // A cache gives it away too.
    fs::remove_file(work.path("config.json")).unwrap();
    let graph =
        INPUTS.iter().fold(Graph::new(), |graph, name| graph.input(name, INT64, "n,tokens"));
    work.write("m.onnx", showing(graph.input("past.0.key", FLOAT, "n,2,past,4"), &INPUTS));
    assert_eq!(lows(&work, "a.txt")[0], running);
}
