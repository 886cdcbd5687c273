//! Finds the sites whose inputs may be of another size in use than in any feed.

use std::collections::{HashMap, HashSet};

use qcalib_plan::{Reason, Site};

use super::survey::Survey;
use crate::forms::Layer;
use crate::graph::Index;

/// The operators of a front end whose outputs grow and shrink with their inputs.
const PROPORTIONAL: &str = "Abs Add AveragePool Cast Concat Conv DFT Flatten Gather Identity \
    MatMul MaxPool Mul Neg Pad Pow ReduceL2 ReduceSum ReduceSumSquare Relu Reshape STFT Slice Split \
    Sqrt Squeeze Sub Transpose Unsqueeze";
/// A shorter signal is no sound. This is 16 ms at 16 kHz.
const FEWEST_SAMPLES: usize = 256;

/// For each site, why its range is unknown, if it is. `idle_inputs` are zero in every feed.
pub(super) fn unknown_ranges(
    index: &Index,
    (sites, layers): (&[Site], &[Layer]),
    survey: &Survey,
    idle_inputs: &[String],
) -> Vec<Option<Reason>> {
    let (idle, sound) = (dependents(index, idle_inputs), sound(index, (sites, layers), survey));
    let reason = |site: &Site| match idle.get(&*site.input) {
        Some(&input) => Some(Reason::IdleInput(input.into())),
        None => sound.contains(&*site.input).then_some(Reason::Waveform),
    };
    sites.iter().map(reason).collect()
}

/// For each tensor that is computed from one of these inputs of the model, that input.
fn dependents<'a>(index: &Index<'a>, inputs: &'a [String]) -> HashMap<&'a str, &'a str> {
    let mut found: HashMap<_, _> = inputs.iter().map(|name| (&**name, &**name)).collect();
    for node in index.nodes.iter().filter(|node| !node.is("Shape") && !node.is("Size")) {
        if let Some(input) = node.reads().iter().find_map(|name| found.get(name).copied()) {
            let of_bodies = node.subgraphs().flat_map(|body| &body.input).map(|port| port.name());
            found.extend(node.outputs().chain(of_bodies).map(|name| (name, input)));
        }
    }
    found
}

/// A waveform that the model takes, and all that is in proportion to it: up to the logarithm, the
/// normalisation or the bias that ends the front end.
fn sound<'a>(
    index: &Index<'a>,
    (sites, layers): (&[Site], &[Layer]),
    survey: &Survey,
) -> HashSet<&'a str> {
    let site_at: HashMap<_, _> = layers.iter().map(|layer| layer.node).zip(sites).collect();
    let (mut raw, mut sound) = (HashSet::<&str>::from_iter(index.inputs()), HashSet::new());
    for (at, node) in index.nodes.iter().enumerate() {
        let (site, first) = (site_at.get(&at), node.input_at(0).unwrap_or_default());
        let is_one_long_channel =
            matches!(survey.shape(first), Some(&[_, 1, samples]) if samples >= FEWEST_SAMPLES);
        if raw.contains(first) && (node.is("STFT") || node.is("Conv") && is_one_long_channel) {
            sound.insert(first);
        }
        let has_bias = site.is_some_and(|site| site.bias.iter().any(|&bias| bias != 0.0));
        if has_bias || !PROPORTIONAL.split_whitespace().any(|operator| node.is(operator)) {
            continue;
        }
        for tensors in [&mut raw, &mut sound] {
            if node.input.iter().any(|name| tensors.contains(&**name)) {
                tensors.extend(node.outputs());
            }
        }
    }
    sound
}
