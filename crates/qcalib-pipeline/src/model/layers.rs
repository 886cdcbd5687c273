//! What became of each layer, for the result.

use qcalib_plan::{Input, Precision, Target, Timing};

use super::planned::Planned;
use super::result::{LayerResult, OutputFigures, worst};

/// The sites, and then the large float constants that are none.
pub(super) fn results(
    planned: &Planned,
    outputs: &[OutputFigures],
    target: &Target,
) -> Vec<LayerResult> {
    let (network, outcome) = (planned.prepared.network(), &planned.outcome);
    let effects = worst(outputs).map(|output| outcome.effects(output.fidelity)).unwrap_or_default();
    let time_shares = Timing::new(network, target).shares(&outcome.plan);
    let of_site = |index: usize| {
        let (site, form) = (&network.sites[index], &outcome.plan.forms[index]);
        let effect =
            effects.get(index).copied().flatten().filter(|_| !outcome.is_from_made_up_inputs);
        let stores_weights = site.tie.is_none_or(|first| first == index);
        let weights = if stores_weights { site.axis.elements() } else { 0 };
        LayerResult {
            name: site.name.clone(),
            operator: site.operator.clone(),
            weights: form.weights(),
            activations: if form.input == Input::Float {
                Precision::Float
            } else {
                Precision::Int8
            },
            per_row: form.input == Input::PerRow,
            smoothing: if form.codes.is_some() { outcome.smoothing[index] } else { 0.0 },
            rotation: form.rotation().max(outcome.folded_rotations[index]),
            float_channels: 0,
            bytes: bytes(weights, form.weights()),
            time_share: planned.speed.map(|_| time_shares[index]),
            sqnr: effect.map(|effect| effect.fidelity),
            measured: effect.is_some_and(|effect| effect.is_measured),
            reason: form.reason.as_ref().map(ToString::to_string),
        }
    };
    let mut results = Vec::from_iter((0..network.sites.len()).map(of_site));
    for tensor in planned.prepared.unclaimed() {
        let is_taken = network.sites.iter().any(|site| site.name == tensor.name);
        results.push(LayerResult {
            name: if is_taken { format!("{} (constant)", tensor.name) } else { tensor.name },
            operator: tensor.operator,
            weights: Precision::Float,
            activations: Precision::Float,
            per_row: false,
            smoothing: 0.0,
            rotation: 0,
            float_channels: 0,
            bytes: bytes(tensor.values, Precision::Float),
            time_share: None,
            sqnr: None,
            measured: false,
            reason: Some("no rule quantizes this input of its operator".into()),
        });
    }
    results
}

fn bytes(weights: usize, precision: Precision) -> u64 {
    (weights as u64 * u64::from(precision.bits())).div_ceil(8)
}
