//! Which feeds steer the plan, and what is found out about them by running the model.

use safetensors::Dtype;
use testkit::onnx::{FLOAT, Graph};

use super::case::{Case, Layers, mlp, rows};
use crate::files::{Array, gaussian};

#[test]
fn the_check_steers_nothing_and_feeds_that_repeat_count_once() {
    let case = Case::on(mlp(), &[8, 48]);
    let loud = Vec::from_iter(gaussian(7, 8 * 48).iter().map(|x| 1.2 * x));
    case.0.save("loud/0.safetensors", &[("x", &Array::shaped(&[8, 48], &loud))]);
    case.0.write("again/0.safetensors", case.0.read("data/3.safetensors"));
    let results = ["", "--check check", "--check loud", "again", "--check again"].map(|flags| {
        let json =
            case.0.json(&format!("quantize m.onnx -o q.onnx --min-sqnr 22 --data data {flags}"));
        (case.0.read("q.onnx"), json["checked_on"].clone(), json["runs"].clone())
    });
    assert!(results.iter().all(|(bytes, _, _)| *bytes == results[0].0));
    assert_eq!(
        results.each_ref().map(|(_, on, _)| on),
        ["calibration", "check", "check", "calibration", "calibration"]
    );
    assert_eq!(results.each_ref().map(|(_, _, runs)| runs), [16, 16, 8, 16, 16]);
}

#[test]
fn a_check_that_misses_the_floor_writes_nothing() {
    let graph = Graph::new()
        .input("x", FLOAT, "n,32,6,6")
        .conv("x", "y", &[32, 32, 3, 3])
        .output("y", FLOAT, "*");
    let case = Case::on(graph, &[1, 32, 6, 6]);
    let loud = Vec::from_iter(gaussian(7, 32 * 36).iter().map(|x| 10.0 * x));
    case.0.save("loud/0.safetensors", &[("x", &Array::shaped(&[1, 32, 6, 6], &loud))]);
    let run =
        case.0.run("quantize m.onnx -o q.onnx --data data --check loud --without cheap-steps");
    run.rejects_input(&["cannot reach the floor of 20.0 dB", "like those of --check"]);
    assert!(!case.0.path("q.onnx").exists());
}

#[test]
fn a_state_that_is_zero_in_every_feed_keeps_its_range_open() {
    let graph = rows(48).input("state", FLOAT, "n,48").node("Add", "x state", "s").dense(
        "s",
        "y",
        [48, 48],
    );
    let draw = |seed| {
        let state = gaussian(seed + 50, 8 * 48)
            .into_iter()
            .map(|x| if seed < 108 { 0.0 } else { 10.0 * x });
        vec![
            ("x", Array::gaussian(seed, &[8, 48])),
            ("state", Array::shaped(&[8, 48], &Vec::from_iter(state))),
        ]
    };
    let written = Case::new(graph.output("y", FLOAT, "n,48"), &draw).holds();
    assert_eq!(written.json["layers"]["y"]["per_row"], true);
}

#[test]
fn a_first_axis_is_a_batch_only_if_the_model_keeps_its_rows_apart() {
    let runs = |axis: &str, mixes_rows: bool| {
        let graph = Graph::new().input("x", FLOAT, &format!("{axis},48")).dense("x", "h", [48, 48]);
        let graph = match mixes_rows {
            true => graph.node("Softmax", "h", "y").int("axis", 0),
            false => graph.node("Softmax", "h", "y").int("axis", 1),
        };
        Case::on(graph.output("y", FLOAT, "*"), &[5, 48])
            .0
            .json("compare m.onnx m.onnx --data check")["runs"]
            .clone()
    };
    assert_eq!([runs("batch", true), runs("sequence", false)], [2, 10]);
}

