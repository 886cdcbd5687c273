//! A model with its feeds, and what quantizing it gave.

use serde_json::Value;
use testkit::onnx::{FLOAT, Graph, Outline};

use crate::files::{Array, gaussian};
use crate::workspace::{Workspace, number};

/// Makes the arrays of a feed from a seed.
pub(super) type Draw<'a> = &'a dyn Fn(u64) -> Vec<(&'static str, Array)>;

/// `m.onnx`, with eight feeds in `data` and two in `check`.
pub(super) struct Case(pub(super) Workspace);

pub(super) struct Written {
    pub(super) json: Value,
    pub(super) model: Outline,
    /// Of the worst output on `check`, found by running the file.
    pub(super) sqnr: f64,
    pub(super) size: f64,
}

impl Case {
    pub(super) fn new(graph: Graph, draw: Draw) -> Self {
        let space = Workspace::new();
        space.write("m.onnx", graph.bytes());
        for seed in 0..10 {
            let (folder, arrays) = (if seed < 8 { "data" } else { "check" }, draw(100 + seed));
            let named = Vec::from_iter(arrays.iter().map(|(name, array)| (*name, array)));
            space.save(&format!("{folder}/{seed}.safetensors"), &named);
        }
        Self(space)
    }

    /// With one Gaussian input `x`.
    pub(super) fn on(graph: Graph, shape: &[usize]) -> Self {
        Self::new(graph, &|seed| vec![("x", Array::gaussian(seed, shape))])
    }

    /// Also holds the result to the model's interface.
    #[track_caller]
    pub(super) fn quantize(&self, flags: &str) -> Written {
        let json = self.0.json(&format!("quantize m.onnx -o q.onnx {flags}"));
        let compared = self.0.json("compare m.onnx q.onnx --data check");
        let outputs = compared["outputs"].as_object().unwrap().values();
        // An exact output has no finite SQNR.
        let inexact = outputs
            .filter(|output| !output["sqnr"].is_null() || number(&output["cosine"]) < 0.9999);
        let sqnrs = inexact.map(|output| number(&output["sqnr"]));
        let (bytes, float) = (self.0.read("q.onnx"), Outline::of(&self.0.read("m.onnx")));
        let model = Outline::of(&bytes);
        assert_eq!(model.interface, float.interface);
        assert_eq!(json["bytes_after"], bytes.len());
        let size = bytes.len() as f64 / number(&json["bytes_before"]);
        Written { sqnr: sqnrs.fold(f64::INFINITY, f64::min), json, model, size }
    }

    /// Plain int8 keeps 25 dB and halves the size, in every form, with no search to hide a fault.
    /// Returns the default's result.
    #[track_caller]
    pub(super) fn holds(&self) -> Written {
        let all = [
            "--runtime tensorrt --fast",
            "--runtime openvino --min-sqnr 0",
            "--fast",
            "--min-sqnr 0",
        ];
        let written = all.map(|flags| {
            let written = self.quantize(&format!("--data data {flags}"));
            assert!(
                written.sqnr > 25.0 && written.size < 0.5,
                "{flags}: {} dB, {}",
                written.sqnr,
                written.size
            );
            written
        });
        written.into_iter().next_back().unwrap()
    }
}

/// Weights that keep their input's variance. The channels along `axis` differ in size, so that
/// scales along another axis show.
pub(super) fn weights(seed: u64, shape: &[usize], axis: usize) -> Vec<f32> {
    let (len, inner) =
        (shape.iter().product::<usize>(), shape[axis + 1..].iter().product::<usize>());
    let size = |at: usize| {
        [0.1, 1.0, 1.5][at / inner % shape[axis] % 3] / ((len / shape[axis]) as f32).sqrt()
    };
    gaussian(seed, len).into_iter().enumerate().map(|(at, w)| w * size(at)).collect()
}

/// Layers whose weights and node are named after their output.
pub(super) trait Layers: Sized {
    fn weight(self, name: &str, shape: &[usize], axis: usize) -> Self;
    fn bias(self, name: &str, len: usize) -> Self;
    fn dense(self, x: &str, y: &str, shape: [usize; 2]) -> Self;
    fn conv(self, x: &str, y: &str, shape: &[usize]) -> Self;
}

fn seed_of(name: &str) -> u64 {
    name.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(31) ^ u64::from(byte))
}

impl Layers for Graph {
    fn weight(self, name: &str, shape: &[usize], axis: usize) -> Self {
        self.floats(name, shape, &weights(seed_of(name), shape, axis))
    }

    fn bias(self, name: &str, len: usize) -> Self {
        self.floats(
            name,
            &[len],
            &Vec::from_iter(gaussian(seed_of(name), len).iter().map(|b| b / 2.0)),
        )
    }

    fn dense(self, x: &str, y: &str, shape: [usize; 2]) -> Self {
        (self.weight(&format!("{y}.w"), &shape, 1).bias(&format!("{y}.b"), shape[1]))
            .node("MatMul", &format!("{x} {y}.w"), &format!("{y}.p"))
            .named(y)
            .node("Add", &format!("{y}.p {y}.b"), y)
    }

    fn conv(self, x: &str, y: &str, shape: &[usize]) -> Self {
        let pads = Vec::from_iter(shape[2..].repeat(2).iter().map(|side| *side as i64 / 2));
        (self.weight(&format!("{y}.w"), shape, 0).bias(&format!("{y}.b"), shape[0]))
            .node("Conv", &format!("{x} {y}.w {y}.b"), y)
            .named(y)
            .ints("pads", &pads)
    }
}

pub(super) fn rows(width: usize) -> Graph {
    Graph::new().input("x", FLOAT, &format!("n,{width}"))
}

/// Two layers, `h` and `y`, on rows of 48.
pub(super) fn mlp() -> Graph {
    rows(48)
        .dense("x", "h", [48, 64])
        .node("Relu", "h", "r")
        .dense("r", "y", [64, 32])
        .output("y", FLOAT, "n,32")
}
