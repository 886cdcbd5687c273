//! A float model that is ready to be quantized.

use std::collections::HashMap;

use super::flow::{Flow, Kept};
use super::layer::{Kind, Layer};
use super::plan::Runtime;
use crate::model::Model;

/// A float model that is ready to be quantized, and its layers.
#[derive(Clone, Debug)]
pub struct Network {
    /// It computes what the original does.
    pub model: Model,
    /// In the order of the nodes.
    pub layers: Vec<Layer>,
    /// Who will run the result.
    pub runtime: Runtime,
    /// The shape of each `f32` tensor in some run. Empty until the caller has made one.
    pub shapes: HashMap<String, Vec<usize>>,
    pub(super) kept: Kept,
    /// Whether the original computes in `f16`.
    pub(super) was_half: bool,
}

impl Network {
    /// Why the runtime has no integer kernel for a layer, if so.
    pub fn lacks_kernel(&self, layer: &Layer) -> Option<&'static str> {
        match layer.kind {
            Kind::Other(reason) => Some(reason),
            Kind::Table => Some("it only looks rows up"),
            Kind::Transposed if self.runtime == Runtime::OnnxRuntime => {
                Some("ONNX Runtime has no integer ConvTranspose")
            }
            _ => None,
        }
    }

    /// The number of values in a tensor, or 0 if it is not known.
    pub fn elements(&self, tensor: &str) -> usize {
        self.shapes.get(tensor).map_or(0, |shape| shape.iter().product())
    }

    pub(super) fn flow(&self) -> Flow<'_> {
        Flow::of(self.model.proto().main(), &self.kept)
    }

    /// The layers of the main graph, by their node.
    pub(super) fn layers_by_node(&self) -> HashMap<usize, usize> {
        let layers = self.layers.iter().enumerate();
        layers.filter_map(|(index, layer)| Some((layer.node()?, index))).collect()
    }
}
