//! Turns weights into codes: against their Hessian (GPTQ, Frantar et al. 2022) where there are
//! feeds, and otherwise to nearest.

use std::collections::BTreeSet;
use std::sync::Arc;

use qcalib::Grid;
use qcalib::layer::{Hessian, Rounder, Weights};

use super::bias::{self, Powers};
use super::draft::{Draft, Job, Role};
use crate::error::{Context, Result};
use crate::network::Network;
use crate::plan::{Codes, Precision};
use crate::request::Technique;
use crate::site::Site;
use crate::subject::{Watcher, each};
use crate::supervisor::try_map;
use crate::tuning;
use crate::watch::{Hessians, squares};

/// The codes of sites that share their weights.
pub(super) struct Tie {
    sites: Vec<usize>,
    pub(super) codes: Arc<Codes>,
    noise: f64,
}

/// For each pass over the feeds, the sets of sites that share a Hessian. There is at least one pass,
/// and as many as keep the Hessians within the memory of the weights.
pub(super) fn passes(job: Job, network: &Network, draft: &Draft) -> Vec<Vec<Vec<usize>>> {
    let mut passes = vec![Vec::new()];
    if !job.can_fit(Technique::Gptq) && !job.can_fit(Technique::BiasCorrection) {
        return passes;
    }
    let is_lone_convolution = |&index: &usize| {
        let (site, role) = (&network.sites[index], &draft.roles[index]);
        site.is_convolution() && site.tie.is_none() && role.transform.factors.is_empty()
    };
    let convolutions = (0..network.sites.len()).filter(is_lone_convolution).map(|site| vec![site]);
    let mut sets = Vec::from_iter(convolutions.chain(draft.operands.iter().cloned()));
    sets.iter_mut()
        .for_each(|set| set.retain(|&site| draft.roles[site].weights != Precision::Float));
    sets.retain(|set| !set.is_empty());
    sets.sort_unstable();

    let budget = size_of::<f32>() as u64 * draft.weights as u64 + tuning::SPARE_HESSIAN_BYTES;
    let mut used = 0;
    for set in sets {
        let bytes = Hessians::bytes(&network.sites[set[0]]);
        if used > 0 && used + bytes > budget {
            passes.push(Vec::new());
            used = 0;
        }
        used += bytes;
        passes.last_mut().expect("there is a pass").push(set);
    }
    passes
}

/// The Hessians of one pass, each with the sites that it is for.
pub(super) struct Batch<'a>(Vec<(Vec<usize>, Hessians<'a>)>);

impl<'a> Batch<'a> {
    pub(super) fn new(
        job: Job,
        network: &'a Network,
        draft: &Draft,
        sets: Vec<Vec<usize>>,
    ) -> Self {
        let with_hessians = |sites: Vec<usize>| {
            let (first, transform) =
                (&network.sites[sites[0]], draft.roles[sites[0]].transform.clone());
            let runs = job.split.fitting.len();
            let hessians = Hessians::new(first, network.inputs_of(&sites), transform, runs);
            (sites, hessians)
        };
        Self(sets.into_iter().map(with_hessians).collect())
    }

    pub(super) fn watchers(&mut self) -> impl Iterator<Item = &mut dyn Watcher> {
        each(self.0.iter_mut().map(|(_, hessians)| hessians))
    }

    pub(super) fn round(self, job: Job, network: &Network, draft: &mut Draft) -> Result<()> {
        let _span = tracing::info_span!("round").entered();
        let stage = job.stage("rounding", self.0.len());
        let rounded = try_map(self.0, |(sites, hessians)| {
            let hessians = hessians.finish(job.cpu)?;
            stage.advance(1)?;
            let inputs = network.inputs_of(&sites);
            let round = |tie| round_tie(job, network, &draft.roles, tie, &hessians, &inputs);
            ties_among(network, sites).map(round).collect::<Result<Vec<_>>>()
        })?;
        enter(draft, rounded.into_iter().flatten());
        Ok(())
    }
}

/// Rounds the `sites` that are to get codes and have none yet, and those that are tied to them.
pub(super) fn round_to_nearest(
    job: Job,
    network: &Network,
    draft: &mut Draft,
    sites: Vec<usize>,
) -> Result<()> {
    let _span = tracing::info_span!("round to nearest").entered();
    let is_waiting = |&site: &usize| {
        draft.roles[site].weights != Precision::Float && draft.roles[site].form.codes.is_none()
    };
    let ties = Vec::from_iter(ties_among(network, sites.into_iter().filter(is_waiting)));
    let stage = job.stage("rounding", ties.len());
    let rounded = try_map(ties, |tie| {
        stage.advance(1)?;
        round_tie(job, network, &draft.roles, tie, &[], &[])
    })?;
    enter(draft, rounded);
    Ok(())
}

