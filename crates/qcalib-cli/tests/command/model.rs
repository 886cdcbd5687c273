//! `--model`, on a small model: `sum = relu(x · weights) + table[ids]`.

use safetensors::Dtype;
use serde_json::{Value, json};
use testkit::onnx::{BOOL, FLOAT, FLOAT16, Graph, INT64, UINT8};

use crate::files::Array;
use crate::workspace::{Workspace, names, range};

const WEIGHTS: [f32; 4] = [1.0, -2.0, 0.5, 4.0];
const TABLE: [f32; 6] = [0.0, 1.0, 2.0, 3.0, -4.0, -5.0];

/// `batch` is the first extent, and `activation` an operator.
fn graph(batch: &str, activation: &str) -> Graph {
    Graph::new()
        .input("x", FLOAT, &format!("{batch},2"))
        .input("ids", INT64, batch)
        .floats("weights", &[2, 2], &WEIGHTS)
        .floats("table", &[3, 2], &TABLE)
        .node("MatMul", "x weights", "product")
        .node(activation, "product", "relu")
        .node("Gather", "table ids", "rows")
        .node("Add", "relu rows", "sum")
        .node("Shape", "sum", "shape")
        .output("sum", FLOAT, &format!("{batch},2"))
}

fn onnx(batch: &str) -> Vec<u8> {
    graph(batch, "Relu").bytes()
}

fn ids(values: &[i64]) -> Array {
    Array::new(Dtype::I64, &[values.len()], values)
}

/// Feeds of two and four samples, the model, and its activations worked out by hand.
fn with_feeds() -> Workspace {
    let work = Workspace::new();
    for (file, rows) in [("0", &[2, 0][..]), ("1", &[1, 1, 0, 2])] {
        // Few bits, so that every way of summing gives the same floats.
        let x = crate::files::gaussian(rows.len() as u64, 2 * rows.len());
        let x = Vec::from_iter(x.iter().map(|x| (x * 64.0).round() / 64.0));
        let each = |f: &dyn Fn(usize, usize) -> f32| {
            Array::shaped(&[rows.len(), 2], &Vec::from_iter((0..x.len()).map(|i| f(i / 2, i % 2))))
        };
        let product = |n: usize, c: usize| x[2 * n] * WEIGHTS[c] + x[2 * n + 1] * WEIGHTS[2 + c];
        let row = |n: usize, c: usize| TABLE[2 * rows[n] as usize + c];
        let input = each(&|n, c| x[2 * n + c]);
        work.save(&format!("feeds/{file}.safetensors"), &[("x", &input), ("ids", &ids(rows))]);
        work.save(
            &format!("dump/{file}.safetensors"),
            &[
                ("x", &input),
                ("product", &each(&product)),
                ("relu", &each(&|n, c| product(n, c).max(0.0))),
                ("rows", &each(&row)),
                ("sum", &each(&|n, c| product(n, c).max(0.0) + row(n, c))),
            ],
        );
    }
    work.write("m.onnx", onnx("n"));
    work
}

#[track_caller]
fn assert_same_as_dump(work: &Workspace, inputs: &str, options: &str) {
    let [run, dump] =
        [inputs, "dump"].map(|from| work.json(&format!("calibrate {from} {options}")));
    assert_eq!(names(&run["tensors"]), names(&dump["tensors"]));
    for (name, record) in run["tensors"].as_object().unwrap() {
        assert_eq!(range(record), range(&dump["tensors"][name]), "{name}");
        assert_eq!(record["measured"], false);
    }
}

#[test]
fn a_model_gives_the_ranges_of_its_dump() {
    let work = with_feeds();
    for options in ["", "--axis 1", "--include r* --threads 1", "--include x", "--report r.html"] {
        assert_same_as_dump(&work, "feeds --model m.onnx", options);
    }
    assert_eq!(names(&work.json("calibrate feeds --model m.onnx")["skipped"]), ["ids", "shape"]);
    work.run("collect feeds --model m.onnx -o m.qcal").ok();
    assert_same_as_dump(&work, "m.qcal", "");
    work.run("calibrate feeds --model m.onnx -o m.onnx").rejects_input(&["is the input"]);
}

