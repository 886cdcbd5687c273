//! Arrays in every form that a model is fed from. Each must give what one file a sample gives.

use safetensors::Dtype;
use serde_json::{Value, json};
use testkit::onnx::{FLOAT, Graph, INT64};
use zip::CompressionMethod::{Deflated, Stored};

use crate::files::{Array, npy, zip};
use crate::workspace::Workspace;

const SAMPLES: usize = 6;

/// Shows `names` as floats, and the number of samples in each run as the tensor `batch`.
pub(crate) fn showing(mut graph: Graph, names: &[&str]) -> Vec<u8> {
    for name in names {
        graph = graph.node("Cast", name, &format!("{name}.float")).int("to", FLOAT.into());
    }
    (graph.node("Shape", names[0], "shape").int("end", 1))
        .node("Cast", "shape", "batch")
        .int("to", FLOAT.into())
        .output("batch", FLOAT, "1")
        .bytes()
}

fn model(batch: &str) -> Vec<u8> {
    let graph = Graph::new().input("x", FLOAT, &format!("{batch},3"));
    showing(graph.input("y", FLOAT, &format!("{batch},2")), &["x"])
}

fn stack(width: usize) -> Array {
    Array::gaussian(width as u64, &[SAMPLES, width])
}

fn sample(width: usize, index: usize, shape: &[usize]) -> Array {
    Array::shaped(shape, &stack(width).values()[index * width..][..width])
}

/// The inputs' ranges, and the number of runs with the least and the greatest batch size.
#[track_caller]
fn seen(work: &Workspace, feeds: &str) -> ([Value; 2], Value) {
    let result = work.json(&format!("calibrate {feeds} --model m.onnx --method minmax --axis -1"));
    let batch = &result["tensors"]["batch"];
    let runs = json!([batch["count"], batch["min"], batch["max"]]);
    (["x", "y"].map(|name| result["tensors"][name].clone()), runs)
}

fn with_samples() -> (Workspace, [Value; 2]) {
    let work = Workspace::new();
    for i in 0..SAMPLES {
        let (x, y) = (sample(3, i, &[1, 3]), sample(2, i, &[1, 2]));
        work.save(&format!("files/{i}.safetensors"), &[("x", &x), ("y", &y)]);
    }
    let expected = seen(work.write("m.onnx", model("n")), "files").0;
    assert_eq!(expected[0]["count"], 3 * SAMPLES);
    (work, expected)
}

/// A `TensorProto` of one row, with its floats in `raw_data` (9) or in `float_data` (4).
fn tensor_proto(name: &str, row: &Array, field: u8) -> Vec<u8> {
    let start = [8, 1, 8, row.shape[1] as u8, 16, 1, 66, name.len() as u8];
    [&start, name.as_bytes(), &[field << 3 | 2, row.bytes.len() as u8], &row.bytes].concat()
}

#[test]
fn every_form_gives_the_same_inputs() {
    let ((work, expected), x, y) = (with_samples(), stack(3), stack(2));
    let wrapped =
        |array: &Array| Array { shape: vec![SAMPLES, 1, array.shape[1]], ..array.clone() };
    work.save("stack", &[("x", &x), ("y", &y)])
        .save("deep", &[("x", &wrapped(&x)), ("y", &wrapped(&y))]);
    work.write("x.npy", x.npy()).write("y.npy", y.npy());
    work.write("other.npz", zip(Deflated, &[("arr_0.npy", &x.npy()), ("arr_1.npy", &y.npy())]));
    for i in 0..SAMPLES {
        let (x, y) = (sample(3, i, &[3]), sample(2, i, &[2]));
        work.save(&format!("bare/{i}.safetensors"), &[("x", &x), ("y", &y)]);
        work.write(&format!("xs/{i}.npy"), x.npy());
        let (x, y) = (sample(3, i, &[1, 3]), sample(2, i, &[1, 2]));
        let set = format!("sets/test_data_set_{i}");
        work.write(&format!("{set}/input_0.pb"), tensor_proto("", &x, 9));
        work.write(&format!("{set}/input_1.pb"), tensor_proto("", &y, 4));
        work.write(&format!("{set}/output_0.pb"), "not read");
        work.write(&format!("swapped/{i}/input_0.pb"), tensor_proto("y", &y, 9));
        work.write(&format!("swapped/{i}/input_1.pb"), tensor_proto("x", &x, 9));
    }
    for feeds in [
        "stack",
        "deep",
        "bare",
        "sets",
        "swapped",
        "--input x=x.npy --input y=y.npy",
        "--input x=xs --input y=y.npy",
        "xs --input y=y.npy",
        "other.npz --input x=arr_0 --input y=arr_1",
    ] {
        assert_eq!(seen(&work, feeds), (expected.clone(), json!([6, 1.0, 1.0])), "{feeds}");
    }
    for feeds in ["stack", "bare", "--input x=xs --input y=y.npy"] {
        let cut = seen(work.write("m.onnx", model("n")), &format!("{feeds} --batch-size 4"));
        assert_eq!(cut, (expected.clone(), json!([2, 2.0, 4.0])), "{feeds}");
        let fixed = seen(work.write("m.onnx", model("3")), feeds);
        assert_eq!(fixed, (expected.clone(), json!([2, 3.0, 3.0])), "{feeds}");
    }
    work.write("m.onnx", model("4")).run("calibrate bare --model m.onnx").ok().says(&["2 of 6"]);
}

