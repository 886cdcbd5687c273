//! Operators that rten alone gets wrong or refuses, with their right values worked out by hand.

use qcalib_onnx::Element::{Bool, I64, U8};
use qcalib_onnx::RunOptions;
use testkit::onnx::{BOOL, FLOAT, FLOAT16, Graph, INT32, INT64};

use crate::run::{assert_says, builtin_gives, floats, gives, integers, try_run};

fn of_x() -> Graph {
    Graph::new().input("x", FLOAT, "*")
}

#[test]
fn an_old_softmax_runs_over_all_later_axes() {
    let zeros = [floats(&[1, 2, 3], &[0.0; 6])];
    for (operator, value) in [("Softmax", 1.0 / 6.0), ("LogSoftmax", -6f32.ln())] {
        gives(&of_x().opset(11).node(operator, "x", "y"), &zeros, &floats(&[1, 2, 3], &[value; 6]));
    }
    gives(&of_x().node("Softmax", "x", "y"), &zeros, &floats(&[1, 2, 3], &[1.0 / 3.0; 6]));
}

#[test]
fn same_lower_pads_the_front() {
    let x = [floats(&[1, 1, 2, 2], &[1.0, 2.0, 3.0, 4.0])];
    let conv = of_x().floats("w", &[1, 1, 2, 2], &[1.0; 4]).node("Conv", "x w", "y");
    let pool = of_x().node("AveragePool", "x", "y").ints("kernel_shape", &[2, 2]);
    for (graph, mode, expected) in [
        (&conv, "SAME_LOWER", [1.0, 3.0, 4.0, 10.0]),
        (&conv, "SAME_UPPER", [10.0, 6.0, 7.0, 4.0]),
        (&pool, "SAME_LOWER", [1.0, 1.5, 2.0, 2.5]),
    ] {
        gives(&graph.clone().text("auto_pad", mode), &x, &floats(&[1, 1, 2, 2], &expected));
    }
}

#[test]
fn windows_take_their_defaults_on_one_to_three_axes() {
    for rank in 3..=5 {
        let shape = |len| [vec![1; rank - 1], vec![len]].concat();
        let x = [floats(&shape(3), &[1.0, 5.0, 2.0])];
        let weighted = of_x().floats("w", &shape(2), &[1.0, 10.0]);
        gives(&weighted.clone().node("Conv", "x w", "y"), &x, &floats(&shape(2), &[51.0, 25.0]));
        let spread = floats(&shape(4), &[1.0, 15.0, 52.0, 20.0]);
        gives(&weighted.node("ConvTranspose", "x w", "y"), &x, &spread);
        let kernel = [vec![1; rank - 3], vec![2]].concat();
        for (pool, expected) in [("MaxPool", [5.0, 5.0]), ("AveragePool", [3.0, 3.5])] {
            let graph = of_x().node(pool, "x", "y").ints("kernel_shape", &kernel);
            gives(&graph, &x, &floats(&shape(2), &expected));
        }
    }
}

/// Small whole numbers keep both ways exact. Weights that are an input take the plain one.
#[test]
fn large_convolutions_give_the_same_by_tiles_as_the_plain_way() {
    let mut rng = testkit::Rng::new(1);
    let mut draw = |len| rng.vec(len, |rng| (2.0 * rng.gaussian()).round());
    for (shape, pads, odd) in [
        ([2, 16, 12, 12], [1, 1, 1, 1], 0.0),
        ([1, 24, 29, 17], [0, 2, 1, 0], 0.0),
        ([1, 16, 3, 67], [0, 0, 0, 0], 0.0),
        ([1, 16, 9, 9], [3, 0, 4, 3], 0.0),
        ([1, 16, 12, 12], [1, 1, 1, 1], f32::INFINITY),
    ] {
        let (filters, mut x) = ([16, shape[1], 3, 3], draw(shape.iter().product()));
        let (w, bias) = (draw(filters.iter().product()), draw(16));
        x[40] += odd;
        let run = |graph: Graph, inputs: &[_]| {
            let graph = graph.floats("b", &[16], &bias).node("Conv", "x w b", "y");
            let y = try_run(&graph.ints("pads", &pads), inputs, &RunOptions::default()).unwrap();
            let values = y.as_floats().unwrap().iter().map(|&y| (!y.is_nan()).then_some(y));
            (y.shape().to_vec(), Vec::from_iter(values))
        };
        let inputs = [floats(&shape, &x), floats(&filters, &w)];
        let plain = run(of_x().input("w", FLOAT, "*"), &inputs);
        assert_eq!(run(of_x().floats("w", &filters, &w), &inputs[..1]), plain, "{shape:?}");
    }
}

