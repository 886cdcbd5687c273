//! Saves the weights of inputs that would round to zero, which shows without any feeds.
//!
//! A feature in the hundreds of thousands has tiny weights, beside those of a feature in hundredths.
//! Lifting the tiny ones and shrinking their input keeps both, and does no harm if the input is small.

use super::draft::Draft;
use super::predict::column_powers;
use crate::network::Network;
use crate::plan::Precision;
use crate::site::{Kind, Site};
use crate::transform::Transform;
use crate::tuning;

pub(super) fn balance(network: &Network, draft: &mut Draft) {
    // A site that is no product undoes the factors in its restored weights, and so can have them
    // only if it multiplies in float.
    let undoes_in_weights = |&index: &usize| {
        let site = &network.sites[index];
        let is_suited = !matches!(site.kind, Kind::Product | Kind::Table) && site.groups == 1;
        is_suited && !draft.roles[index].is_integer()
    };
    let others = network.ties().into_iter().filter(|tie| tie.iter().all(undoes_in_weights));
    let sets = Vec::from_iter(others.chain(draft.operands.clone()));
    for sites in sets {
        let is_open = |&site: &usize| {
            !draft.roles[site].is_examined && draft.roles[site].weights != Precision::Float
        };
        let open = Vec::from_iter(
            sites.iter().filter(|site| is_open(site)).map(|&site| &network.sites[site]),
        );
        if let Some(factors) = lifts(&open) {
            draft.set_transform(&sites, Transform { factors, rotation: None });
        }
    }
}

/// A factor for each input of these sites, if the weights of any would be lost without.
fn lifts(sites: &[&Site]) -> Option<Vec<f32>> {
    let (inputs, positions) = (sites.first()?.inputs(), sites[0].positions);
    let mut codes = Vec::new();
    for site in sites {
        for output in site.sample_outputs(tuning::SAMPLED_OUTPUTS).chunks(inputs) {
            let reach =
                output.iter().fold(f32::MIN_POSITIVE, |most, weight| weight.abs().max(most));
            codes.extend(output.iter().map(|weight| weight / reach * f32::from(i8::MAX)));
        }
    }
    let per_channel = (codes.len() / inputs * positions) as f32;
    let powers = column_powers(&codes, inputs, per_channel);
    let sizes =
        Vec::from_iter(powers.chunks(positions).map(|taps| taps.iter().sum::<f32>().sqrt()));
    let usual = (sizes.iter().map(|size| size * size).sum::<f32>() / sizes.len() as f32).sqrt();
    let is_alive = |size: f32| size * tuning::MOST_LIFT > usual;
    let lift = |&size: &f32| if is_alive(size) { (usual / size).max(1.0) } else { 1.0 };
    let is_any_lost = sizes.iter().any(|&size| is_alive(size) && size < tuning::LOST_CODES);
    is_any_lost.then(|| sizes.iter().flat_map(|size| vec![lift(size); positions]).collect())
}