#[test]
fn a_first_axis_that_is_no_batch_is_not_cut() {
    let (work, expected) = with_samples();
    let graph = Graph::new().input("x", FLOAT, "batch,3").input("y", FLOAT, "batch,2");
    let graph = graph.node("Softmax", "y", "mixed").int("axis", 0).output("mixed", FLOAT, "*");
    work.write("m.onnx", showing(graph, &["x"]))
        .save("stack", &[("x", &stack(3)), ("y", &stack(2))]);
    assert_eq!(seen(&work, "stack"), (expected, json!([1, 6.0, 6.0])));
}

#[test]
fn a_large_stack_is_read_from_the_middle_however_it_is_stored() {
    let (work, x) = (Workspace::new(), Array::gaussian(1, &[3, 100_000]));
    work.write("m.onnx", showing(Graph::new().input("x", FLOAT, "n,100000"), &["x"]));
    let values: Vec<f32> = x.values();
    let turned = Vec::from_iter((0..values.len()).map(|i| values[i % 3 * 100_000 + i / 3]));
    work.write("turned.npy", npy("<f4", true, &x.shape, bytemuck::cast_slice(&turned)));
    work.write("stored.npz", zip(Stored, &[("x.npy", &x.npy())]));
    work.write("deflated.npz", zip(Deflated, &[("x.npy", &x.npy())])).write("x.npy", x.npy());
    let result = |feed| work.json(&format!("calibrate {feed} --model m.onnx"));
    let expected = result("x.npy");
    assert_eq!(expected["tensors"]["batch"]["count"], 3);
    for feed in ["turned.npy", "stored.npz", "deflated.npz"] {
        assert_eq!(result(feed), expected, "{feed}");
    }
    let mut damaged = work.read("stored.npz");
    damaged[500_000] ^= 1;
    work.write("stored.npz", damaged)
        .run("calibrate stored.npz --model m.onnx")
        .rejects_input(&["corrupt"]);
}

#[test]
fn a_wrong_array_is_shown_both_shapes_and_the_likely_fix() {
    let work = Workspace::new();
    let zeros = |shape: &[usize]| Array::shaped(shape, &vec![0.0; shape.iter().product()]);
    let bytes = Array::new(Dtype::U8, &[1, 3, 4, 5], &[0_u8; 60]);
    for (shape, array, words) in [
        ("n,3,4,5", zeros(&[2, 4, 5, 3]), ["[n, 3, 4, 5], found [2, 4, 5, 3]", "(x, -1, 1)"]),
        ("1,3,4,5", zeros(&[4, 5, 3]), ["[1, 3, 4, 5], found [4, 5, 3]", "(x, -1, 0)"]),
        ("1,4,5,3", zeros(&[8, 3, 4, 5]), ["found [8, 3, 4, 5]", "(x, 1, -1)"]),
        ("n,1,4,5", zeros(&[8, 4, 5]), ["found [8, 4, 5]", "expand_dims(x, 1)"]),
        ("n,3,4,5", bytes, ["FLOAT [n, 3, 4, 5], the array [1, 3, 4, 5]", "--preprocess"]),
        ("1,n", zeros(&[1 << 40, 0]), ["feed", "empty"]),
        ("n,m", zeros(&[1 << 40, 0]), ["feed", "empty"]),
    ] {
        work.write("m.onnx", showing(Graph::new().input("x", FLOAT, shape), &["x"]));
        work.save("feed", &[("x", &array)])
            .run("calibrate feed --model m.onnx")
            .rejects_input(&words);
    }
}

#[test]
fn inputs_that_do_not_add_up_are_refused() {
    let (work, _) = with_samples();
    work.write("x.npy", stack(3).npy()).write("y.npy", Array::gaussian(1, &[4, 2]).npy());
    work.write("set/input_0.pb", &tensor_proto("x", &sample(3, 0, &[1, 3]), 9)[..15]);
    for (feeds, words) in [
        ("--input x=x.npy --input y=y.npy", "6 runs from x.npy, 4 runs from y.npy"),
        ("--input x=x.npy", "the input y is missing"),
        ("--input z=x.npy", "no such input: it takes x, y"),
        ("files --input x=images", "the input images is missing"),
        ("set", "input_0.pb: truncated"),
    ] {
        work.run(&format!("calibrate {feeds} --model m.onnx")).rejects_input(&[words]);
    }
    work.run("calibrate files --model m.onnx --preprocess imagenet").ok().says(&["was not used"]);
    work.write("m.onnx", model("1"));
    work.run("calibrate files --model m.onnx --batch-size 2").rejects_input(&["batch size at 1"]);
}

#[test]
fn an_empty_cache_and_the_positions_are_made() {
    let work = Workspace::new();
    let graph = (Graph::new().input("input_ids", INT64, "batch,n"))
        .input("attention_mask", INT64, "batch,total")
        .input("position_ids", INT64, "batch,n")
        .input("past_key_values.0.key", FLOAT, "batch,3,past,8")
        .node("Shape", "past_key_values.0.key", "past");
    work.write("m.onnx", showing(graph, &["position_ids", "past"]));
    let row = |values: [i64; 4]| Array::new(Dtype::I64, &[1, 4], &values);
    work.save("feed", &[("input_ids", &row([0, 7, 8, 9])), ("attention_mask", &row([0, 1, 1, 1]))]);
    let line = "calibrate feed --model m.onnx --axis -1 --method minmax";
    work.run(line).ok().says(&["made position_ids, past_key_values.0.key"]);
    let tensors = &work.json(line)["tensors"];
    assert_eq!(tensors["position_ids.float"]["high"], json!([0.0, 0.0, 1.0, 2.0]));
    assert_eq!(tensors["past.float"]["high"], json!([1.0, 3.0, 0.0, 8.0]));
}
