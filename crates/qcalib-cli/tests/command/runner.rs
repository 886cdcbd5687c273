//! Models that a runner could get wrong, or that ask for too much, through the command.

use testkit::onnx::{BOOL, FLOAT, Graph, INT64};

use crate::files::Array;
use crate::workspace::{Run, Workspace, assert_near, names};

const CALIBRATE: &str = "calibrate x --model m.onnx";

fn of_x() -> Graph {
    Graph::new().input("x", FLOAT, "*")
}

fn with(graph: Graph, shape: &[usize], x: &[f32]) -> Workspace {
    let work = Workspace::new();
    work.write("m.onnx", graph.bytes()).save("x", &[("x", &Array::shaped(shape, x))]);
    work
}

/// ONNX Runtime is among them if `ORT_DYLIB_PATH` names it.
fn runners() -> &'static [&'static str] {
    if std::env::var_os("ORT_DYLIB_PATH").is_some() {
        return &["builtin", "onnxruntime"];
    }
    let note = b"skipped: --runner onnxruntime, since ORT_DYLIB_PATH is not set\n";
    // Past the harness, which would keep it from being seen.
    std::io::Write::write_all(&mut std::io::stderr(), note).unwrap();
    &["builtin"]
}

/// Within 2 GiB of address space and 60 seconds of CPU time.
fn capped(work: &Workspace, options: &str) -> Run {
    let line = format!("{CALIBRATE} --threads 1 {options}");
    #[cfg(unix)]
    return work.run_limited("-v 2097152 && ulimit -t 60", &line);
    #[cfg(not(unix))]
    return work.run(&line);
}

#[test]
fn old_opsets_and_optional_attributes_mean_what_onnx_says() {
    let ones = of_x().floats("w", &[1, 1, 2, 2], &[1.0; 4]).node("Conv", "x w", "y");
    let line = of_x().floats("w", &[1, 1, 2], &[1.0; 2]).node("Conv", "x w", "y");
    let pool = of_x().node("MaxPool", "x", "y").ints("kernel_shape", &[2]);
    let (zeros, rising) = ([0.0; 6], [1.0, 2.0, 3.0, 4.0]);
    let cases = [
        (with(of_x().opset(11).node("Softmax", "x", "y"), &[1, 2, 3], &zeros), [1.0 / 6.0; 2]),
        (with(ones.text("auto_pad", "SAME_LOWER"), &[1, 1, 2, 2], &rising), [1.0, 10.0]),
        (with(line, &[1, 1, 4], &rising), [3.0, 7.0]),
        (with(pool, &[1, 1, 4], &rising), [2.0, 4.0]),
    ];
    for runner in runners() {
        for (work, [min, max]) in &cases {
            let y = &work.json(&format!("{CALIBRATE} --runner {runner}"))["tensors"]["y"];
            assert_near(&y["min"], *min, 1e-7);
            assert_near(&y["max"], *max, 1e-7);
        }
    }
}

#[test]
fn lengths_that_lie_are_damage() {
    let work = with(of_x(), &[1], &[0.0]);
    let lies: [&[u8]; 2] = [
        b"\x08\x09\x12\x80\x80\x80\x80\x80\x80\x80\x80\x40abc",
        b"\x08\x09\x7a\xf5\xff\xff\xff\xff\xff\xff\xff\xff\x01abc",
    ];
    for bytes in lies {
        capped(work.write("m.onnx", bytes), "").rejects_input(&["m.onnx", "damaged"]);
    }
}

#[test]
fn too_much_memory_and_endless_loops_are_refused_by_name() {
    let huge = of_x().integers("shape", &[1], &[1 << 40]).node("ConstantOfShape", "shape", "y");
    let huge = with(huge.named("fill"), &[1], &[0.0]);
    let body = Graph::new().input("i", INT64, "").input("go", BOOL, "").input("a", FLOAT, "1");
    let body = body.node("Identity", "go", "on").node("Neg", "a", "b");
    let body = body.output("on", BOOL, "").output("b", FLOAT, "1");
    let endless = of_x().node("Loop", "_ _ x", "y").named("again").subgraph("body", body);
    let endless = with(endless, &[1], &[1.0]);
    for runner in runners() {
        let runner = format!("--runner {runner}");
        capped(&huge, &runner).rejects_input(&["node fill", "limit of 17179869184 bytes"]);
        capped(&endless, &runner).rejects_input(&["node again", "limit of 100000 steps"]);
        capped(&endless, &format!("{runner} --max-loop-steps 7")).rejects_input(&["of 7 steps"]);
    }
    capped(&huge, "--max-memory 1000").rejects_input(&["node fill", "limit of 1000 bytes"]);
    // Under our limit, but over the cap.
    #[cfg(target_os = "linux")]
    capped(&huge, "--max-memory 9000000000000").rejects_input(&["node fill", "cannot give"]);
}

#[test]
fn deep_nesting_is_refused() {
    fn field(tag: u8, contents: &[u8]) -> Vec<u8> {
        let len = contents.len();
        let len = [len as u8 | 0x80, (len >> 7) as u8 | 0x80, (len >> 14) as u8];
        [&[tag << 3 | 2][..], &len, contents].concat()
    }
    // As bytes, since the builder would recurse as deeply.
    let nest = |graph: Vec<u8>, _| {
        let attribute = [field(1, b"then_branch"), field(6, &graph)].concat();
        field(1, &[field(4, b"If"), field(5, &attribute)].concat())
    };
    let work = with(of_x(), &[1], &[0.0]);
    work.write("m.onnx", [of_x().bytes(), field(7, &(0..1000).fold(Vec::new(), nest))].concat());
    capped(&work, "").rejects_input(&["m.onnx", "nested past the limit"]);
}

#[test]
fn a_long_chain_gives_its_result() {
    let first = of_x().floats("one", &[], &[1.0]).node("Identity", "x", "t0");
    let chain = (0..20_000).fold(first, |graph, index| {
        graph.node("Add", &format!("t{index} one"), &format!("t{}", index + 1))
    });
    let run = capped(&with(chain, &[1], &[0.0]), "--include t20000 --format json").ok();
    let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(names(&report["tensors"]), ["t20000"]);
    assert_near(&report["tensors"]["t20000"]["max"], 20_000.0, 0.0);
}

#[test]
fn the_limit_on_nesting_can_be_lowered() {
    let branch = |name| Graph::new().node("Neg", "x", name).output(name, FLOAT, "*");
    let graph = of_x().stored("c", BOOL, &[], &[1u8]).node("If", "c", "y");
    let graph = graph.subgraph("then_branch", branch("a")).subgraph("else_branch", branch("b"));
    capped(&with(graph, &[1], &[1.0]), "--max-nesting 0").rejects_input(&["If node y", "0 levels"]);
}

#[test]
fn what_one_runner_refuses_the_other_runs() {
    let graph = of_x().node("Det", "x", "y").output("y", FLOAT, "*");
    let work = with(graph, &[2, 2], &[1.0, 2.0, 3.0, 4.0]);
    work.run(CALIBRATE).rejects_input(&["Det node y", "--runner onnxruntime"]);
    let line = format!("{CALIBRATE} --runner onnxruntime");
    if runners().contains(&"onnxruntime") {
        assert_near(&work.json(&line)["tensors"]["y"]["min"], -2.0, 1e-6);
    }
    for library in ["", "missing.so", "m.onnx"] {
        let run = Run::from(work.command(&line).env("ORT_DYLIB_PATH", library).output().unwrap());
        run.rejects_input(&[library, "pip install onnxruntime", "ORT_DYLIB_PATH"]);
    }
}
