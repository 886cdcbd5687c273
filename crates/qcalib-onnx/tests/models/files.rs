//! Reading and writing.

use std::fs;

use qcalib_onnx::{Element, Error, Model};
use testkit::onnx::{BOOL, FLOAT, Graph};

fn bytes_of(model: &Model) -> Vec<u8> {
    let mut bytes = Vec::new();
    model.write(&mut bytes).unwrap();
    bytes
}

/// Weights in an initializer, in a node and in a subgraph.
fn graph() -> Graph {
    let weights = Vec::from_iter((0..30_000).map(|i| i as f32));
    let branch = |name| Graph::new().floats(name, &[300], &weights[..300]).output(name, FLOAT, "*");
    Graph::new()
        .metadata("author", "é")
        .input("x", FLOAT, "n,300")
        .input("w", FLOAT, "100,300")
        .input("c", BOOL, "")
        .floats("w", &[100, 300], &weights)
        .node("Constant", "", "k")
        .value(FLOAT, &[300], &weights[7..307])
        .node("If", "c", "b")
        .subgraph("then_branch", branch("p").node("Neg", "p", "inner"))
        .subgraph("else_branch", branch("q"))
        .node("Sum", "x k b w", "y")
        .output("y", FLOAT, "*")
}

#[test]
fn a_model_describes_itself() {
    let model = Model::from_bytes(&graph().bytes()).unwrap();
    let [x, c] = model.inputs() else { panic!("a weight is not an input") };
    assert_eq!((format!("{:?}", x.shape), c.element), ("Some([n, 300])".into(), Element::Bool));
    assert_eq!(Vec::from_iter(model.tensors()), ["b", "y"]);
    assert_eq!(Vec::from_iter(model.nested_tensors()), ["inner"]);
    let (name, value) = model.float_constants().next().unwrap().unwrap();
    assert_eq!((name, value.as_floats().unwrap()[0]), ("k", 7.0));
    assert!(!model.is_quantized());
    let quantized = graph().node("DequantizeLinear", "x k", "z").bytes();
    assert!(Model::from_bytes(&quantized).unwrap().is_quantized());
}

#[test]
fn writing_loses_nothing() {
    let original = graph().bytes();
    let model = Model::from_bytes(&original).unwrap();
    let written = bytes_of(&model);
    assert_eq!((written.len(), model.byte_len()), (original.len(), original.len() as u64));
    assert_eq!(bytes_of(&Model::from_bytes(&written).unwrap()), written);
}

#[test]
fn external_data_holds_every_large_tensor_and_is_read_back() {
    let (folder, model) =
        (tempfile::tempdir().unwrap(), Model::from_bytes(&graph().bytes()).unwrap());
    let (mut small, mut data) = (Vec::new(), Vec::new());
    model.write_with_external_data(&mut small, &mut data, "m.data").unwrap();
    assert!(small.len() < 1000, "{}", small.len());
    assert!(matches!(Model::from_bytes(&small), Err(Error::ExternalData { .. })));

    let [path, data_path] = ["m.onnx", "m.data"].map(|name| folder.path().join(name));
    let fault = || Model::read(&path).unwrap_err().to_string();
    fs::write(&path, &small).unwrap();
    assert!(fault().contains("m.data is missing"));
    fs::write(&data_path, &data[..500]).unwrap();
    assert!(fault().contains("m.data is truncated"));
    fs::write(&data_path, &data).unwrap();
    let read = Model::read(&path).unwrap();
    assert_eq!(read.files(), [path.clone(), data_path]);
    let (mut small_again, mut data_again) = (Vec::new(), Vec::new());
    read.write_with_external_data(&mut small_again, &mut data_again, "m.data").unwrap();
    assert!(small_again == small && data_again == data);

    fs::write(&path, graph().external("w", &[("location", "../m.data")]).bytes()).unwrap();
    assert!(fault().contains("outside its folder"));
}

#[test]
fn what_is_not_a_model_is_named() {
    let whole = graph().bytes();
    let cases: [(&[u8], &str); 7] = [
        (b"\x08\x09\x12\x80\x80\x80\x80\x80\x80\x80\x80\x40abc", "damaged"),
        (b"\x08\x09\x7a\xf5\xff\xff\xff\xff\xff\xff\xff\xff\x01abc", "damaged"),
        (&whole[..whole.len() / 2], "truncated"),
        (b"", "empty file"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"\n<!DOCTYPE html>", "web page"),
        (&graph().ir_version(15).bytes(), "IR version 15"),
    ];
    for (bytes, words) in cases {
        let message = Model::from_bytes(bytes).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
