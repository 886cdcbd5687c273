//! What each layer's noise does to the model's outputs.

use std::collections::{BTreeSet, HashMap};

use qcalib_onnx::quantize::{Layout, Network, Plan};

use super::agreement::noise_at;
use super::fit::Fitted;
use super::reference::{Reference, totals};
use super::runs::Runs;
use crate::error::Result;
use crate::threads::try_map;

/// The float tensors of runs that are probed together may take this much, or those of one.
const BYTES_HELD: usize = 64 << 20;

/// For each layer, the noise at the worst output, over its power, with that layer alone quantized.
#[derive(Clone, Debug)]
pub(super) struct Effects {
    pub(super) noise: Vec<f64>,
    /// The runs that it was measured on: 0 for an estimate.
    pub(super) runs: usize,
}

impl Effects {
    /// Shares out the model's noise by each layer's own.
    pub(super) fn estimate(fitted: &Fitted, sqnr: f64) -> Self {
        let own = fitted
            .noise
            .iter()
            .zip(&fitted.plan.layers)
            .map(|(noise, plan)| noise.with(plan.input));
        let gain = noise_at(sqnr) / own.clone().sum::<f64>();
        Self { noise: own.map(|own| if own > 0.0 { own * gain } else { 0.0 }).collect(), runs: 0 }
    }

    /// How many runs to measure on: as many as `effort` float multiply-adds allow, and enough to
    /// see a few hundred values of each output, if four runs give that many.
    pub(super) fn affordable(
        network: &Network,
        plan: &Plan,
        reference: &Reference,
        effort: f64,
    ) -> usize {
        let probes = plan.layers.iter().filter(|layer| layer.weights.is_some()).count();
        let inputs = vec![Default::default(); plan.layers.len()];
        // A probe runs half of the model, as a rule.
        let per_run = probes as f64 / 2.0 * Layout::of(network).time(&inputs);
        ((effort / per_run) as usize).max(256_usize.div_ceil(reference.fewest_values()).min(4))
    }

    pub(super) fn measure(
        runs: &Runs,
        chosen: &[usize],
        network: &Network,
        plan: &Plan,
        reference: &Reference,
    ) -> Result<Self> {
        let _span = tracing::info_span!("weigh the layers").entered();
        let quantized =
            (0..plan.layers.len()).filter(|&layer| plan.layers[layer].weights.is_some());
        let probes = Vec::from_iter(quantized.map(|layer| (layer, network.frontier(layer))));
        let names =
            Vec::from_iter(BTreeSet::from_iter(probes.iter().flat_map(|(_, frontier)| frontier)));
        let bytes: usize = names.iter().map(|name| 4 * network.elements(name)).sum();
        let stage = runs.job.stage("weighing layers", (probes.len() * chosen.len()) as u64);
        let mut sums = vec![Vec::new(); plan.layers.len()];
        for together in chosen.chunks((BYTES_HELD / bytes.max(1)).max(1)) {
            let session = runs.session(&network.model, &names)?;
            let states = try_map(together.into(), |run| {
                let feed = runs.feed(run)?;
                let tensors = runs.blame(run, session.run(&feed.inputs))?;
                Ok((run, feed, HashMap::<_, _>::from_iter(names.iter().copied().zip(tensors))))
            })?;
            drop(session);
            let found = try_map(probes.iter().collect(), |(layer, frontier)| {
                let session = runs.whole(&network.alone(*layer, plan, frontier)?)?;
                let of_runs = states.iter().map(|(run, feed, tensors)| {
                    let given = frontier.iter().map(|name| &tensors[name]);
                    let inputs = Vec::from_iter(feed.inputs.iter().chain(given).cloned());
                    let outputs = runs.blame(*run, session.run(&inputs))?;
                    stage.advance(1)?;
                    reference.compare(*run, &outputs, &feed.padding, false)
                });
                Ok((*layer, of_runs.collect::<Result<Vec<_>>>()?))
            })?;
            found.into_iter().for_each(|(layer, of_runs)| sums[layer].extend(of_runs));
        }
        let worst = |of_runs| {
            let noises = totals(of_runs).into_iter().filter_map(|total| total.sqnr()).map(noise_at);
            // An output that is ruined outright must not drown the order of the other layers.
            noises.fold(0.0, f64::max).min(1e3)
        };
        Ok(Self { noise: sums.into_iter().map(worst).collect(), runs: chosen.len() })
    }
}
