//! Reads, writes and runs models for `cargo xtask onnx`: one request a line, one answer a line.
//!
//! A request is three fields with tabs between them:
//! - `copy`, a model, and where to write it;
//! - `builtin` or `onnxruntime`, a model, and a model whose outputs are the first one's inputs.
//!
//! The answer is `refused` and the cause, or `ok` and each output as `[shape, values]`.

use std::fs::File;

use qcalib_onnx::{Model, Result, RunOptions, Runner, Session, Tensor};

fn outputs(path: &str, inputs: &[Tensor], runner: Runner) -> Result<Vec<Tensor>> {
    let (model, mut options) = (Model::read(path)?, RunOptions::default());
    options.runner = runner;
    let wanted = Vec::from_iter(model.outputs().iter().map(|port| &port.name));
    Session::new(&model, &wanted, &options)?.run(inputs)
}

fn as_json(tensor: &Tensor) -> String {
    match (tensor.shape(), tensor.as_floats(), tensor.to_integers()) {
        (shape, Some(values), _) => format!("[{shape:?}, {values:?}]").replace("inf", "Infinity"),
        (shape, _, Some(values)) => format!("[{shape:?}, {values:?}]"),
        _ => "null".into(),
    }
}

fn answer(request: &str) -> Result<Vec<Tensor>> {
    let [verb, model, other] = Vec::from_iter(request.split('\t'))[..] else {
        panic!("expected three fields, found {request:?}");
    };
    if verb == "copy" {
        return Model::read(model)?.write(File::create(other)?).map(|()| Vec::new());
    }
    let runner = if verb == "builtin" { Runner::Builtin } else { Runner::OnnxRuntime };
    outputs(model, &outputs(other, &[], Runner::Builtin)?, runner)
}

fn main() -> Result<()> {
    for request in std::io::stdin().lines() {
        match answer(&request?) {
            Ok(tensors) => {
                println!("ok [{}]", Vec::from_iter(tensors.iter().map(as_json)).join(", "))
            }
            Err(error) => println!("refused {}", error.to_string().replace('\n', " ")),
        }
    }
    Ok(())
}