#[test]
fn a_stack_is_cut_to_a_fixed_batch_size() {
    let work = with_feeds();
    for batch in ["1", "2"] {
        assert_same_as_dump(work.write("m.onnx", onnx(batch)), "feeds --model m.onnx", "");
    }
    work.save("uneven", &[("x", &Array::gaussian(1, &[4, 2])), ("ids", &ids(&[0, 1]))]);
    work.run("calibrate uneven --model m.onnx").rejects_input(&["tensor ids", "but x makes 2"]);
    work.write("m.onnx", onnx("4"));
    work.run("calibrate feeds --model m.onnx").rejects_input(&["expected [4, 2], found [2, 2]"]);
}

#[test]
fn a_model_with_one_input_takes_a_lone_array_of_any_name_and_width() {
    let work = Workspace::new();
    let graph = Graph::new().input("x", FLOAT, "1,2").floats("weights", &[2, 2], &WEIGHTS);
    let graph = graph.node("MatMul", "x weights", "product").node("Relu", "product", "relu");
    let samples =
        crate::files::npy("<f8", true, &[2, 2], bytemuck::cast_slice(&[1.0, 2.0, 3.0, 4.0]));
    work.write("m.onnx", graph.output("relu", FLOAT, "1,2").bytes()).write("samples.npy", samples);
    let relu = &work.json("calibrate samples.npy --model m.onnx")["tensors"]["relu"];
    assert_eq!(
        (&relu["count"], &relu["min"], &relu["max"]),
        (&4.into(), &2.5.into(), &12.0.into())
    );
}

#[test]
fn external_weights_load_under_any_name() {
    let work = with_feeds();
    let graph = graph("n", "Relu")
        .external("weights", &[("location", "w.bin"), ("offset", "1"), ("length", "16")])
        .external("table", &[("location", "sub/table")]);
    work.write("m/m.onnx", graph.bytes()).write("m/sub/table", Array::flat(&TABLE).bytes);
    let line = "calibrate feeds --model m/m.onnx";
    work.run(line).rejects_input(&["m.onnx", "w.bin is missing"]);
    work.write("m/w.bin", [0; 16]).run(line).rejects_input(&["w.bin is truncated"]);
    work.write("m/w.bin", [&[0], &Array::flat(&WEIGHTS).bytes[..]].concat());
    assert_same_as_dump(&work, "feeds --model m/m.onnx", "");
    work.run(&format!("{line} -o m/w.bin")).rejects_input(&["is the input"]);
}

#[test]
fn a_bad_feed_is_told_what_was_expected_and_what_was_found() {
    let (work, x, one) = (with_feeds(), Array::gaussian(1, &[1, 2]), ids(&[1]));
    let cases: [(&[(&str, &Array)], &str); 8] = [
        (&[("x", &x)], "the input ids is missing: expected x, ids; found x"),
        (&[("X", &x), ("ids", &one)], "the input x is missing: expected x, ids; found ids, X"),
        (&[("x", &Array::gaussian(1, &[1, 3])), ("ids", &one)], "expected [n, 2], found [1, 3]"),
        (&[("x", &Array::gaussian(1, &[3])), ("ids", &one)], "expected [n, 2], found [3]"),
        (&[("x", &x), ("ids", &Array::flat(&[1.0]))], "expected INT64, found F32"),
        (&[("x", &x), ("ids", &ids(&[-1 << 40]))], "index -1099511627776"),
        (&[("x", &x), ("ids", &ids(&[3]))], "m.onnx failed on this feed"),
        (&[("x", &Array::shaped(&[1, 2], &[1.0, f32::NAN])), ("ids", &one)], "tensor x: holds non"),
    ];
    for (tensors, message) in cases {
        work.save("feed", tensors)
            .run("calibrate feed --model m.onnx")
            .rejects_input(&["feed: ", message]);
    }
    work.save("feed", &[("x", &x), ("ids", &one), ("label", &one)]);
    work.run("calibrate feed --model m.onnx").ok().says(&["label: it is not an input"]);
}

#[test]
fn a_bad_model_is_named_and_an_unknown_operator_points_to_the_dump_route() {
    let work = with_feeds();
    let whole = onnx("n");
    for (bytes, words) in [
        (
            graph("n", "Exotic").bytes(),
            &["unsupported operator", "Exotic", "dump the activations"][..],
        ),
        (whole[..whole.len() / 2].into(), &["expected an ONNX model"]),
        (work.read("feeds/0.safetensors"), &["expected an ONNX model"]),
        (b"version https://git-lfs.github.com/spec/v1".into(), &["Git LFS"]),
        (Vec::new(), &["empty file"]),
    ] {
        let run = work.write("m.onnx", bytes).run("calibrate feeds --model m.onnx");
        run.says(&["m.onnx"]).rejects_input(words);
    }
}

