//! What quantizing a model did, and what it cost.

use qcalib_io::Sink;
use qcalib_onnx::quantize::Figures;
use qcalib_plan::Precision;
use serde::{Serialize, Serializer};

use crate::checked::CheckedOn;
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
    /// The estimated multiple of the float model's speed. `None` if the model was never run.
    pub speed: Option<f64>,
    /// The same on a CPU with dot products, such as VNNI. Only for a model that is for any CPU, whose
    /// `speed` is that on x86 without them.
    pub speed_with_dot_products: Option<f64>,
    /// `None` if there were no feeds to run the result on.
    pub checked_on: Option<CheckedOn>,
    /// How many runs of the model the check made.
    pub runs: usize,
    /// How close each output of the written model is to the float model's.
    pub outputs: Vec<OutputFigures>,
    /// Every place with weights in the model's order, and then any large constants left in float.
    pub layers: Vec<LayerResult>,
    /// Reasons to distrust the result, each with what to try.
    pub warnings: Vec<String>,
}

/// How close one output is to the float model's, over all feeds and without padded positions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OutputFigures {
    /// The output's name.
    #[serde(skip)]
    pub name: String,
    /// The SQNR of its worst part, or of the floats that it is chosen from, in dB: +∞ if it is exact,
    /// and −∞ if it is lost or cannot be measured. This is what the floor guards.
    #[serde(serialize_with = "decibels")]
    pub fidelity: f64,
    /// Which part that is, or what is wrong. `None` if it is the whole.
    pub worst_part: Option<String>,
    /// In dB; +∞ if it is exact. `None` for an output of integers.
    #[serde(serialize_with = "optional_decibels")]
    pub sqnr: Option<f64>,
    /// The cosine between the two. `None` for an output of integers.
    pub cosine: Option<f64>,
    /// How often the largest value along the last axis stays the largest, or an integer the same.
    /// `None` for an output that holds no scores, such as an embedding or a cache.
    pub top1: Option<f64>,
    /// For a language model's logits, the mean divergence of their softmax, in nats.
    pub kld: Option<f64>,
    /// The runs in which the two differ in shape. All figures but the fidelity leave those out.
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
    #[serde(serialize_with = "precision")]
    pub weights: Precision,
    /// How it takes its input.
    #[serde(serialize_with = "precision")]
    pub activations: Precision,
    /// Whether each row of its input gets a scale at run time.
    pub per_row: bool,
    /// The strength with which its input was smoothed, from 0 to 1.
    pub smoothing: f32,
    /// The block by which its input is rotated, or 0.
    pub rotation: usize,
    /// How many channels of its input are multiplied apart, in float: always 0, since rotation
    /// spreads them.
    pub float_channels: usize,
    /// The size of its weights, without their scales; 0 if it shares an earlier layer's.
    pub bytes: u64,
    /// Its estimated share of a run's time, if the model was run.
    pub time_share: Option<f64>,
    /// The fidelity of the model's worst output with this layer alone quantized, in dB. For a layer
    /// that the search moved, it is from before the move. `None` without feeds, or if it never was.
    #[serde(serialize_with = "optional_decibels")]
    pub sqnr: Option<f64>,
    /// Whether `sqnr` was measured, and not estimated from the layer's own noise.
    pub measured: bool,
    /// Why it computes in float, or has wider weights than were asked for.
    pub reason: Option<String>,
}

/// JSON has no infinities. +∞ becomes `null`, so −∞ becomes the least number.
pub(super) fn decibels<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(value.max(f64::MIN))
}

fn optional_decibels<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    decibels(&value.unwrap_or(f64::INFINITY), serializer)
}

fn precision<S: Serializer>(precision: &Precision, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(precision.name())
}

impl From<Figures> for OutputFigures {
    fn from(Figures { name, sqnr, cosine, fidelity, top1, kld, reshaped }: Figures) -> Self {
        Self {
            name,
            fidelity: fidelity.decibels,
            worst_part: fidelity.part,
            sqnr,
            cosine,
            top1,
            kld,
            reshaped,
        }
    }
}

impl Quantization {
    /// Writes it as JSON.
    pub fn write_json(&self, sink: &mut Sink) -> Result<(), Error> {
        json::write(sink, &self.document())
    }

    pub(crate) fn document(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Document<'a> {
            version: u32,
            bytes_before: u64,
            bytes_after: u64,
            speed: Option<f64>,
            speed_with_dot_products: Option<f64>,
            checked_on: Option<CheckedOn>,
            runs: usize,
            outputs: Members<'a, &'a OutputFigures>,
            layers: Members<'a, &'a LayerResult>,
            warnings: &'a [String],
        }
        Document {
            version: VERSION,
            bytes_before: self.bytes_before,
            bytes_after: self.bytes_after,
            speed: self.speed,
            speed_with_dot_products: self.speed_with_dot_products,
            checked_on: self.checked_on,
            runs: self.runs,
            outputs: by_name(&self.outputs),
            layers: Members(self.layers.iter().map(|layer| (&*layer.name, layer)).collect()),
            warnings: &self.warnings,
        }
    }
}

pub(super) fn by_name(outputs: &[OutputFigures]) -> Members<'_, &OutputFigures> {
    Members(outputs.iter().map(|output| (&*output.name, output)).collect())
}

/// The first of the outputs with the lowest fidelity.
pub(super) fn worst(outputs: &[OutputFigures]) -> Option<&OutputFigures> {
    outputs.iter().min_by(|a, b| a.fidelity.total_cmp(&b.fidelity))
}