#[test]
fn cubic_resize_is_not_linear() {
    let graph =
        of_x().floats("s", &[2], &[1.0, 2.0]).node("Resize", "x _ s", "y").text("mode", "cubic");
    let graph = graph.text("coordinate_transformation_mode", "asymmetric");
    // Halfway between two values, the weights are −3/32, 19/32, 19/32 and −3/32.
    let expected = [0.0, 19.0, 32.0, 19.0, 0.0, -3.0];
    gives(&graph, &[floats(&[1, 3], &[0.0, 32.0, 0.0])], &floats(&[1, 6], &expected));
}

#[test]
fn an_axis_cannot_be_resized_twice() {
    let graph = of_x().opset(18).floats("s", &[2], &[0.5, 0.5]).node("Resize", "x _ s", "y");
    let outcome =
        try_run(&graph.ints("axes", &[0, -1]), &[floats(&[4], &[0.0; 4])], &RunOptions::default());
    assert_says(outcome, &["Resize node y", "repeat"]);
}

#[test]
fn a_recurrent_layer_stops_at_each_sequence_s_length() {
    // With weights of 0 and a large bias on one gate, the states follow simple rules.
    let layer = |operator, gates: usize, bias: &[f32]| {
        let graph = of_x().floats("w", &[1, gates, 1], &vec![0.0; gates]);
        let graph = graph.floats("b", &[1, 2 * gates], &[bias, &vec![0.0; gates]].concat());
        let graph = graph.stored("n", INT32, &[2], &[1, 2]).node(operator, "x w w b n", "_ y");
        graph.int("hidden_size", 1)
    };
    let x = [floats(&[2, 2, 1], &[0.0; 4])];
    let gru = layer("GRU", 3, &[0.0, 0.0, 30.0]).int("linear_before_reset", 1);
    gives(&gru, &x, &floats(&[1, 2, 1], &[0.5, 0.75]));
    let lstm = layer("LSTM", 4, &[0.0, 0.0, 0.0, 30.0]);
    gives(&lstm, &x, &floats(&[1, 2, 1], &[0.5, 0.75].map(|cell: f32| cell.tanh() / 2.0)));
}

#[test]
fn casts_round_and_zero_has_no_sign() {
    let x = [floats(&[4], &[0.0, 0.25, -3.0, 2049.0])];
    let cast = |to| of_x().node("Cast", "x", "y").int("to", i64::from(to));
    gives(&cast(BOOL), &x, &integers(Bool, &[4], &[0, 1, 1, 1]));
    gives(&cast(FLOAT16), &x, &floats(&[4], &[0.0, 0.25, -3.0, 2048.0]));
    gives(&of_x().node("Sign", "x", "y"), &x, &floats(&[4], &[0.0, 1.0, -1.0, 1.0]));
}

#[test]
fn a_tie_goes_to_the_first_index_or_the_last() {
    let x = [floats(&[4], &[7.0, 1.0, 7.0, 1.0])];
    for (operator, last, index) in
        [("ArgMax", 0, 0), ("ArgMax", 1, 2), ("ArgMin", 0, 1), ("ArgMin", 1, 3)]
    {
        let graph = of_x().node(operator, "x", "y").int("select_last_index", last);
        gives(&graph, &x, &integers(I64, &[1], &[index]));
    }
}