#[test]
fn what_cannot_be_calibrated_rightly_gets_a_note() {
    let work = Workspace::new();
    work.save("feed", &[("x", &Array::flat(&[1.0, 2.0]))]);
    let branch = |name| Graph::new().node("Neg", "x", name).output(name, FLOAT, "2");
    let start = || Graph::new().input("x", FLOAT, "2").output("y", FLOAT, "2");
    let nested = (start().stored("flag", BOOL, &[], &[1_u8]).node("If", "flag", "y"))
        .subgraph("then_branch", branch("inner"))
        .subgraph("else_branch", branch("other"));
    let rounded = (start().floats("scale", &[], &[0.5]).stored("zero", UINT8, &[], &[0_u8]))
        .node("QuantizeLinear", "x scale zero", "codes")
        .node("DequantizeLinear", "codes scale zero", "y");
    for (graph, words) in [(nested, ["inside If", "inner"]), (rounded, ["m.onnx", "quantized"])] {
        work.write("m.onnx", graph.bytes()).run("calibrate feed --model m.onnx").ok().says(&words);
    }
}

#[test]
fn a_tensor_whose_channels_vary_between_runs_goes_per_tensor() {
    let work = Workspace::new();
    let graph = Graph::new().input("x", FLOAT, "1,n").node("Transpose", "x", "y");
    work.write("m.onnx", graph.output("y", FLOAT, "n,1").bytes());
    work.save("d/0.safetensors", &[("x", &Array::shaped(&[1, 2], &[-1.0, 2.0]))]);
    work.save("d/1.safetensors", &[("x", &Array::shaped(&[1, 3], &[3.0, 4.0, 5.0]))]);
    let x = work.x("calibrate d --model m.onnx --axis -1 --method minmax");
    assert_eq!([&x["count"], &x["low"], &x["high"]], [&json!(5), &json!([-1.0]), &json!([5.0])]);
}

#[test]
fn the_onnxruntime_cache_has_every_float_tensor_in_its_own_type() {
    let work = Workspace::new();
    let graph = (Graph::new().input("x", FLOAT, "2").integers("zero", &[1], &[0]))
        .node("Constant", "", "bias")
        .value(FLOAT, &[2], &[-3.0_f32, f32::NEG_INFINITY])
        .node("Slice", "x zero zero", "empty")
        .node("Cast", "x", "hälf😀")
        .int("to", FLOAT16.into())
        .output("hälf😀", FLOAT16, "2");
    work.write("m.onnx", graph.bytes()).save("feed", &[("x", &Array::flat(&[1.0, 2.0]))]);
    let line = "calibrate feed --model m.onnx --method minmax --format onnxruntime";
    let cache = work.run(line).ok().stdout;
    assert!(cache.is_ascii());
    let half = |x: f64| json!({"CLS": "numpy.array", "data": [x], "dtype": "float16"});
    let expected = json!({
        "x": {"lowest": 1.0, "highest": 2.0},
        "hälf😀": {"lowest": half(1.0), "highest": half(2.0)},
        "bias": {"lowest": -3.0, "highest": 0.0},
        "empty": {"lowest": 0.0, "highest": 0.0},
    });
    assert_eq!(serde_json::from_str::<Value>(&cache).unwrap()["data"], expected);
}

#[test]
fn the_limits_of_a_run_can_be_set_and_need_a_model() {
    let work = Workspace::new();
    let graph = (Graph::new().input("x", FLOAT, "1").integers("shape", &[1], &[1 << 20]))
        .node("Expand", "x shape", "y")
        .output("y", FLOAT, "n");
    work.write("m.onnx", graph.bytes()).save("feed", &[("x", &Array::flat(&[1.0]))]);
    work.run("calibrate feed --model m.onnx --max-memory 1M").rejects_input(&["Expand", "limit"]);
    work.run("calibrate feed --model m.onnx --max-memory 64MiB").ok();
    work.run("calibrate feed --model m.onnx --max-memory 1X").rejects_usage(&["--max-memory"]);
    work.run("calibrate feed --batch-size 2").rejects_usage(&["--model"]);
}

#[test]
fn a_model_in_the_place_of_tensors_gets_advice_that_works() {
    let work = with_feeds();
    for line in ["calibrate m.onnx", "collect m.onnx -o out"] {
        work.run(line).rejects_input(&["`calibrate FEEDS --model MODEL.onnx`"]);
    }
    work.run("compare dump m.onnx").says(&["--data"]);
}
