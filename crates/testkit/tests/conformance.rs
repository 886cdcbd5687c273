//! Runs the conformance vectors, and checks that the runner fails what it should.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Whether the runner succeeded, and what it printed.
fn run(folder: &Path) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_conformance")).arg(folder).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

fn run_file(content: &str) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cases.json"), content).unwrap();
    run(folder.path())
}

fn run_cases(cases: &str) -> (bool, String) {
    let cases: Vec<&str> = cases.trim().lines().collect();
    run_file(&format!(r#"{{"cases": [{}]}}"#, cases.join(",")))
}

#[test]
fn every_vector_passes() {
    let (succeeded, printed) = run(&Path::new(env!("CARGO_MANIFEST_DIR")).join("vectors"));
    assert!(succeeded && printed.ends_with("494 passed, 0 failed\n"), "{printed}");
}

#[test]
fn forms_that_the_vectors_lack_pass() {
    let (succeeded, printed) = run_cases(
        r#"
        {"op": "add_plain", "type": "f16", "a": [15360], "b": [16384], "expected": [3]}
        {"op": "add_plain", "type": "u8", "out_type": "i32", "a": [255], "b": [1], "expected": [256]}
        {"op": "quantize", "out_type": "u8", "x": [1, 1], "shape": [2], "axis": 0, "s_out": [1, 0.5], "z_out": 3, "expected": [4, 5]}
        {"op": "quantize", "out_type": "u8", "x": [1], "shape": [2], "s_out": 1, "z_out": 0, "expected": "error"}
        {"op": "dequantize", "type": "i8", "x": [1, 1], "shape": [2], "axis": 0, "s_in": [1, 1], "z_in": [0], "expected": "error"}
        {"op": "reduce", "kind": "max", "x": [1], "shape": [1], "axis": -1, "expected": "error"}
        {"op": "reduce", "kind": "sum", "type": "i32", "x": {"runs": [[2147483647, 4194305]]}, "shape": [4194305], "axis": 0, "expected": [9007201398030335]}
        {"op": "softmax_f32", "type": "bf16", "x": [0, 0], "shape": [1, 2], "beta": 1, "expected": [0.5, 0.5], "tolerance": {"rel": 1e-5}}
        {"op": "softmax_f32", "x": [0, 0], "shape": [2, 2], "beta": 1, "expected": "error"}
        {"op": "mul", "x": [1], "m": 2147483648, "e": 0, "expected": "error"}
        "#,
    );
    assert!(succeeded && printed.ends_with("10 passed, 0 failed\n"), "{printed}");
}

#[test]
fn wrong_expectations_fail() {
    let (succeeded, printed) = run_cases(
        r#"
        {"op": "mse", "a": [1], "b": [3], "expected": 4.000001}
        {"op": "mse", "a": [1], "b": [3], "expected": 4.1, "tolerance": {"abs": 0.05, "rel": 0.01}}
        {"op": "mse", "a": [1], "b": [3], "expected": "inf", "tolerance": {"rel": 1}}
        {"op": "mse", "a": [1], "b": [3], "expected": "error"}
        {"op": "mse", "a": [1], "b": [], "expected": 0}
        {"op": "add_plain", "a": [1, 1], "b": [3, 3], "expected": [4]}
        {"op": "summary", "x": [1], "expected": {"min": 1, "variance": 0}}
        {"op": "kl_search", "histogram": {"runs": [[1, 2048]]}, "bin_width": 1, "expected": {"bin": 2047, "acceptable_bins": [2047]}}
        {"op": "reduce", "kind": "sum", "type": "i32", "x": {"runs": [[2147483647, 4194305]]}, "shape": [4194305], "axis": 0, "expected": [9007201398030336]}
        "#,
    );
    assert!(!succeeded && printed.ends_with("0 passed, 9 failed\n"), "{printed}");
}

#[test]
fn malformed_cases_do_not_pass_as_errors() {
    let (succeeded, printed) = run_cases(
        r#"
        {"op": "sigmoid", "x": [], "expected": "error"}
        {"op": "summary", "expected": "error"}
        {"op": "summary", "x": []}
        {"op": "summary", "type": "f8", "x": [], "expected": "error"}
        {"op": "summary", "type": "i8", "x": [128], "expected": "error"}
        {"op": "summary", "x": ["NaN"], "expected": "error"}
        {"op": "quantize", "out_type": "i8", "s_out": 0, "z_out": 0, "expected": "error"}
        {"op": "quantize", "out_type": "i8", "x": [], "s_out": 0, "z_out": 0, "rounding": "up", "expected": "error"}
        {"op": "reduce", "kind": "median", "x": [], "shape": [0], "axis": 5, "expected": "error"}
        {"op": "reduce", "kind": "product", "type": "i8", "x": [], "shape": [0], "axis": 5, "expected": "error"}
        7
        "#,
    );
    assert!(!succeeded && printed.ends_with("0 passed, 11 failed\n"), "{printed}");
}

#[test]
fn a_run_without_cases_fails() {
    assert!(!run(tempfile::tempdir().unwrap().path()).0);
    for content in ["", "[]", r#"{"cases": []}"#] {
        assert_eq!(run_file(content).1.lines().last(), Some("0 passed, 1 failed"));
    }
}
