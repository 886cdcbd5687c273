//! What the passes for written models leave behind. `cargo xtask onnx opsets` has ONNX's checker
//! and ONNX Runtime judge many more.

use testkit::onnx::{BOOL, FLOAT, FLOAT16, Graph};

use super::inline::inline_functions;
use super::{fold_constants, raise_opset};
use crate::element::Element;
use crate::model::Model;
use crate::proto::{GraphProto, ModelProto};

fn proto(graph: Graph) -> ModelProto {
    Model::from_bytes(&graph.bytes()).unwrap().proto().clone()
}

fn operators(graph: &GraphProto) -> Vec<&str> {
    graph.node.iter().map(|node| node.op_type()).collect()
}

fn folded(graph: Graph) -> GraphProto {
    let mut model = proto(graph);
    fold_constants(&mut model, &|node| node.name() == "kept").unwrap();
    model.graph.unwrap()
}

#[test]
fn a_softmax_over_the_last_axis_stays_as_it_is() {
    let graph = Graph::new().opset(11).input("x", FLOAT, "n,6").integers("rest", &[2], &[2, 3]);
    let graph = graph.node("Shape", "x", "shape").integers("zero", &[], &[0]).node(
        "Gather",
        "shape zero",
        "n",
    );
    let graph = graph
        .node("Unsqueeze", "n", "first")
        .ints("axes", &[0])
        .node("Concat", "first rest", "new")
        .int("axis", 0);
    let graph = graph
        .node("Reshape", "x new", "cube")
        .node("Softmax", "cube", "y")
        .named("last")
        .int("axis", 2);
    let mut model = proto(graph.node("Softmax", "cube", "z").metadata("a", "b"));
    let before = model.clone();
    raise_opset(&mut model, 13).unwrap();
    assert_eq!(operators(model.main())[5..], ["Softmax", "Flatten", "Softmax", "Shape", "Reshape"]);
    assert_eq!(model.main().node[3..6], before.main().node[3..6]);
    assert_eq!((model.opset(), &model.metadata_props), (Some(13), &before.metadata_props));
}

#[test]
fn attributes_become_inputs_of_the_right_type_in_subgraphs_and_functions() {
    let clip = |from, to| {
        Graph::new().opset(9).node("Clip", from, to).float("max", 6.0).output(to, FLOAT16, "2")
    };
    let graph = Graph::new()
        .opset(9)
        .ir_version(3)
        .input("x", FLOAT16, "2")
        .input("c", BOOL, "")
        .input("w", FLOAT, "");
    let graph = graph
        .floats("w", &[], &[1.0])
        .function("F", clip("a", "b").input("a", FLOAT16, "2"))
        .node("local:F", "x", "f");
    let graph = graph
        .node("If", "c", "y")
        .subgraph("then_branch", clip("f", "p"))
        .subgraph("else_branch", clip("x", "q"));
    let mut model = proto(graph);
    raise_opset(&mut model, 21).unwrap();
    assert_eq!((model.ir_version(), model.main().input.len(), model.functions.len()), (10, 2, 0));
    for graph in model.main().graphs() {
        let (node, bound) = (&graph.node[0], graph.initializer.last().unwrap());
        assert_eq!(
            (node.op_type(), node.attribute.len(), &node.input[1..]),
            ("Clip", 0, &["", bound.name()].map(String::from)[..])
        );
        assert_eq!(
            (bound.element(), bound.to_tensor().unwrap().float().unwrap()),
            (Element::F16, 6.0)
        );
    }
}

#[test]
fn inlined_names_collide_with_none() {
    let body = Graph::new()
        .input("a", FLOAT, "")
        .node("Neg", "a", "t")
        .node("Abs", "t", "b")
        .output("b", FLOAT, "")
        .output("a", FLOAT, "");
    let graph =
        Graph::new().input("y/t", FLOAT, "").function("F", body).node("local:F", "y/t", "y same");
    let mut model = proto(graph);
    inline_functions(&mut model).unwrap();
    let flow =
        Vec::from_iter(model.main().node.iter().map(|node| [&*node.input[0], &*node.output[0]]));
    assert_eq!(flow, [["y/t", "y/t_2"], ["y/t_2", "y"], ["y/t", "same"]]);
}

#[test]
fn weights_behind_other_nodes_become_initializers_of_their_type() {
    let graph = Graph::new()
        .input("x", FLOAT16, "n,2")
        .input("s", FLOAT, "")
        .floats("s", &[], &[2.0])
        .floats("spare", &[], &[0.0]);
    let graph = graph.node("Constant", "", "c").value(FLOAT, &[2, 2], &[1f32, 2.0, 3.0, 1024.5]);
    let graph = graph
        .node("Transpose", "c", "t")
        .node("Mul", "t s", "m")
        .node("Cast", "m", "h")
        .int("to", 10);
    let graph = folded(
        graph.node("Identity", "h", "w").node("MatMul", "x w", "y").output("y", FLOAT16, "n,2"),
    );
    assert_eq!((operators(&graph), graph.input.len()), (vec!["MatMul"], 1));
    assert_eq!(Vec::from_iter(graph.stored()), ["spare", "w"]);
    let w = graph.initializer[1].to_tensor().unwrap();
    assert_eq!((w.element(), w.floats().unwrap()), (Element::F16, &[2.0, 6.0, 4.0, 2048.0][..]));
}

#[test]
fn large_results_outputs_and_chosen_nodes_are_not_folded() {
    let graph = Graph::new().integers("shape", &[1], &[5000]).floats("w", &[], &[1.0]);
    let graph = graph.node("ConstantOfShape", "shape", "big").node("Neg", "w", "a").named("kept");
    let graph = folded(graph.node("Abs", "w", "b").node("Sqrt", "b", "y").output("y", FLOAT, ""));
    assert_eq!(operators(&graph), ["ConstantOfShape", "Neg", "Sqrt"]);
    assert_eq!(Vec::from_iter(graph.stored()), ["shape", "w", "b"]);
}

#[test]
fn a_subgraph_folds_what_it_captures() {
    let branch = |operator| {
        Graph::new().node(operator, "w", "v").node("Add", "v x", "out").output("out", FLOAT, "")
    };
    let graph = Graph::new()
        .input("x", FLOAT, "")
        .input("c", BOOL, "")
        .floats("w", &[], &[4.0])
        .node("If", "c", "y");
    let graph = folded(
        graph.subgraph("then_branch", branch("Neg")).subgraph("else_branch", branch("Sqrt")),
    );
    let value = |graph: &GraphProto| graph.initializer[0].to_tensor().unwrap().float().unwrap();
    assert_eq!(Vec::from_iter(graph.node[0].subgraphs().map(value)), [-4.0, 2.0]);
    assert!(graph.initializer.is_empty());
}

#[test]
#[ignore = "`cargo xtask onnx opsets` gives it models, and judges what it writes beside them"]
fn a_folder_of_models_is_rewritten() {
    let folder = std::fs::read_dir(std::env::var_os("QCALIB_MODELS").unwrap()).unwrap();
    for path in Vec::from_iter(folder.map(|entry| entry.unwrap().path())) {
        for target in [13, 21] {
            let mut model = Model::read(&path).unwrap().proto().clone();
            if model.opset() >= Some(target) {
                continue;
            }
            raise_opset(&mut model, target).unwrap();
            fold_constants(&mut model, &|_| false).unwrap();
            assert_eq!(model.opset(), Some(target));
            let file = std::fs::File::create(path.with_extension(format!("{target}.onnx")));
            Model::new(model, Vec::new()).write(file.unwrap()).unwrap();
        }
    }
}
