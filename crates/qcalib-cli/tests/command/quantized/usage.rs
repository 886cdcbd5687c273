//! Flags, refusals and the report.

use testkit::onnx::{FLOAT, Outline};

use super::case::{Case, Layers, mlp, rows};
use crate::files::Array;

#[test]
fn keep_float_takes_names_and_operators_that_exist() {
    let case = Case::on(mlp(), &[8, 48]);
    let written = case.quantize("--data data --keep-float h*");
    assert_eq!(written.json["layers"]["h"]["weights"], "float");
    assert_eq!(written.model.stored["h.w"], Outline::of(&case.0.read("m.onnx")).stored["h.w"]);
    case.0
        .run("quantize m.onnx -o q.onnx --keep-float Conv")
        .rejects_input(&["'Conv' matches no node"]);
    case.0
        .run("quantize m.onnx -o q.onnx --keep-float MatMul")
        .rejects_input(&["nothing to quantize"]);
}

#[test]
fn what_cannot_be_quantized_is_named_and_nothing_is_written() {
    let case = Case::on(mlp(), &[8, 48]);
    case.quantize("--data data");
    case.0.write("plain.onnx", rows(48).node("Relu", "x", "y").output("y", FLOAT, "n,48").bytes());
    let broken = rows(48).floats("w", &[48, 1], &[f32::NAN; 48]).node("MatMul", "x w", "y");
    case.0.write("nan.onnx", broken.output("y", FLOAT, "n,1").bytes());
    case.0.save("bad/0.safetensors", &[("x", &Array::shaped(&[1, 48], &[f32::INFINITY; 48]))]);
    for (line, words) in [
        ("q.onnx --data data", &["q.onnx", "already quantized"][..]),
        ("plain.onnx", &["plain.onnx", "nothing to quantize"]),
        ("nan.onnx", &["the weights of y", "NaN"]),
        ("m.onnx --data bad", &["0.safetensors", "tensor", "NaN"]),
        ("m.onnx --data bad --fast", &["0.safetensors", "tensor", "NaN"]),
    ] {
        case.0.run(&format!("quantize -o out.onnx {line}")).rejects_input(words);
        assert!(!case.0.path("out.onnx").exists());
    }
    for input in ["m.onnx", "data/0.safetensors"] {
        case.0
            .run(&format!("quantize m.onnx --data data -o {input}"))
            .rejects_input(&["it is the input"]);
    }
    case.0
        .run("compare m.onnx nan.onnx --data data --format json")
        .ok()
        .says(&["its shape differs"]);
}

#[test]
fn flags_that_do_not_fit_are_refused() {
    let case = Case::on(mlp(), &[8, 48]);
    for (flags, word) in [
        ("--block 32", "--weights int4"),
        ("--weights int4 --block 24", "--block must"),
        ("--weights fp8", "checkpoints"),
        ("--weights int4 --weights-only", "--weights-only"),
        ("--min-sqnr 30", "--data"),
        ("--data data --min-sqnr -1", "0 or more"),
        ("--symmetric", "--symmetric is not for"),
        ("--report q.onnx", "same file"),
    ] {
        case.0.run(&format!("quantize m.onnx -o q.onnx {flags}")).rejects_usage(&[word]);
    }
    case.0.run("compare m.onnx m.onnx").rejects_usage(&["--data"]);
}

#[test]
fn the_table_and_the_report_show_the_result_and_names_stay_text() {
    let graph = rows(48)
        .dense("x", "<b>h", [48, 48])
        .dense("<b>h", "y", [48, 48])
        .output("y", FLOAT, "n,48");
    let case = Case::on(graph, &[8, 48]);
    let table = case
        .0
        .run("quantize m.onnx --data data -o q.onnx --keep-float y --report r.html")
        .ok()
        .stdout;
    for words in [
        "fidelity",
        "top-1",
        "of the size",
        "times the speed",
        "held out",
        "of the bytes): --keep-float names it",
    ] {
        assert!(table.contains(words), "{table}");
    }
    let page = String::from_utf8(case.0.read("r.html")).unwrap();
    assert!(page.contains("<svg") && page.contains("&#60;b&#62;h") && !page.contains("<b>h"));
}
