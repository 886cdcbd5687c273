//! Runs a graph on every runner that is here.

use qcalib_onnx::{Element, Model, Result, RunOptions, Runner, Session, Tensor};
use testkit::onnx::Graph;

/// The built-in runner, and ONNX Runtime if `ORT_DYLIB_PATH` names it.
pub(crate) fn runners() -> Vec<RunOptions> {
    let mut runners = vec![RunOptions::default(); 2];
    runners[1].runner = Runner::OnnxRuntime;
    if std::env::var_os("ORT_DYLIB_PATH").is_none() || !cfg!(feature = "onnxruntime") {
        // Past the harness, which would keep it from being seen.
        static ONCE: std::sync::Once = std::sync::Once::new();
        let note =
            b"skipped: every test of ONNX Runtime, for lack of ORT_DYLIB_PATH or the feature\n";
        ONCE.call_once(|| std::io::Write::write_all(&mut std::io::stderr(), note).unwrap());
        runners.pop();
    }
    runners
}

pub(crate) fn floats(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_floats(shape, values.into()).unwrap()
}

pub(crate) fn integers(element: Element, shape: &[usize], values: &[i64]) -> Tensor {
    Tensor::from_integers(element, shape, values.into()).unwrap()
}

/// The graph's tensor `y`.
pub(crate) fn try_run(graph: &Graph, inputs: &[Tensor], options: &RunOptions) -> Result<Tensor> {
    let model = Model::from_bytes(&graph.clone().bytes())?;
    Ok(Session::new(&model, &["y"], options)?.run(inputs)?.remove(0))
}

/// Checks `y` on the built-in runner alone.
#[track_caller]
pub(crate) fn builtin_gives(graph: &Graph, inputs: &[Tensor], expected: &Tensor) {
    assert_close(&try_run(graph, inputs, &RunOptions::default()).unwrap(), expected);
}

/// Checks `y` on every runner.
#[track_caller]
pub(crate) fn gives(graph: &Graph, inputs: &[Tensor], expected: &Tensor) {
    for options in runners() {
        assert_close(&try_run(graph, inputs, &options).unwrap(), expected);
    }
}

#[track_caller]
pub(crate) fn assert_close(found: &Tensor, expected: &Tensor) {
    assert_eq!(found.shape(), expected.shape());
    assert_eq!(found.to_integers(), expected.to_integers());
    let [found, expected] = [found, expected].map(|tensor| tensor.as_floats().unwrap_or_default());
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-6 * b.abs().max(1.0);
    assert!(found.iter().zip(expected).all(is_close), "{found:?}, not {expected:?}");
}

#[track_caller]
pub(crate) fn assert_says<T: std::fmt::Debug>(outcome: Result<T>, words: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
