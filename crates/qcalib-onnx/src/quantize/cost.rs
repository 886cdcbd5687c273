//! Rough times for nodes on an x86 CPU without VNNI, where int8 gains least. The unit is one float
//! multiply-add of a large product.
//!
//! They are estimated and never measured, so that the same input always gives the same model.

use super::layer::{Kind, Layer};
use super::network::Network;
use super::plan::Input;
use crate::proto::NodeProto;

/// An 8-bit multiply-add.
const INTEGER: f64 = 0.6;
/// One value of an elementwise operator.
const PASS: f64 = 10.0;
/// One value between floats and a convolution's codes, whose layouts differ too.
pub(super) const CONVERSION: f64 = 3.5 * PASS;
/// Fetching one float weight.
const FETCH: f64 = 4.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Times {
    float: f64,
    fixed: f64,
    per_row: f64,
}

impl Times {
    pub(super) fn with(self, input: Input) -> f64 {
        match input {
            Input::Float => self.float,
            Input::Fixed => self.fixed,
            Input::PerRow(_) => self.per_row,
        }
    }
}

pub(super) fn of_layer(network: &Network, layer: &Layer) -> Times {
    let [read, written] = [&layer.input, &layer.output].map(|name| network.elements(name) as f64);
    let (products, fetched) =
        (written * layer.inputs() as f64, layer.axis.elements() as f64 * FETCH);
    let (float, fixed) = match layer.kind {
        Kind::Table => (written * PASS, written * PASS),
        // These are bound by memory, and have no products of pairs to gain from.
        Kind::Convolution(_) if layer.is_depthwise() => {
            (3.0 * products, 3.0 * products + written * PASS)
        }
        Kind::Convolution(_) if layer.groups > 1 => (products + fetched, products + written * PASS),
        Kind::Convolution(_) => {
            (products + fetched, INTEGER * products + fetched / 4.0 + written * PASS)
        }
        Kind::Transposed => {
            let products = read * (layer.axis.extent() * layer.positions()) as f64;
            (products + fetched, INTEGER * products + fetched / 4.0)
        }
        Kind::Product | Kind::Other(_) => {
            (products + fetched, INTEGER * products + fetched / 4.0 + (read + 2.0 * written) * PASS)
        }
    };
    Times { float, fixed, per_row: fixed + (2.0 * read + written) * PASS }
}

pub(super) fn of_other(network: &Network, node: &NodeProto) -> f64 {
    let written = node.outputs().map(|name| network.elements(name)).sum::<usize>() as f64;
    let depth = || network.shapes.get(node.input_at(0)?)?.last().copied();
    match node.standard_op() {
        "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Identity" | "Relu" => 0.0,
        "MatMul" => written * depth().unwrap_or(0) as f64,
        _ => written * PASS,
    }
}
