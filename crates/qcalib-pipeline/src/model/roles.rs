//! What each layer is to become, before anything is known of its noise.

use qcalib::Grid;
use qcalib::layer::{Rounder, Weights};
use qcalib_onnx::quantize::{Input, Kind, Layer, Layout, Network, Runtime};

use super::options::QuantizeOptions;
use super::result::Precision;
use crate::error::Result;

/// The multiply-adds of a model so quick that no choice shows in its time.
const INSTANT: f64 = 2e7;

#[derive(Clone, Debug)]
pub(super) struct Role {
    pub(super) weights: Precision,
    /// `Fixed` for every layer in integers, until the ranges are known.
    pub(super) input: Input,
    /// Why it gets less than was asked for.
    pub(super) reason: Option<String>,
    pub(super) smoothing: f32,
    /// The channels of its input that are multiplied apart, in float.
    pub(super) aside: Vec<usize>,
}

pub(super) fn assign(network: &Network, options: &QuantizeOptions) -> Vec<Role> {
    let role = |layer: &Layer| {
        let lacking = network.lacks_kernel(layer);
        let (weights, input, reason) = match options.blocks() {
            _ if layer.untouchable.is_some() => {
                (Precision::Float, Input::Float, layer.untouchable.as_deref())
            }
            Some(_) if layer.tie.is_some() => {
                (Precision::Int8, Input::Float, Some("its weights are shared"))
            }
            Some(_) if layer.kind == Kind::Product => (Precision::Int4, Input::Float, None),
            Some(_) => {
                (Precision::Int8, Input::Float, lacking.or(Some("only matrix products take int4")))
            }
            None if lacking.is_some() => (Precision::Int8, Input::Float, lacking),
            None if options.data.is_none() => {
                (Precision::Int8, Input::Float, Some("there is no --data"))
            }
            None => (Precision::Int8, Input::Fixed, None),
        };
        Role { weights, input, reason: reason.map(String::from), smoothing: 0.0, aside: Vec::new() }
    };
    let mut roles = Vec::from_iter(network.layers.iter().map(role));
    for index in unprofitable(network, inputs(&roles)) {
        roles[index].input = Input::Float;
        roles[index].reason = Some("it would be slower in integers".into());
    }
    let all: usize = network.layers.iter().map(|layer| layer.axis.elements()).sum();
    for (role, layer) in roles.iter_mut().zip(&network.layers) {
        let is_negligible = layer.axis.elements() < (all / 1000).min(4096) && layer.tie.is_none();
        if is_negligible && (role.weights, role.input) == (Precision::Int8, Input::Float) {
            role.weights = Precision::Float;
            role.reason = role.reason.take().map(|why| format!("{why}, and its weights are few"));
        }
    }
    if options.blocks().is_some() {
        widen_head(network, &mut roles);
    }
    roles
}

/// The noise of the layer that makes a model's scores reaches them undamped, and a language model
/// has so many that the wrong one comes out on top.
fn widen_head(network: &Network, roles: &mut [Role]) {
    let products = roles.iter().filter(|role| role.weights == Precision::Int4).count();
    let last = network.layers.iter().zip(roles).rfind(|(layer, _)| layer.kind == Kind::Product);
    let widest = network.layers.iter().map(|layer| layer.axis.extent()).max().unwrap_or(0);
    if let Some((layer, role)) = last.filter(|(_, role)| role.weights == Precision::Int4)
        && products > 2
        && layer.axis.extent() == widest
        && widest > 4 * layer.inputs()
    {
        (role.weights, role.reason) = (Precision::Int8, Some("it is the output head".into()));
    }
}

pub(super) fn inputs(roles: &[Role]) -> Vec<Input> {
    roles.iter().map(|role| role.input).collect()
}

/// The convolutions that gain less from integers than it costs to convert their tensors.
fn unprofitable(network: &Network, mut inputs: Vec<Input>) -> Vec<usize> {
    /// A layer stays in integers unless that costs this share of a run.
    const MARGIN: f64 = 1e-4;
    let layout = Layout::of(network);
    let (mut time, mut dropped) = (layout.time(&inputs), Vec::new());
    if time < INSTANT || network.runtime != Runtime::OnnxRuntime {
        return dropped;
    }
    loop {
        let (regions, before) = (layout.regions(&inputs), dropped.len());
        let singles =
            regions.iter().filter(|region| region.len() > 1).flat_map(|region| region.chunks(1));
        for layers in regions.iter().map(Vec::as_slice).chain(singles) {
            let mut tried = inputs.clone();
            layers.iter().for_each(|&layer| tried[layer] = Input::Float);
            let tried_time = layout.time(&tried);
            if tried_time < time * (1.0 - MARGIN) {
                (inputs, time) = (tried, tried_time);
                dropped.extend(layers);
            }
        }
        if dropped.len() == before {
            return dropped;
        }
    }
}

/// The codes of activations.
pub(super) fn input_grid(runtime: Runtime) -> Grid {
    if runtime == Runtime::TensorRt { Grid::I8_SYMMETRIC } else { Grid::U8 }
}

/// Whether the runtime can give each row of this layer's input a scale.
pub(super) fn can_scale_rows(network: &Network, layer: &Layer, options: &QuantizeOptions) -> bool {
    network.runtime == Runtime::OnnxRuntime && layer.kind == Kind::Product && !options.fast
}

pub(super) fn weights_of(layer: &Layer) -> Result<Weights<'_>> {
    Ok(Weights::new(layer.values(), layer.axis)?)
}

/// How to round a layer's weights.
pub(super) fn rounder(layer: &Layer, role: &Role, options: &QuantizeOptions) -> Result<Rounder> {
    let rounder = match options.blocks().filter(|_| role.weights == Precision::Int4) {
        Some(block) => {
            let grid = if options.runtime == Runtime::TensorRt {
                Grid::symmetric
            } else {
                Grid::asymmetric
            };
            Rounder::new(grid(-8, 7)?).block(block).search(!options.fast)
        }
        None if role.input == Input::Float || layer.is_depthwise() => {
            Rounder::new(Grid::I8_SYMMETRIC)
        }
        None => Rounder::new(Grid::I8_SYMMETRIC).bound_pairs(layer.positions()),
    };
    Ok(rounder.centred(layer.takes_bias))
}
