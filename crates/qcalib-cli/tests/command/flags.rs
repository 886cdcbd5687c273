//! Each job refuses the flags that it would not use, by name and whatever their value.

use crate::files::Array;
use crate::workspace::Workspace;

const MODEL_FLAGS: [&str; 5] =
    ["--runtime onnxruntime", "--min-sqnr 0", "--keep-float a", "--fast", "--report r.html"];
const RUNNING_FLAGS: [&str; 4] =
    ["--runner builtin", "--batch-size 1", "--max-nesting 32", "--preprocess imagenet"];
const PLAIN_FLAGS: [&str; 6] =
    ["--method minmax", "--axis 0", "--type i8", "--symmetric", "--reduce-range", "--power 2"];

#[track_caller]
fn assert_refused(line: &str, flags: &[&str]) {
    let work = Workspace::new();
    work.write("x.npy", Array::gaussian(1, &[4, 4]).npy()).write("in/config.json", "{}");
    for flag in flags {
        let name = flag.split(' ').next().unwrap();
        work.run(&format!("{line} {flag}")).rejects_usage(&[&format!("error: {name} is not for")]);
        assert!(!work.path("out").exists());
    }
}

#[test]
fn a_model_takes_none_of_a_checkpoints() {
    assert_refused("quantize m.onnx -o out", &PLAIN_FLAGS);
    assert_refused(
        "quantize m.onnx -o out",
        &["--layout compressed-tensors", "--head", "--include *"],
    );
}

#[test]
#[cfg(feature = "model")]
fn feeds_are_not_described_where_there_are_none() {
    assert_refused("quantize m.onnx -o out", &["--batch-size 1", "--tokenizer t.json"]);
    let mistyped = Workspace::new().run("quantize m.onnx -o out --input x=typo.npy");
    mistyped.rejects_input(&["x=typo.npy", "no such file"]);
}

#[test]
fn a_checkpoint_takes_none_of_a_models_or_of_bare_codes() {
    for flags in [&MODEL_FLAGS[..], &PLAIN_FLAGS] {
        assert_refused("quantize in --layout compressed-tensors -o out", flags);
    }
}

#[test]
fn bare_codes_take_none_of_the_others() {
    let line = "quantize x.npy -o out";
    assert_refused(line, &["--check x.npy"]);
    assert_refused(line, &MODEL_FLAGS);
    assert_refused(line, &RUNNING_FLAGS);
    assert_refused(line, &["--weights int8", "--block 32", "--head", "--data x.npy"]);
}

#[test]
fn the_other_subcommands_do_the_same() {
    for line in ["calibrate x.npy", "collect x.npy -o out", "compare x.npy x.npy"] {
        assert_refused(line, &RUNNING_FLAGS);
    }
    assert_refused("compare x.npy x.npy", &["--data x.npy"]);
    assert_refused("compare a.onnx b.onnx --data x.npy", &["--keep-masks", "--exclude a"]);
}

#[test]
fn all_that_were_given_are_named_and_no_other() {
    let run = Workspace::new().run("quantize x.npy -o out --symmetric --fast --min-sqnr 30");
    run.rejects_usage(&["error: --min-sqnr, --fast are not for"]);
}