fn ties_among(
    network: &Network,
    sites: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = Vec<usize>> {
    let first = |site: usize| network.sites[site].tie.unwrap_or(site);
    let firsts = BTreeSet::from_iter(sites.into_iter().map(first));
    firsts.into_iter().map(|site| network.tie_of(site))
}

fn enter(draft: &mut Draft, rounded: impl IntoIterator<Item = Tie>) {
    for Tie { sites, codes, noise } in rounded {
        for site in sites {
            draft.roles[site].form.codes = Some(codes.clone());
            draft.roles[site].noise.weights = noise;
        }
    }
}

/// How to round a site's weights.
pub(super) fn rounder(job: Job, site: &Site, role: &Role) -> Result<Rounder> {
    let target = &job.request.target;
    if role.weights == Precision::Int4 {
        let grid = if target.int4_zero_points { Grid::asymmetric } else { Grid::symmetric };
        let searches = job.request.uses(Technique::Gptq);
        return Ok(Rounder::new(grid(-8, 7)?).block(role.block).search(searches));
    }
    let rounder = Rounder::new(Grid::I8_SYMMETRIC);
    let adds_pairs = role.is_integer() && target.saturates && !site.is_depthwise();
    Ok(if adds_pairs { rounder.bound_pairs(site.positions) } else { rounder })
}

/// `hessians` has one for each group, or is empty to round to nearest. They have seen `inputs`.
pub(super) fn round_tie(
    job: Job,
    network: &Network,
    roles: &[Role],
    sites: Vec<usize>,
    hessians: &[Hessian],
    inputs: &[String],
) -> Result<Tie> {
    let site = &network.sites[sites[0]];
    // The codes must suit the most demanding of their readers.
    let demands = |&index: &usize| (roles[index].is_integer(), network.sites[index].is_product());
    let reader = sites.iter().copied().rev().max_by_key(demands).unwrap_or(sites[0]);
    let role = &roles[reader];
    let round = || -> Result<(Codes, f64)> {
        let values = role.transform.weights(job.cpu, &site.weights, site.axis)?;
        let weights = Weights::new(&values, site.axis)?;
        let corrects_bias = job.request.uses(Technique::BiasCorrection)
            && !hessians.is_empty()
            && bias::can_be_corrected(network, &sites, role, inputs)
            && bias::needs_correction(job, &network.sites[reader], hessians);
        let rounder = rounder(job, site, role)?.centred(corrects_bias);
        let rounder = rounder.least_scales(least_scales(network, roles, &sites));
        let (rounded, input_power) = match hessians.first() {
            Some(first) if job.request.uses(Technique::Gptq) => {
                let damping = Hessians::damping(&network.sites[reader], first.rows());
                let rounder = rounder.damping(damping);
                let powers = Powers::of(hessians);
                (rounder.against(job.cpu, weights, hessians)?, powers.variance + powers.of_mean)
            }
            _ => (rounder.nearest(job.cpu, weights)?, 1.0),
        };
        let bias_shift = match corrects_bias {
            true => bias::shift(job, weights, &rounded, hessians)?,
            false => Vec::new(),
        };
        let signal = input_power * squares(&values);
        let noise = if signal > 0.0 { rounded.noise() / signal } else { 0.0 };
        let transform = role.transform.clone();
        Ok((Codes { rounded, precision: role.weights, transform, bias_shift }, noise))
    };
    let (codes, noise) = round().at(|| format!("the weights of {}", site.name))?;
    Ok(Tie { sites, codes: Arc::new(codes), noise })
}

/// For each output, the least scale that keeps the scale of its sums a normal number, and on which
/// its bias leaves room in an `i32`.
fn least_scales(network: &Network, roles: &[Role], sites: &[usize]) -> Vec<f32> {
    let mut floors = vec![0.0_f32; network.sites[sites[0]].outputs()];
    for &site in sites.iter().filter(|&&site| roles[site].can_fix_scale) {
        let (bias, input_step) = (&network.sites[site].bias, roles[site].form.scale.step);
        for (output, floor) in floors.iter_mut().enumerate() {
            let for_bias = bias.get(output).map_or(0.0, |bias| bias.abs() / tuning::BIAS_REACH);
            *floor = floor.max(for_bias.max(tuning::LEAST_SUM_SCALE) / input_step);
        }
    }
    floors
}
