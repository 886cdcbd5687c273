//! Measures what each layer's noise does to the model's outputs.
//!
//! A layer is a set of sites that are weighed as one: in the search, those that share their weights.

use std::ops::Range;

use super::draft::{Draft, Job};
use crate::error::Result;
use crate::fidelity::{decibels, noise_at};
use crate::network::Network;
use crate::outcome::Effect;
use crate::plan::Plan;
use crate::subject::Runnable;
use crate::timing::Timing;
use crate::tuning;

/// Layers in their order.
#[derive(Clone, Debug)]
pub(super) struct Effects {
    pub(super) layers: Vec<Layer>,
    /// The runs that they were measured on: 0 for a prediction.
    pub(super) runs: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Layer {
    pub(super) sites: Vec<usize>,
    /// What its sites add to their own outputs. It is never 0.
    own_noise: f64,
    /// The noise at the worst output, over its power, for each unit of that.
    pub(super) gain: f64,
    is_measured: bool,
}

/// Neighbouring layers that were probed together, and the noise that they caused.
struct Probed {
    layers: Range<usize>,
    noise: f64,
}

impl Layer {
    /// One that is not weighed yet, as if its noise reached the outputs as it is.
    pub(super) fn new(sites: Vec<usize>, own_noise: f64) -> Self {
        Self { sites, own_noise: own_noise.max(f64::EPSILON), gain: 1.0, is_measured: false }
    }

    fn noise(&self) -> f64 {
        self.gain * self.own_noise
    }
}

impl Effects {
    /// The sets of tied sites that have codes, before they are weighed.
    pub(super) fn predicted(network: &Network, draft: &Draft) -> Self {
        let layer = |sites: Vec<usize>| {
            let own_noise: f64 = sites.iter().map(|&site| draft.roles[site].noise()).sum();
            Layer::new(sites, own_noise)
        };
        let has_codes = |tie: &Vec<usize>| draft.roles[tie[0]].form.codes.is_some();
        Self { layers: network.ties().into_iter().filter(has_codes).map(layer).collect(), runs: 0 }
    }

    /// Measures them on as many held-out runs as `effort` float multiply-adds allow. Returns false,
    /// and does nothing, if those are no more than before.
    pub(super) fn measure(
        &mut self,
        job: Job,
        subject: &dyn Runnable,
        plan: &Plan,
        effort: f64,
    ) -> Result<bool> {
        let (network, count) = (subject.network(), self.layers.len());
        let time = Timing::new(network, &job.request.target).in_float();
        let is_tiny = time < tuning::TINY_LAYER * count as f64;
        let probes =
            count.min(if is_tiny { tuning::MOST_TINY_PROBES } else { tuning::MOST_PROBES });
        // A probe runs half of the model, as a rule.
        let affordable = (effort / (probes as f64 / 2.0 * time)) as usize;
        let for_values = tuning::FEWEST_PROBED_VALUES.div_ceil(network.smallest_output.max(1));
        let runs = affordable.max(for_values.min(tuning::MOST_RUNS_FOR_VALUES));
        let runs = runs.min(tuning::MOST_PROBED_RUNS).min(job.split.held_out.len());
        if runs <= self.runs || count == 0 {
            return Ok(false);
        }
        let _span = tracing::info_span!("weigh the layers", runs, probes).entered();
        let chosen = &job.split.held_out[..runs];
        let probe = |ranges: Vec<Range<usize>>| -> Result<Vec<Probed>> {
            let sites_of = |range: &Range<usize>| {
                self.layers[range.clone()].iter().flat_map(|layer| layer.sites.clone()).collect()
            };
            let found =
                subject.probe(plan, &Vec::from_iter(ranges.iter().map(sites_of)), chosen)?;
            let noises = found
                .iter()
                .map(|closeness| noise_at(closeness.fidelity()).min(tuning::RUINOUS_NOISE));
            Ok(ranges
                .into_iter()
                .zip(noises)
                .map(|(layers, noise)| Probed { layers, noise })
                .collect())
        };
        let mut sets = probe(split(0..count, probes).collect())?;
        for _ in 0..tuning::MOST_SPLITS {
            let loud = tuning::LOUD_SET * sets.iter().map(|set| set.noise).sum::<f64>();
            let to_split = sets.extract_if(.., |set| set.layers.len() > 1 && set.noise > loud);
            let parts =
                Vec::from_iter(to_split.flat_map(|set| split(set.layers, tuning::SPLIT_INTO)));
            if parts.is_empty() {
                break;
            }
            sets.extend(probe(parts)?);
        }
        for Probed { layers, noise } in sets {
            let layers = &mut self.layers[layers];
            let gain = noise / layers.iter().map(|layer| layer.own_noise).sum::<f64>();
            let is_measured = layers.len() == 1;
            layers
                .iter_mut()
                .for_each(|layer| (layer.gain, layer.is_measured) = (gain, is_measured));
        }
        self.runs = runs;
        Ok(true)
    }

    /// Whether one layer was found to cause more noise than all others, which more runs would not change.
    pub(super) fn has_a_culprit(&self) -> bool {
        let noises = self.layers.iter().map(Layer::noise);
        self.runs > 0 && 2.0 * noises.clone().fold(0.0, f64::max) > noises.sum()
    }

    /// For each site, the effect of its layer. Empty if nothing was measured.
    pub(super) fn of_sites(&self, network: &Network) -> Vec<Option<Effect>> {
        if self.runs == 0 {
            return Vec::new();
        }
        let mut effects = vec![None; network.sites.len()];
        for layer in &self.layers {
            let effect =
                Effect { fidelity: decibels(layer.noise()), is_measured: layer.is_measured };
            layer.sites.iter().for_each(|&site| effects[site] = Some(effect));
        }
        effects
    }
}

/// Whether probes see enough values to show that a layer hardly matters. A classifier's few scores
/// do not: in a sample near the border between two classes, a layer may matter 20 dB more.
pub(super) fn can_be_trusted(job: Job, network: &Network) -> bool {
    let runs = job.split.held_out.len().min(tuning::MOST_RUNS_FOR_VALUES);
    runs * network.smallest_output >= tuning::FEWEST_PROBED_VALUES
}

/// Up to `parts` ranges of about equal length, none of them empty.
fn split(whole: Range<usize>, parts: usize) -> impl Iterator<Item = Range<usize>> {
    let parts = parts.min(whole.len());
    let start = move |part: usize| whole.start + part * whole.len() / parts;
    (0..parts).map(move |part| start(part)..start(part + 1))
}
