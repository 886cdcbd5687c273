//! `--model`, on a small model: `sum = relu(x · weights) + table[ids]`.

use std::cell::RefCell;

use rten_onnx::onnx::*;
use safetensors::Dtype;

use crate::files::Array;
use crate::workspace::{Workspace, names, range};

const WEIGHTS: [f32; 4] = [1.0, -2.0, 0.5, 4.0];
const TABLE: [f32; 6] = [0.0, 1.0, 2.0, 3.0, -4.0, -5.0];

fn node(op: &str, inputs: &[&str], output: &str) -> NodeProto {
    let input = inputs.iter().map(|&name| name.into()).collect();
    NodeProto { op_type: Some(op.into()), input, output: vec![output.into()], ..Default::default() }
}

/// An extent of `None` is free.
fn port(name: &str, element: DataType, shape: &[Option<i64>]) -> ValueInfoProto {
    let dim = shape.iter().map(|&dim_value| Dimension {
        dim_value,
        dim_param: dim_value.is_none().then(|| "n".into()),
    });
    let shape = Some(TensorShapeProto { dim: dim.collect() });
    let tensor_type = Some(TypeProtoTensor { elem_type: Some(element), shape });
    ValueInfoProto {
        name: Some(name.into()),
        r#type: Some(TypeProto { tensor_type, sequence: None }),
    }
}

fn constant(name: &str, values: &[f32]) -> TensorProto {
    TensorProto {
        name: Some(name.into()),
        dims: vec![values.len() as i64 / 2, 2],
        data_type: Some(DataType::FLOAT),
        raw_data: Some(RefCell::new(bytemuck::cast_slice(values).into())),
        ..Default::default()
    }
}

fn graph(batch: Option<i64>) -> GraphProto {
    GraphProto {
        node: vec![
            node("MatMul", &["x", "weights"], "product"),
            node("Relu", &["product"], "relu"),
            node("Gather", &["table", "ids"], "rows"),
            node("Add", &["relu", "rows"], "sum"),
            node("Shape", &["sum"], "shape"),
        ],
        initializer: vec![constant("weights", &WEIGHTS), constant("table", &TABLE)],
        input: vec![
            port("x", DataType::FLOAT, &[batch, Some(2)]),
            port("ids", DataType::INT64, &[batch]),
        ],
        output: vec![port("sum", DataType::FLOAT, &[batch, Some(2)])],
        ..Default::default()
    }
}

fn onnx(graph: GraphProto) -> Vec<u8> {
    let opset_import = vec![OperatorSetIdProto { domain: None, version: Some(17) }];
    let model =
        ModelProto { ir_version: Some(8), graph: Some(graph), opset_import, ..Default::default() };
    model.write_buf().unwrap()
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
    work.write("m.onnx", onnx(graph(None)));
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
    for batch in [1, 2] {
        assert_same_as_dump(
            work.write("m.onnx", onnx(graph(Some(batch)))),
            "feeds --model m.onnx",
            "",
        );
    }
    work.save("uneven", &[("x", &Array::gaussian(1, &[4, 2])), ("ids", &ids(&[0, 1]))]);
    work.run("calibrate uneven --model m.onnx").rejects_input(&["tensor ids", "but x makes 2"]);
    work.write("m.onnx", onnx(graph(Some(4))));
    work.run("calibrate feeds --model m.onnx").rejects_input(&["expected [4, 2], found [2, 2]"]);
}

#[test]
fn a_model_with_one_input_takes_a_lone_array_of_any_name_and_width() {
    let (work, mut graph) = (Workspace::new(), graph(Some(1)));
    graph.node.truncate(2);
    graph.input.truncate(1);
    graph.output[0].name = Some("relu".into());
    let samples =
        crate::files::npy("<f8", true, &[2, 2], bytemuck::cast_slice(&[1.0, 2.0, 3.0, 4.0]));
    work.write("m.onnx", onnx(graph)).write("samples.npy", samples);
    let relu = &work.json("calibrate samples.npy --model m.onnx")["tensors"]["relu"];
    assert_eq!(
        (&relu["count"], &relu["min"], &relu["max"]),
        (&4.into(), &2.5.into(), &12.0.into())
    );
}

#[test]
fn external_weights_load_under_any_name() {
    let (work, mut graph) = (with_feeds(), graph(None));
    let fields: [&[_]; 2] =
        [&[("location", "w.bin"), ("offset", "1"), ("length", "16")], &[("location", "sub/table")]];
    for (tensor, fields) in graph.initializer.iter_mut().zip(fields) {
        (tensor.raw_data, tensor.data_location) = (None, Some(DataLocation::EXTERNAL));
        tensor.external_data.extend(fields.iter().map(|&(key, value)| StringStringEntryProto {
            key: Some(key.into()),
            value: Some(value.into()),
        }));
    }
    work.write("m/m.onnx", onnx(graph)).write("m/sub/table", Array::flat(&TABLE).bytes);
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
        (&[("x", &Array::gaussian(1, &[2])), ("ids", &one)], "expected [n, 2], found [2]"),
        (&[("x", &x), ("ids", &Array::flat(&[1.0]))], "expected INT64, found F32"),
        (&[("x", &x), ("ids", &ids(&[-1 << 40]))], "fit in i32, found -1099511627776"),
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
    let (work, mut exotic) = (with_feeds(), graph(None));
    exotic.node[1].op_type = Some("Exotic".into());
    let whole = onnx(graph(None));
    for (bytes, words) in [
        (onnx(exotic), &["unsupported operator", "Exotic", "dump the activations"][..]),
        (whole[..whole.len() / 2].into(), &["expected an ONNX model"]),
        (work.read("feeds/0.safetensors"), &["expected an ONNX model"]),
        (b"version https://git-lfs.github.com/spec/v1".into(), &["Git LFS"]),
        (Vec::new(), &["empty file"]),
    ] {
        let run = work.write("m.onnx", bytes).run("calibrate feeds --model m.onnx");
        run.says(&["m.onnx"]).rejects_input(words);
    }
}
