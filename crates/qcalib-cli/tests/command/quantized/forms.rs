//! What each runtime needs of the written graph.

use testkit::Rng;
use testkit::onnx::{FLOAT, Graph, INT8, INT32, Node, Outline, UINT8};

use super::case::{Case, Layers, mlp};
use crate::files::Array;

fn residual() -> Case {
    let graph = Graph::new()
        .input("x", FLOAT, "n,3,8,8")
        .conv("x", "a", &[16, 3, 3, 3])
        .node("Relu", "a", "ar");
    let graph = graph.node("MaxPool", "ar", "p").ints("kernel_shape", &[2, 2]).conv(
        "p",
        "b",
        &[16, 16, 3, 3],
    );
    let graph =
        graph.node("Add", "b p", "s").node("Relu", "s", "sr").conv("sr", "c", &[32, 16, 3, 3]);
    let graph = graph.node("GlobalAveragePool", "c", "g").node("Flatten", "g", "f").dense(
        "f",
        "y",
        [32, 16],
    );
    Case::on(graph.output("y", FLOAT, "n,16"), &[1, 3, 8, 8])
}

/// The stored codes that a `DequantizeLinear` turns into this tensor.
fn codes<'a>(model: &'a Outline, tensor: &str) -> &'a (i32, Vec<usize>, Vec<u8>) {
    &model.stored[&model.maker(tensor).inputs[0]]
}

/// The node that reads this one's output, past any `Relu`.
fn next<'a>(model: &'a Outline, node: &'a Node) -> &'a Node {
    let reader = model.readers(&node.outputs[0]).next().unwrap();
    if reader.operator == "Relu" { next(model, reader) } else { reader }
}

#[test]
fn onnx_runtime_gets_codes_on_both_sides_of_all_that_joins_convolutions() {
    let model = residual().holds().model;
    let residual_add = model.all("Add").next().unwrap();
    for node in model.all("Conv").chain(model.all("MaxPool")).chain([residual_add]) {
        assert!(
            node.inputs.iter().all(|input| model.maker(input).operator == "DequantizeLinear"),
            "{node:?}"
        );
        assert_eq!(next(&model, node).operator, "QuantizeLinear", "{node:?}");
    }
    assert!(model.all("Conv").all(|conv| codes(&model, &conv.inputs[2]).0 == INT32));
    let pool = model.all("MaxPool").next().unwrap();
    let scale = |node: &Node| &model.stored[&node.inputs[1]];
    assert_eq!(scale(model.maker(&pool.inputs[0])), scale(next(&model, pool)));
    assert_eq!(model.all("MatMulInteger").next().unwrap().name, "y");
}

#[test]
fn other_runtimes_get_plain_pairs_and_tensorrt_symmetric_ones() {
    let case = residual();
    for (runtime, element) in [("openvino", UINT8), ("tensorrt", INT8)] {
        let model = case.quantize(&format!("--data data --runtime {runtime} --min-sqnr 0")).model;
        assert_eq!(model.all("MatMulInteger").count(), 0);
        for layer in model.all("Conv").chain(model.all("MatMul")) {
            assert!(
                layer.inputs[..2]
                    .iter()
                    .all(|input| model.maker(input).operator == "DequantizeLinear")
            );
        }
        for quantize in model.all("QuantizeLinear") {
            let (scale, zero_point) =
                (&model.stored[&quantize.inputs[1]], &model.stored[&quantize.inputs[2]]);
            assert!(
                scale.1.is_empty() && f32::from_le_bytes(scale.2[..].try_into().unwrap()) > 0.0
            );
            assert!(zero_point.0 == element && (element == UINT8 || zero_point.2 == [0]));
        }
        assert_eq!(model.stored.values().any(|stored| stored.0 == INT32), runtime == "openvino");
    }
}

