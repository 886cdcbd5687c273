//! A node with weights.

use qcalib::Axis;

use crate::tensor::Tensor;

/// A node with weights, and how it uses them.
#[derive(Clone, Debug)]
pub struct Layer {
    /// The node's name, or its output's. No other layer has it.
    pub name: String,
    /// ONNX's name for it.
    pub operator: String,
    /// What it computes.
    pub kind: Kind,
    /// Why it must be left as it is, if so.
    pub untouchable: Option<String>,
    /// The tensor that meets the weights.
    pub input: String,
    /// The node's own output, before any `Add` of a bias.
    pub output: String,
    /// They are `f32`, unless the layer is untouchable.
    pub weights: Tensor,
    /// The weights, seen along their outputs.
    pub axis: Axis,
    /// More than 1 for a grouped convolution.
    pub groups: usize,
    /// One for each output, or none.
    pub bias: Vec<f32>,
    /// Whether a bias can be changed or added at no cost.
    pub takes_bias: bool,
    /// The first layer with these very weights, if any other has them. They share their codes.
    pub tie: Option<usize>,
    /// The index of the outputs' axis.
    pub(super) output_axis: usize,
    pub(super) place: Place,
    pub(super) weight_slot: usize,
    /// The node and the input that hold the bias, or would.
    pub(super) bias_slot: Option<(usize, usize)>,
}

/// What a layer computes.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// Rows times a matrix.
    Product,
    /// `Conv`.
    Convolution(Window),
    /// `ConvTranspose`.
    Transposed,
    /// Rows that are looked up.
    Table,
    /// Anything whose input stays in float, for this reason.
    Other(&'static str),
}

/// How a convolution's filter moves. Each list has an entry for each spatial axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The filter's extents.
    pub size: Vec<usize>,
    /// From one output to the next.
    pub strides: Vec<usize>,
    /// From one of the filter's positions to the next.
    pub dilations: Vec<usize>,
    pub(super) pads: Vec<usize>,
    pub(super) auto_pad: String,
}

impl Window {
    /// The padding at the start of an axis of this extent, and the number of outputs along it.
    pub fn along(&self, axis: usize, extent: usize) -> (usize, usize) {
        let (stride, reach) =
            (self.strides[axis], (self.size[axis] - 1) * self.dilations[axis] + 1);
        if self.auto_pad.starts_with("SAME") {
            let outputs = extent.div_ceil(stride);
            let total = (outputs.saturating_sub(1) * stride + reach).saturating_sub(extent);
            return ((total + usize::from(self.auto_pad == "SAME_LOWER")) / 2, outputs);
        }
        let (before, after) = (self.pads[axis], self.pads[axis + self.size.len()]);
        (before, (extent + before + after).checked_sub(reach).map_or(0, |room| room / stride + 1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// The node's index in the main graph.
    Main(usize),
    /// Its rank among the nodes of all subgraphs, depth first.
    Nested(usize),
}

impl Layer {
    /// The weights.
    pub fn values(&self) -> &[f32] {
        self.weights.as_floats().unwrap_or_default()
    }

    /// Where in [`values`](Self::values) an output has its weight for an input.
    pub fn index_of(&self, output: usize, input: usize) -> usize {
        let inner = self.axis.inner();
        (input / inner * self.axis.extent() + output) * inner + input % inner
    }

    /// The number of weights of each output.
    pub fn inputs(&self) -> usize {
        self.axis.outer() * self.axis.inner()
    }

    /// The weights that an output has for each channel of the input.
    pub fn positions(&self) -> usize {
        match self.kind {
            Kind::Convolution(_) | Kind::Transposed => self.weights.shape()[2..].iter().product(),
            _ => 1,
        }
    }

    /// Whether each output reads a single channel. Such kernels add no pairs.
    pub fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.groups == self.axis.extent() && self.inputs() == self.positions()
    }

    /// The axis of the channels in an input or output of this rank.
    pub fn channel_axis(&self, rank: usize) -> usize {
        if self.kind == Kind::Product { rank.saturating_sub(1) } else { 1 }
    }

    /// The node's index, if it is in the main graph.
    pub(super) fn node(&self) -> Option<usize> {
        if let Place::Main(index) = self.place { Some(index) } else { None }
    }
}
