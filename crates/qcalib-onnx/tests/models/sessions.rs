//! What a session computes, and how it reports what it cannot.

use qcalib_onnx::{Element, Model, RunOptions, Session};
use testkit::onnx::{BOOL, FLOAT, FLOAT16, Graph, INT64};

use crate::run::{assert_says, floats, gives, integers, runners, try_run};

fn layer() -> Graph {
    let graph = Graph::new().input("x", FLOAT, "n,2").floats("w", &[2, 2], &[1.0, -2.0, 0.5, 4.0]);
    graph.node("MatMul", "x w", "product").node("Relu", "product", "y")
}

#[test]
fn any_tensor_may_be_wanted_and_only_its_nodes_are_loaded() {
    let model = Model::from_bytes(&layer().node("Exotic", "y", "z").bytes()).unwrap();
    let x = floats(&[1, 2], &[2.0, -2.0]);
    for options in runners() {
        let session = Session::new(&model, &["y", "x", "product", "w", "y"], &options).unwrap();
        let found = session.run(std::slice::from_ref(&x)).unwrap();
        let values = Vec::from_iter(found.iter().map(|tensor| tensor.as_floats().unwrap()));
        assert_eq!(
            values,
            [&[1.0, 0.0][..], &[2.0, -2.0], &[1.0, -12.0], &[1.0, -2.0, 0.5, 4.0], &[1.0, 0.0]]
        );
        let mut seen = found.clone();
        seen.reverse();
        session.run_each(std::slice::from_ref(&x), |index, tensor| seen[index] = tensor).unwrap();
        assert_eq!(seen, found);
        assert_says(Session::new(&model, &["z"], &options), &["Exotic"]);
        assert_says(Session::new(&model, &["typo"], &options), &["no tensor typo"]);
        assert_says(session.run(&[floats(&[3], &[0.0; 3])]), &["expected [n, 2], found [3]"]);
    }
    let refusal = Session::new(&model, &["z"], &RunOptions::default());
    assert_says(refusal, &["unsupported operator", "Exotic node z", "--runner onnxruntime"]);
}

#[test]
fn threads_that_share_a_session_get_the_bits_of_one_alone() {
    let values = |count: usize, seed| Vec::from_iter((0..count).map(|i| ((i * seed) as f32).sin()));
    let graph = Graph::new().input("x", FLOAT, "n,300").floats("w", &[300, 70], &values(21_000, 1));
    let model =
        Model::from_bytes(&graph.node("MatMul", "x w", "p").node("Softmax", "p", "y").bytes())
            .unwrap();
    for options in runners() {
        let session = Session::new(&model, &["y"], &options).unwrap();
        let run = |seed| session.run(&[floats(&[seed, 300], &values(300 * seed, seed))]).unwrap();
        let together = std::thread::scope(|scope| {
            [1, 2, 9]
                .map(|seed| scope.spawn(move || run(seed)))
                .map(|thread| thread.join().unwrap())
        });
        assert_eq!(together, [1, 2, 9].map(run));
    }
}

#[test]
fn a_tensor_keeps_its_type_and_a_sequence_has_none() {
    let graph =
        Graph::new().input("x", FLOAT16, "2").node("Neg", "x", "half").node("Shape", "x", "shape");
    let model = Model::from_bytes(&graph.node("SequenceConstruct", "x", "list").bytes()).unwrap();
    for options in runners() {
        let session = Session::new(&model, &["half", "shape", "list"], &options).unwrap();
        let found = session.run(&[floats(&[2], &[1.0, 2.0])]).unwrap();
        let elements = Vec::from_iter(found.iter().map(|tensor| tensor.element()));
        assert_eq!(elements, [Element::F16, Element::I64, Element::Undefined]);
        assert_eq!(found[0].as_floats().unwrap(), [-1.0, -2.0]);
    }
}

#[test]
fn branches_and_loops_see_the_tensors_around_them() {
    let branch = |operator| Graph::new().node(operator, "sum x", "out").output("out", FLOAT, "1");
    let body = Graph::new().input("i", INT64, "").input("go", BOOL, "").input("sum", FLOAT, "1");
    let body = body
        .node("Less", "i two", "early")
        .node("Identity", "go", "on")
        .node("If", "early", "next");
    let body = body.subgraph("then_branch", branch("Add")).subgraph("else_branch", branch("Mul"));
    let body = body
        .node("Neg", "next", "seen")
        .output("on", BOOL, "")
        .output("next", FLOAT, "1")
        .output("seen", FLOAT, "1");
    let graph =
        Graph::new().input("x", FLOAT, "1").input("n", INT64, "").integers("two", &[], &[2]);
    let graph = graph.node("Loop", "n _ x", "last y").subgraph("body", body);
    let inputs = [floats(&[1], &[3.0]), integers(Element::I64, &[], &[4])];
    gives(&graph, &inputs, &floats(&[4, 1], &[-6.0, -9.0, -27.0, -81.0]));
}

#[test]
fn functions_are_called_with_their_attributes() {
    let leaky = Graph::new().input("a", FLOAT, "*").node("LeakyRelu", "a", "y").float("alpha", 0.0);
    let leaky = leaky.referring_to("slope").node("Add", "y y", "b").output("b", FLOAT, "*");
    let graph = Graph::new().input("x", FLOAT, "2").function("Leaky", leaky);
    let graph =
        graph.node("local:Leaky", "x", "a").float("slope", 0.25).node("local:Leaky", "a", "y");
    gives(&graph, &[floats(&[2], &[1.0, -100.0])], &floats(&[2], &[4.0, -1.0]));
}

#[test]
fn nodes_may_be_out_of_order_but_not_in_a_circle() {
    let (graph, x) =
        (Graph::new().input("x", FLOAT, "1").node("Neg", "a", "y"), [floats(&[1], &[-2.0])]);
    gives(&graph.clone().node("Abs", "x", "a"), &x, &x[0]);
    assert_says(
        try_run(&graph.clone().node("Abs", "y", "a"), &x, &RunOptions::default()),
        &["circle"],
    );
    assert_says(try_run(&graph, &x, &RunOptions::default()), &["nothing makes the tensor a"]);
}