#[test]
fn boxes_are_suppressed_within_each_class() {
    let graph = of_x().floats("boxes", &[1, 2, 4], &[0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 1.1]);
    let graph = graph.integers("most", &[1], &[5]).floats("iou", &[1], &[0.5]);
    let graph = graph.node("NonMaxSuppression", "boxes x most iou", "y");
    let scores = floats(&[1, 2, 2], &[0.9, 0.8, 0.1, 0.7]);
    gives(&graph, &[scores], &integers(I64, &[2, 3], &[0, 0, 0, 0, 1, 1]));
}

#[test]
fn indices_may_cover_part_of_what_they_scatter_into() {
    let graph = of_x().integers("at", &[2, 1, 1], &[1, 0]).floats("new", &[2, 1, 1], &[7.0, 8.0]);
    let graph = graph.node("ScatterElements", "x at new", "y").int("axis", 1);
    let expected = floats(&[2, 2, 2], &[0.0, 0.0, 7.0, 0.0, 8.0, 0.0, 0.0, 0.0]);
    gives(&graph, &[floats(&[2, 2, 2], &[0.0; 8])], &expected);
}

#[test]
fn a_sample_from_far_outside_is_zero() {
    let graph = of_x().floats("grid", &[1, 1, 2, 2], &[3e30, 0.0, 0.0, 0.0]);
    let (graph, x) = (graph.node("GridSample", "x grid", "y"), floats(&[1, 1, 1, 1], &[5.0]));
    builtin_gives(&graph, &[x], &floats(&[1, 1, 1, 2], &[0.0, 5.0]));
}

#[test]
fn quantizing_is_along_axis_1_and_zeros_get_a_scale_of_1() {
    let graph = of_x().floats("s", &[2], &[1.0, 2.0]).node("QuantizeLinear", "x s", "y");
    gives(
        &graph,
        &[floats(&[1, 2, 2], &[2.5, 300.0, 7.0, -1.0])],
        &integers(U8, &[1, 2, 2], &[2, 255, 4, 0]),
    );
    let dynamic = of_x().node("DynamicQuantizeLinear", "x", "codes y zero");
    gives(&dynamic, &[floats(&[2], &[0.0; 2])], &floats(&[], &[1.0]));
}

#[test]
fn integers_have_64_bits_or_are_refused() {
    let graph = Graph::new().input("x", INT64, "2").node("Mul", "x x", "squares");
    let x = [integers(I64, &[2], &[3, 1 << 20])];
    let sum = graph.clone().node("Concat", "squares x", "both").int("axis", 0).node(
        "ReduceSum",
        "both",
        "y",
    );
    gives(&sum, &x, &integers(I64, &[1], &[(1 << 40) + (1 << 20) + 12]));
    let top = graph.integers("k", &[1], &[1]).node("TopK", "squares k", "y at");
    let outcome = try_run(&top, &x, &RunOptions::default());
    assert_says(
        outcome,
        &["TopK node y", "fit in i32, found 1099511627776", "--runner onnxruntime"],
    );
}

#[test]
fn opsets_before_7_run_where_their_meaning_is_plain() {
    let graph = Graph::new().opset(6).input("x", FLOAT, "2,2").floats("b", &[2], &[10.0, 20.0]);
    let (graph, x) =
        (graph.node("Add", "x b", "y").int("broadcast", 1), [floats(&[2, 2], &[1.0; 4])]);
    builtin_gives(&graph.clone().int("axis", 1), &x, &floats(&[2, 2], &[11.0, 21.0, 11.0, 21.0]));
    assert_says(
        try_run(&graph.int("axis", 0), &x, &RunOptions::default()),
        &["Add node y", "from an axis"],
    );
}
