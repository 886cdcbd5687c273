//! The one value between choosing and rewriting.

use std::collections::HashMap;
use std::sync::Arc;

use qcalib::layer::Rounded;

/// Who will run the quantized model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Runtime {
    /// ONNX Runtime on a CPU. It gets whatever it runs fastest.
    #[default]
    OnnxRuntime,
    /// OpenVINO: Q/DQ pairs of standard operators, with fixed scales.
    OpenVino,
    /// TensorRT: the same, but symmetric, and with biases in float.
    TensorRt,
}

/// What to do with a model's layers.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// One for each of the network's layers.
    pub layers: Vec<LayerPlan>,
    /// The scale and zero point of each tensor that may get fixed ones.
    pub scales: Arc<HashMap<String, (f32, i32)>>,
}

/// What to do with one layer. The default leaves it as it is.
#[derive(Clone, Debug, Default)]
pub struct LayerPlan {
    /// Tied layers share theirs.
    pub weights: Option<Arc<Codes>>,
    /// It is `Float` unless the weights are 8-bit codes.
    pub input: Input,
}

/// A layer's weights as codes.
#[derive(Debug)]
pub struct Codes {
    /// In the layout of the layer's weights, or of those of the first layer in its tie.
    pub rounded: Rounded<i8>,
    /// 4, in blocks, or 8, with one scale for each output and no zero points.
    pub bits: u32,
    /// What to add to the bias, if anything.
    pub bias_shift: Vec<f32>,
    /// The inputs of a product that are multiplied apart, in float. Their codes stand for weights of 0.
    pub aside: Vec<usize>,
}

/// How a layer takes its input.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Input {
    /// As it is, so the layer computes in float.
    #[default]
    Float,
    /// As codes, with the scale that the plan has for the tensor.
    Fixed,
    /// As `u8` codes with this zero point, and a scale for each row that is found at run time.
    PerRow(u8),
}