/// Each position gets the mean of the real ones added. `marks` is 1 at those, or else 0.
fn with_padding(real: f32, padding: f32) -> Case {
    let graph = Graph::new().input("x", FLOAT, "1,n,48").input("marks", FLOAT, "1,n").integers(
        "last",
        &[1],
        &[-1],
    );
    let graph = graph
        .floats("other", &[], &[1.0 - real])
        .node("Sub", "marks other", "signed")
        .node("Abs", "signed", "is_real");
    let graph = graph
        .node("Unsqueeze", "is_real last", "column")
        .dense("x", "h", [48, 64])
        .node("Mul", "h column", "kept");
    let graph = graph
        .integers("tokens", &[1], &[1])
        .node("ReduceSum", "kept tokens", "sum")
        .node("Add", "h sum", "mixed");
    let draw = |seed| {
        let x = [gaussian(seed, 6 * 48), vec![padding; 2 * 48]].concat();
        let marks = [vec![real; 6], vec![1.0 - real; 2]].concat();
        vec![
            ("x", Array::shaped(&[1, 8, 48], &x)),
            ("marks", Array::new(Dtype::F32, &[1, 8], &marks)),
        ]
    };
    Case::new(graph.dense("mixed", "y", [64, 32]).output("y", FLOAT, "1,n,32"), &draw)
}

#[test]
fn padded_positions_count_for_nothing_whatever_the_mask_is_called_and_whichever_its_sense() {
    for real in [1.0, 0.0] {
        // They would widen the ranges a millionfold.
        let written = with_padding(real, 1e6).quantize("--data data --fast");
        assert!(written.sqnr > 28.0, "{real}: {}", written.sqnr);
    }
}

#[test]
fn an_input_that_is_only_called_a_mask_hides_no_position() {
    let graph = Graph::new()
        .input("x", FLOAT, "1,4,48")
        .input("attention_mask", FLOAT, "1,4")
        .integers("last", &[1], &[-1]);
    let graph = graph
        .node("Unsqueeze", "attention_mask last", "column")
        .node("Add", "x column", "s")
        .dense("s", "y", [48, 48]);
    let draw = |seed| {
        let x = gaussian(seed, 4 * 48)
            .into_iter()
            .enumerate()
            .map(|(at, x)| if at < 96 { x } else { 20.0 * x });
        vec![
            ("x", Array::shaped(&[1, 4, 48], &Vec::from_iter(x))),
            ("attention_mask", Array::shaped(&[1, 4], &[1.0, 1.0, 0.0, 0.0])),
        ]
    };
    let case = Case::new(graph.output("y", FLOAT, "1,4,48"), &draw);
    let written = case.quantize("--data data --fast");
    let step = written
        .model
        .all("QuantizeLinear")
        .next()
        .map(|node| &written.model.stored[&node.inputs[1]].2);
    assert!(f32::from_le_bytes(step.unwrap()[..].try_into().unwrap()) > 80.0 / 255.0);
}

#[cfg(unix)]
#[test]
fn outputs_take_no_temporary_files() {
    let graph = (0..40).fold(mlp(), |graph, at| {
        graph.node("Relu", "y", &format!("o{at}")).output(&format!("o{at}"), FLOAT, "*")
    });
    let case = Case::on(graph, &[8, 48]);
    let mut command = std::process::Command::new("sh");
    command.args([
        "-c",
        "ulimit -n 24 && exec \"$0\" quantize m.onnx --data data --check check -o q.onnx",
    ]);
    let done = command
        .arg(env!("CARGO_BIN_EXE_qcalib"))
        .current_dir(case.0.path(""))
        .env("TMPDIR", "missing")
        .output()
        .unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}

#[test]
fn a_check_is_told_to_hold_the_inputs_that_had_files_of_their_own() {
    let graph = mlp().input("z", FLOAT, "n,32").node("Add", "y z", "sum").output("sum", FLOAT, "*");
    let Case(space) = Case::on(graph, &[4, 48]);
    space.write("z.npy", Array::gaussian(1, &[1, 32]).npy());
    space
        .run("quantize m.onnx -o q.onnx --data data --input z=z.npy --check check")
        .rejects_input(&["the input z is missing", "--check must hold every input"]);
}
