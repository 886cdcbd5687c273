//! Finds a model's sites, by asking each node's rule.

use std::collections::{HashMap, HashSet};

use qcalib::Axis;
use qcalib_plan::{Floats, Kind, Reason, Site};

use super::ties::tie;
use crate::element::Element;
use crate::error::{Error, Result, ensure};
use crate::forms::{Layer, Slot};
use crate::graph::{Index, per_channel};
use crate::proto::NodeProto;
use crate::rules::{Bias, Claim, rule_for};
use crate::tensor::Tensor;

/// Stored floats that no rule claims are listed if they have this many values, or a hundredth of
/// all and [`FEWEST_LISTED`].
const ALWAYS_LISTED: usize = 1 << 16;
const FEWEST_LISTED: usize = 1 << 10;

/// A large stored tensor of floats that is the weights of no site, and so stays as it is.
#[derive(Clone, Debug)]
pub struct Unclaimed {
    /// The tensor's name.
    pub name: String,
    /// That of its first reader.
    pub operator: String,
    /// How many values it has.
    pub values: usize,
}

/// The sites in the order of the nodes, and where each is.
pub(super) fn sites(index: &Index) -> Result<(Vec<Site>, Vec<Layer>)> {
    let (mut sites, mut layers) = (Vec::new(), Vec::new());
    for (at, node) in index.nodes.iter().enumerate() {
        let Some(rule) = rule_for(node) else { continue };
        for claim in (rule.claims)(node, index) {
            if let Some((site, layer)) = site(index, at, claim).map_err(|error| error.at(node))? {
                sites.push(site);
                layers.push(layer);
            }
        }
    }
    make_names_distinct(&mut sites);
    keep_weights_that_others_read(index, &mut sites, &layers);
    tie(&mut sites, &layers);
    Ok((sites, layers))
}

/// The floats of a tensor, for the planner.
struct Weights(Tensor);

impl AsRef<[f32]> for Weights {
    fn as_ref(&self) -> &[f32] {
        self.0.as_floats().unwrap_or_default()
    }
}

fn site(index: &Index, at: usize, claim: Claim) -> Result<Option<(Site, Layer)>> {
    let node = index.nodes[at];
    let shape = index.weight_shape(node, claim.weight_slot);
    let stored = index.stored_at(node, claim.weight_slot);
    let input = node.input_at(claim.input_slot).filter(|input| !index.stored.contains_key(input));
    let (Some(shape), Some(stored), Some(input), Some(output)) =
        (shape, stored, input, node.outputs().next())
    else {
        return Ok(None);
    };
    let count = |axes: &[usize]| axes.iter().product::<usize>();
    let axes = claim.output_axes;
    let outputs = count(&shape[axes.clone()]);
    let axis = Axis::new(count(&shape[..axes.start]), outputs, count(&shape[axes.end..]));
    let groups = usize::try_from(claim.groups).unwrap_or(0);
    ensure!(groups > 0 && outputs.is_multiple_of(groups), "its groups do not fit its weights");

    let bias = bias(index, at, claim.bias, outputs);
    let kind = match (claim.bias, &bias) {
        (Bias::Input(_), None) => Kind::Other("its bias is not a stored list"),
        _ => claim.kind,
    };
    let untouchable = match stored.element() {
        _ if index.is_kept(node) => Some(Reason::Kept),
        Element::F32 => claim.untouchable.map(|why| Reason::Unsuited(why.into())),
        element => Some(Reason::Unsuited(format!("its weights are {element}"))),
    };
    let (weights, (bias_slot, bias)) = (stored.to_tensor()?, bias.unzip());
    let has_filter = matches!(kind, Kind::Convolution(_) | Kind::Transposed);
    let site = Site {
        name: format!("{}{}", node.label(), claim.part),
        operator: node.op_type().into(),
        input: input.into(),
        weights: Floats::new(Weights(weights.clone())),
        axis: axis.map_err(|error| Error::Invalid(error.to_string()))?,
        positions: if has_filter { count(&shape[2..]) } else { 1 },
        bias: bias.unwrap_or_default(),
        takes_bias: bias_slot.is_some(),
        tie: None,
        traffic: None,
        unknown_range: None,
        kind,
        untouchable,
        groups,
    };
    let layer = Layer {
        node: at,
        weight_slot: claim.weight_slot,
        weights_name: stored.name().into(),
        output_axes: axes,
        output: output.into(),
        bias: bias_slot,
        weights,
    };
    Ok(Some((site, layer)))
}

/// Where the bias is or would go, and its values.
fn bias(index: &Index, at: usize, bias: Bias, outputs: usize) -> Option<(Slot, Vec<f32>)> {
    let node: &NodeProto = index.nodes[at];
    let (slot, stored) = match bias {
        Bias::None => return None,
        Bias::Input(input) if node.input_at(input).is_none() => {
            return Some((Slot { node: at, input }, Vec::new()));
        }
        Bias::Input(input) => (Slot { node: at, input }, index.floats(node, input)?),
        Bias::NextAdd => {
            let (add_at, add) = index.sole_reader(node.output_at(0)?)?;
            let (input, stored) = index.constant_operand(add).filter(|_| add.is("Add"))?;
            (Slot { node: add_at, input }, stored)
        }
    };
    Some((slot, per_channel(&stored, 1, 0, outputs)?))
}

/// Nodes' names may repeat.
fn make_names_distinct(sites: &mut [Site]) {
    let mut uses = HashMap::new();
    for site in sites {
        while let Some(count) = uses.get_mut(&site.name) {
            *count += 1;
            site.name = format!("{} ({count})", site.name);
        }
        uses.insert(site.name.clone(), 1);
    }
}

/// Their floats would stay beside the codes, and make the model larger.
fn keep_weights_that_others_read(index: &Index, sites: &mut [Site], layers: &[Layer]) {
    let claimed: HashSet<_> =
        layers.iter().map(|layer| (layer.node, &*layer.weights_name)).collect();
    for (site, layer) in sites.iter_mut().zip(layers).filter(|(site, _)| site.untouchable.is_none())
    {
        let name = &*layer.weights_name;
        if let Some(&other) = index.readers(name).iter().find(|&&at| !claimed.contains(&(at, name)))
        {
            let operator = index.nodes[other].op_type();
            site.untouchable =
                Some(Reason::Unsuited(format!("a {operator} node needs its weights in float")));
        }
    }
}

/// In the order of their first readers.
pub(super) fn unclaimed(index: &Index, layers: &[Layer]) -> Vec<Unclaimed> {
    let mut seen: HashSet<_> = layers.iter().map(|layer| &*layer.weights_name).collect();
    let mut found = Vec::new();
    for node in &index.nodes {
        for (slot, name) in node.input.iter().enumerate() {
            if let Some(shape) = index.weight_shape(node, slot).filter(|_| seen.insert(name)) {
                let operator = node.op_type().into();
                found.push(Unclaimed {
                    name: name.clone(),
                    operator,
                    values: shape.iter().product(),
                });
            }
        }
    }
    let of_sites = layers.iter().map(|layer| layer.weights.len());
    let all: usize = of_sites.chain(found.iter().map(|tensor| tensor.values)).sum();
    found.retain(|tensor| tensor.values >= (all / 100).clamp(FEWEST_LISTED, ALWAYS_LISTED));
    found
}