#[test]
fn no_pair_of_products_can_saturate() {
    let high = |seed, len| Rng::new(seed).vec(len, |rng| rng.uniform(0.8, 1.0));
    let mut matrix = high(1, 33 * 8);
    (matrix[0], matrix[8]) = (3.0, -3.0);
    let graph =
        Graph::new().input("x", FLOAT, "1,5,33,33").floats("w", &[4, 5, 3, 3], &high(2, 180));
    let graph =
        graph.floats("m", &[33, 8], &matrix).node("Conv", "x w", "y").node("MatMul", "x m", "z");
    let draw = |seed| vec![("x", Array::shaped(&[1, 5, 33, 33], &high(seed, 5 * 33 * 33)))];
    let case = Case::new(graph.output("y", FLOAT, "*").output("z", FLOAT, "*"), &draw);
    for flags in ["--fast", "--min-sqnr 0"] {
        let model = case.quantize(&format!("--data data {flags}")).model;
        let filters = &codes(&model, &model.all("Conv").next().unwrap().inputs[1]).2;
        let matrix = &model.stored[&model.all("MatMulInteger").next().unwrap().inputs[1]].2;
        let filter = |output: usize| {
            Vec::from_iter((0..45).map(|k| filters[output * 45 + k % 5 * 9 + k / 5] as i8))
        };
        let column = |output: usize| Vec::from_iter((0..33).map(|k| matrix[k * 8 + output] as i8));
        for weights in (0..4).map(filter).chain((0..8).map(column)) {
            assert!(
                weights
                    .chunks(2)
                    .all(|pair| pair.iter().map(|&w| i32::from(w)).sum::<i32>().abs() <= 128)
            );
        }
        assert!(column(0)[0] > 120, "the eighth bit is in use");
    }
}

#[test]
fn depthwise_stacks_stay_in_float_with_int8_weights() {
    let graph = Graph::new()
        .input("x", FLOAT, "1,64,64,64")
        .conv("x", "a", &[64, 1, 5, 5])
        .int("group", 64);
    let graph =
        graph.node("Softsign", "a", "s").conv("s", "y", &[16, 64, 1, 1]).output("y", FLOAT, "*");
    let case = Case::on(graph, &[1, 64, 64, 64]);
    let json = case.0.json("quantize m.onnx -o q.onnx --data check --fast");
    for layer in json["layers"].as_object().unwrap().values() {
        assert_eq!(
            [&layer["weights"], &layer["activations"], &layer["reason"]],
            ["int8", "float", "it would be slower in integers"]
        );
    }
}

#[test]
fn without_data_products_scale_their_rows_unless_weights_alone_are_asked_for() {
    let case = Case::on(mlp(), &[8, 48]);
    let written = case.quantize("");
    assert!(written.sqnr > 34.0 && written.size < 0.5, "{} {}", written.sqnr, written.size);
    assert!(written.json["checked_on"].is_null() && written.json["layers"]["h"]["sqnr"].is_null());
    assert!(
        written.model.all("MatMulInteger").count() == 2
            && written.json["layers"]["h"]["per_row"] == true
    );

    let written = case.quantize("--weights-only");
    assert!(written.sqnr > 38.0 && written.size < 0.4);
    assert_eq!(written.model.all("QuantizeLinear").count(), 0);
    case.0.run("quantize q.onnx -o again.onnx").rejects_input(&["q.onnx", "already quantized"]);
}

#[test]
fn a_model_that_takes_no_made_up_input_keeps_to_weights() {
    let graph =
        Graph::new().input("x", FLOAT, "*").dense("x", "y", [48, 48]).output("y", FLOAT, "*");
    let case = Case::on(graph, &[8, 48]);
    case.0.run("quantize m.onnx -o q.onnx").ok().says(&["only its weights", "--data"]);
    assert_eq!(case.quantize("").model.all("MatMulInteger").count(), 0);
}

#[test]
fn a_gate_between_convolutions_stays_in_integers() {
    let graph = Graph::new().input("x", FLOAT, "n,32,6,6").conv("x", "a", &[32, 32, 3, 3]);
    let graph = graph.node("Sigmoid", "a", "gate").node("Mul", "a gate", "silu").conv(
        "silu",
        "b",
        &[32, 32, 3, 3],
    );
    let graph = graph.node("LeakyRelu", "b", "leaky").conv("leaky", "y", &[32, 32, 3, 3]);
    let model = Case::on(graph.output("y", FLOAT, "*"), &[1, 32, 6, 6]).holds().model;
    for node in ["Sigmoid", "Mul", "LeakyRelu"].into_iter().flat_map(|operator| model.all(operator))
    {
        assert!(node.inputs.iter().all(|input| model.maker(input).operator == "DequantizeLinear"));
        assert_eq!(next(&model, node).operator, "QuantizeLinear");
    }
}
