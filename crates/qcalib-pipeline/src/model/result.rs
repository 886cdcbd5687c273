//! What quantizing a model did, and what it cost.

use qcalib_io::Sink;
use serde::Serialize;

use crate::error::Error;
use crate::json::{self, Members, VERSION};

/// What [`quantize`](crate::quantize) did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Quantization {
    /// The size of the float model, with its external data.
    pub bytes_before: u64,
    /// The size of what was written.
    pub bytes_after: u64,
    /// `None` if there were no feeds to run the result on.
    pub checked_on: Option<CheckedOn>,
    /// How many runs of the model the check made.
    pub runs: usize,
    /// How close each output of the written model is to the float model's.
    pub outputs: Vec<OutputFigures>,
    /// Every node with weights, in the model's order.
    pub layers: Vec<LayerResult>,
    /// Reasons to distrust the result, each with what to try.
    pub warnings: Vec<String>,
}

/// The feeds that a result's figures are from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CheckedOn {
    /// Those that it was calibrated on, which may flatter it.
    Calibration,
    /// Others.
    Check,
}

/// How close one output is to the float model's, over all feeds and without padded positions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OutputFigures {
    /// The output's name.
    #[serde(skip)]
    pub name: String,
    /// In dB; +∞ if it is exact. `None` for an output of integers.
    pub sqnr: Option<f64>,
    /// The cosine between the two. `None` for an output of integers.
    pub cosine: Option<f64>,
    /// How often the largest value along the last axis stays the largest, or an integer the same.
    pub top1: f64,
    /// For a language model's logits, the mean divergence of their softmax, in nats.
    pub kld: Option<f64>,
    /// The runs in which the two differ in shape. The other figures leave those out.
    pub reshaped: usize,
}

/// What became of one node with weights.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LayerResult {
    /// The node's name, or else its output's.
    #[serde(skip)]
    pub name: String,
    /// ONNX's name for its operator.
    pub operator: String,
    /// How its weights are stored.
    pub weights: Precision,
    /// How it takes its input.
    pub activations: Precision,
    /// Whether each row of its input gets a scale at run time.
    pub per_row: bool,
    /// The strength with which its input was smoothed, from 0 to 1.
    pub smoothing: f32,
    /// How many channels of its input are multiplied apart, in float.
    pub float_channels: usize,
    /// That of the model's worst output with this layer alone quantized, in dB. For a layer that
    /// the search moved, it is from before the move. `None` without feeds, or if it never was.
    pub sqnr: Option<f64>,
    /// Whether `sqnr` was measured, and not estimated from the layer's own noise.
    pub measured: bool,
    /// Why it computes in float, or has wider weights than were asked for.
    pub reason: Option<String>,
}

/// The type of a layer's weights or input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// As in the float model.
    Float,
    /// 8-bit integers.
    Int8,
    /// 4-bit integers.
    Int4,
}

impl Precision {
    /// `float`, `int8` or `int4`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Float => "float",
            Self::Int8 => "int8",
            Self::Int4 => "int4",
        }
    }
}

impl Quantization {
    /// Writes it as JSON.
    pub fn write_json(&self, sink: &mut Sink) -> Result<(), Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            version: u32,
            bytes_before: u64,
            bytes_after: u64,
            checked_on: Option<CheckedOn>,
            runs: usize,
            outputs: Members<'a, &'a OutputFigures>,
            layers: Members<'a, &'a LayerResult>,
            warnings: &'a [String],
        }
        let &Self { bytes_before, bytes_after, checked_on, runs, ref warnings, .. } = self;
        let outputs = by_name(&self.outputs);
        let layers = Members(self.layers.iter().map(|layer| (&*layer.name, layer)).collect());
        let version = VERSION;
        let document = Document {
            version,
            bytes_before,
            bytes_after,
            checked_on,
            runs,
            outputs,
            layers,
            warnings,
        };
        json::write(sink, &document)
    }
}

pub(super) fn by_name(outputs: &[OutputFigures]) -> Members<'_, &OutputFigures> {
    Members(outputs.iter().map(|output| (&*output.name, output)).collect())
}

/// The lowest SQNR of any output; +∞ if none has one.
pub(super) fn worst(outputs: &[OutputFigures]) -> f64 {
    outputs.iter().filter_map(|output| output.sqnr).fold(f64::INFINITY, f64::min)
}
