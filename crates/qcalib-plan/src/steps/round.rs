//! Turns weights into codes: against their Hessian (GPTQ, Frantar et al. 2022) where there are
//! feeds, and otherwise to nearest.

use std::collections::BTreeMap;
use std::sync::Arc;

use qcalib::Grid;
use qcalib::layer::{Hessian, Rounded, Rounder, Weights, bias_correction};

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
            let has_one_input = network.inputs_of(&sites).len() == 1;
            let round = |tie| round_tie(job, network, &draft.roles, tie, &hessians, has_one_input);
            ties_among(network, sites).map(round).collect::<Result<Vec<_>>>()
        })?;
        enter(draft, rounded.into_iter().flatten());
        Ok(())
    }
}

/// Rounds the `sites` that are to get codes and have none yet. With any site, `sites` must have all
/// that are tied to it.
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
        round_tie(job, network, &draft.roles, tie, &[], false)
    })?;
    enter(draft, rounded);
    Ok(())
}

fn ties_among(
    network: &Network,
    sites: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = Vec<usize>> {
    let mut ties = BTreeMap::<usize, Vec<usize>>::new();
    for site in sites {
        ties.entry(network.sites[site].tie.unwrap_or(site)).or_default().push(site);
    }
    ties.into_values()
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

/// `hessians` has one for each group, or is empty to round to nearest. The bias is corrected only
/// if they saw one input, since their mean is otherwise a blend of several.
pub(super) fn round_tie(
    job: Job,
    network: &Network,
    roles: &[Role],
    sites: Vec<usize>,
    hessians: &[Hessian],
    has_one_input: bool,
) -> Result<Tie> {
    let site = &network.sites[sites[0]];
    // The codes must suit the most demanding of their readers.
    let role = sites.iter().map(|&site| &roles[site]).find(|role| role.is_integer());
    let role = role.unwrap_or(&roles[sites[0]]);
    let round = || -> Result<(Codes, f64)> {
        let values = role.transform.weights(job.cpu, &site.weights, site.axis)?;
        let weights = Weights::new(&values, site.axis)?;
        let corrects_bias = job.request.uses(Technique::BiasCorrection)
            && site.takes_bias
            && site.tie.is_none()
            && has_one_input
            && !hessians.is_empty();
        let rounder = rounder(job, site, role)?.centred(corrects_bias);
        let rounder = rounder.least_scales(least_scales(network, roles, &sites));
        let (rounded, input_power) = match hessians.first() {
            Some(first) if job.request.uses(Technique::Gptq) => {
                let rounder = rounder.damping(Hessians::damping(site, first.rows()));
                let powers = Powers::of(hessians);
                (rounder.against(job.cpu, weights, hessians)?, powers.variance + powers.of_mean)
            }
            _ => (rounder.nearest(job.cpu, weights)?, 1.0),
        };
        let bias_shift = match corrects_bias {
            true => bias_shift(job, weights, &rounded, hessians)?,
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

/// The mean error of rounding, but only as much of it as is not chance: the square of a mean of
/// `n` rows is too large by their variance over `n` (James and Stein 1961).
fn bias_shift(
    job: Job,
    weights: Weights,
    rounded: &Rounded<i8>,
    hessians: &[Hessian],
) -> Result<Vec<f32>> {
    let (powers, rows) = (Powers::of(hessians), hessians[0].rows() as f64);
    let chance = powers.variance / (rows - 1.0) / powers.of_mean;
    if chance.is_nan() || chance >= 1.0 {
        return Ok(Vec::new());
    }
    let means = hessians.iter().flat_map(Hessian::mean);
    let trusted = Vec::from_iter(means.map(|mean| mean * (1.0 - chance) as f32));
    Ok(bias_correction(job.cpu, weights, &rounded.restore(), &trusted)?)
}

/// The two parts of an input's power, as a mean over the inputs.
struct Powers {
    variance: f64,
    of_mean: f64,
}

impl Powers {
    fn of(hessians: &[Hessian]) -> Self {
        let (mut variance, mut of_mean, mut inputs) = (0.0, 0.0, 0);
        for hessian in hessians {
            let means = hessian.mean();
            let variances = (0..means.len()).filter_map(|input| hessian.covariance(input, input));
            variance += variances.map(|variance| f64::from(variance.max(0.0))).sum::<f64>();
            of_mean += squares(&means);
            inputs += means.len();
        }
        Self { variance: variance / inputs as f64, of_mean: of_mean / inputs as f64 }
    }
}
