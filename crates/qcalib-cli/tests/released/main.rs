//! Replays `commands.txt` against what the release at 8777b2e gave, which `results.jsonl` holds.
//!
//! Those results are never edited. One that was wrong gets an entry in `corrections.json`:
//!
//! ```json
//! {"command": "compare a b --format json", "field": "/stdout/tensors/x/kld",
//!  "released": 1.0, "now": 13.8, "why": "disjoint histograms scored better than overlapping ones"}
//! ```

mod differences;
mod replay;

use std::path::Path;
use std::{env, fs};

use serde_json::{Value, json};

use crate::differences::differences;
use crate::replay::{Replay, stored, tensors};

const QCALIB: &str = env!("CARGO_BIN_EXE_qcalib");

fn commands() -> impl Iterator<Item = &'static str> {
    include_str!("commands.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The released results, with the corrections applied.
fn expected() -> Vec<Value> {
    let lines = include_str!("results.jsonl").lines();
    let mut results: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let corrections: Vec<Value> = serde_json::from_str(include_str!("corrections.json")).unwrap();
    for correction in corrections {
        let value = (results.iter_mut().find(|result| result["command"] == correction["command"]))
            .and_then(|result| result.pointer_mut(correction["field"].as_str()?))
            .unwrap_or_else(|| panic!("no such result: {correction}"));
        assert_eq!(*value, correction["released"], "{correction}");
        assert!(correction["why"].as_str().is_some_and(|why| !why.is_empty()), "{correction}");
        *value = correction["now"].clone();
    }
    results
}

#[test]
fn every_command_of_the_release_gives_what_it_gave() {
    let (replay, expected) = (Replay::new(Path::new(QCALIB)), expected());
    assert!(commands().eq(expected.iter().map(|result| &result["command"])), "record them again");
    let mut faults = Vec::new();
    for (command, expected) in commands().zip(&expected) {
        if cfg!(feature = "model") || !["--model", "model.qcal"].iter().any(|m| command.contains(m))
        {
            let found = replay.run(command);
            let differences = differences(expected, &found).into_iter();
            faults.extend(differences.map(|difference| format!("`{command}`: {difference}")));
        }
    }
    assert!(faults.is_empty(), "the release behaved otherwise:\n{}", faults.join("\n"));
}

#[test]
fn quantize_writes_the_tensors_that_the_release_wrote() {
    let found = Replay::new(Path::new(QCALIB)).run("quantize weights.safetensors -o q.safetensors");
    let released = tensors(&fs::read(stored("inputs/released.safetensors")).unwrap());
    assert_eq!(released["tensors"]["fc.weight"]["dtype"], "I8");
    assert_eq!(differences(&released, &found["file"]), [""; 0]);
}

#[test]
fn a_field_may_be_added_but_not_renamed_or_changed() {
    let result = |record: Value| json!({"backend": "neon", "tensors": {"x": record}});
    let released = json!({"backend": "avx2", "tensors": {"x": {"low": 1.0, "sqnr": 40.0}}});
    let count = |found: Value| differences(&released, &found).len();
    assert_eq!(count(result(json!({"low": 1.0, "sqnr": 40.000001, "new": 1}))), 0);
    assert_eq!(count(result(json!({"lowest": 1.0, "sqnr": 40.0}))), 1);
    assert_eq!(count(result(json!({"low": 1.0000001, "sqnr": 40.01}))), 2);
    assert_eq!(count(result(json!({"low": [1.0], "sqnr": null}))), 2);
    let mut more_tensors = released.clone();
    more_tensors["tensors"]["y"] = json!({});
    assert_eq!(count(more_tensors), 1);
}

#[test]
#[ignore = "rewrites results.jsonl from the binary that QCALIB_RELEASED names"]
fn record() {
    let released = env::var_os("QCALIB_RELEASED").expect("QCALIB_RELEASED is not set");
    let replay = Replay::new(Path::new(&released));
    let lines: String = commands().map(|command| format!("{}\n", replay.run(command))).collect();
    fs::write(stored("results.jsonl"), lines).unwrap();
}
