//! Models that ask for too much. `qcalib-cli` runs the like under a cap on memory and time.

use qcalib_onnx::{Element, Error, Model, RunOptions, Session};
use testkit::onnx::{BOOL, FLOAT, Graph, INT64};

use crate::run::{assert_says, builtin_gives, floats, integers, runners, try_run};

/// `y` is `x` plus one for each of `n` steps. Without `n`, it never ends.
fn counting(n: &str) -> Graph {
    let body = Graph::new().input("i", INT64, "").input("go", BOOL, "").input("sum", FLOAT, "");
    let body = body.node("Identity", "go", "on").node("Add", "sum one", "next");
    let body = body.output("on", BOOL, "").output("next", FLOAT, "");
    let graph =
        Graph::new().input("x", FLOAT, "").floats("one", &[], &[1.0]).integers("n", &[], &[50]);
    graph.node("Loop", &format!("{n} _ x"), "y").named("again").subgraph("body", body)
}

#[test]
fn a_loop_may_take_as_many_steps_as_the_limit() {
    let x = [floats(&[], &[0.0])];
    for mut options in runners() {
        options.limits.loop_steps = 50;
        assert_eq!(try_run(&counting("n"), &x, &options).unwrap(), floats(&[], &[50.0]));
        assert_says(
            try_run(&counting("_"), &x, &options),
            &["Loop node again", "limit of 50 steps"],
        );
        options.limits.loop_steps = 49;
        assert!(matches!(try_run(&counting("n"), &x, &options), Err(Error::Limit(_))));
    }
}

#[test]
fn a_huge_result_is_refused_before_it_is_made() {
    let huge = 1 << 20;
    let start = Graph::new().input("x", FLOAT, "1,1,1").integers("shape", &[3], &[1, huge, huge]);
    let x = [floats(&[1, 1, 1], &[1.0])];
    for options in runners() {
        for (operator, inputs) in [("ConstantOfShape", "shape"), ("Expand", "x shape")] {
            let outcome = try_run(&start.clone().node(operator, inputs, "y"), &x, &options);
            assert_says(outcome, &[&format!("{operator} node y"), "limit of 17179869184 bytes"]);
        }
    }
    let start = start.integers("tall", &[3], &[1, huge, 1]).node("Expand", "x tall", "column");
    let start = start.node("Transpose", "column", "row").ints("perm", &[0, 2, 1]);
    let start = start.node("Cast", "column", "zeros").int("to", 7).node("Sub", "zeros zeros", "at");
    let start = start.integers("many", &[], &[huge * huge]).integers("one", &[], &[1]).floats(
        "pair",
        &[2],
        &[0.0, 1.0],
    );
    let start = start.integers("pads", &[6], &[0, huge, huge, 0, 0, 0]);
    for graph in [
        start.clone().node("Add", "column row", "y"),
        start.clone().node("Less", "column row", "y"),
        start.clone().node("MatMul", "column row", "y"),
        start.clone().node("Einsum", "column row", "y").text("equation", "...ij,...jk"),
        start.clone().node("Gather", "row at", "y"),
        start.clone().node("Tile", "x shape", "y"),
        start.clone().node("Pad", "x pads", "y"),
        start.clone().node("Resize", "x _ _ shape", "y"),
        start.clone().node("Range", "one many one", "y"),
        start.clone().node("OneHot", "one many pair", "y"),
        start.clone().node("RandomUniform", "", "y").ints("shape", &[huge, huge]),
        start.clone().node("Conv", "x x", "y").ints("pads", &[i32::MAX.into(); 2]),
    ] {
        assert_says(try_run(&graph, &x, &RunOptions::default()), &["node y", "memory limit"]);
    }
}

#[test]
fn the_memory_limit_counts_what_is_alive_at_once() {
    let mut graph = Graph::new().input("t0", FLOAT, "1000");
    for index in 0..10 {
        graph = graph.node("Neg", &format!("t{index}"), &format!("t{}", index + 1));
    }
    let (model, mut options) = (Model::from_bytes(&graph.bytes()).unwrap(), RunOptions::default());
    options.limits.memory = 10_000;
    let session = Session::new(&model, &Vec::from_iter(model.tensors()), &options).unwrap();
    let x = [floats(&[1000], &[1.0; 1000])];
    session.run_each(&x, |_, _| ()).unwrap();
    assert_says(session.run(&x), &["Neg node t3", "limit of 10000 bytes"]);
}

fn nested(depth: usize) -> Graph {
    let leaf = |name: &str| Graph::new().node("Neg", "x", name).output(name, FLOAT, "");
    let inner = (1..depth).fold(leaf("deepest"), |inner, level| {
        let name = format!("y{level}");
        let graph = Graph::new().node("If", "c", &name).subgraph("then_branch", inner);
        graph.subgraph("else_branch", leaf("other")).output(&name, FLOAT, "")
    });
    let graph = Graph::new().input("x", FLOAT, "").input("c", BOOL, "").node("If", "c", "y");
    graph.subgraph("then_branch", inner).subgraph("else_branch", leaf("other"))
}

#[test]
fn nesting_is_limited_in_subgraphs_and_in_functions() {
    let inputs = [floats(&[], &[2.0]), integers(Element::Bool, &[], &[1])];
    builtin_gives(&nested(30), &inputs, &floats(&[], &[-2.0]));
    assert!(matches!(Model::from_bytes(&nested(40).bytes()), Err(Error::Limit(_))));
    let body = |operator| {
        Graph::new().input("a", FLOAT, "").node(operator, "a", "b").output("b", FLOAT, "")
    };
    let recursive =
        Graph::new().input("x", FLOAT, "").function("F", body("local:F")).node("local:F", "x", "y");
    for mut options in runners() {
        assert_says(try_run(&recursive, &inputs[..1], &options), &["F node", "limit of 32 levels"]);
        options.limits.nesting = 3;
        try_run(&nested(3), &inputs, &options).unwrap();
        assert_says(try_run(&nested(4), &inputs, &options), &["If node y1", "limit of 3 levels"]);
    }
}

#[test]
fn a_long_chain_needs_no_stack() {
    let mut graph = Graph::new().input("t0", FLOAT, "").floats("one", &[], &[1.0]);
    for index in 0..20_000 {
        graph = graph.node("Add", &format!("t{index} one"), &format!("t{}", index + 1));
    }
    builtin_gives(
        &graph.node("Sqrt", "t10000", "r").node("Add", "r t20000", "y"),
        &[floats(&[], &[0.0])],
        &floats(&[], &[20_100.0]),
    );
}

#[test]
fn a_missing_library_comes_with_advice() {
    let mut options = RunOptions::default();
    options.runner = qcalib_onnx::Runner::OnnxRuntime;
    options.library = Some("no such library".into());
    let outcome = try_run(&counting("n"), &[], &options);
    assert_says(outcome, &["no such library", "pip install onnxruntime", "ORT_DYLIB_PATH", "1.17"]);
}
