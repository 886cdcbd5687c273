//! Gives each site the fastest form that it may have, before anything is known of its noise.

use std::sync::Arc;

use super::draft::{Draft, Job, Role};
use crate::error::{Context, Error, Result};
use crate::network::Network;
use crate::placement::Placement;
use crate::plan::{Input, Precision, Reason};
use crate::request::Technique;
use crate::site::{Kind, Site};
use crate::timing::Timing;
use crate::tuning;

pub(super) fn assign(job: Job, network: &Network) -> Result<Draft> {
    let sites = &network.sites;
    let mut roles = vec![Role::in_float(Precision::Float, None); sites.len()];
    for tie in network.ties() {
        let first = &sites[tie[0]];
        if first.untouchable.is_none() && !is_finite(&first.weights) {
            return Err(Error::NonFinite).at(|| format!("the weights of {}", first.name));
        }
        let tied = Vec::from_iter(tie.iter().map(|&index| &sites[index]));
        for &index in &tie {
            roles[index] = role(job, &sites[index], &tied);
        }
    }
    let mut draft = Draft {
        roles,
        operands: network.operands(),
        weights: network.weights(),
        scales: Arc::default(),
    };
    widen_head(job, network, &mut draft);
    drop_slower_sites(job, network, &mut draft);
    spare_negligible_weights(network, &mut draft);
    Ok(draft)
}

/// Without an early exit, so that the compiler can make vectors of it.
fn is_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |all, x| all & x.is_finite())
}

/// `tied` are all sites with its weights, itself among them.
fn role(job: Job, site: &Site, tied: &[&Site]) -> Role {
    if let Some(reason) = &site.untouchable {
        return Role::in_float(Precision::Float, Some(reason.clone()));
    }
    match job.request.int4_block {
        Some(block) => int4_role(job, site, tied, block),
        None => int8_role(job, site, tied),
    }
}

fn int8_role(job: Job, site: &Site, tied: &[&Site]) -> Role {
    let has_feeds = !job.split.held_out.is_empty();
    let obstacle = match lacking_kernel(job, site) {
        Some(reason) => Some(reason),
        None if job.request.weights_only => Some(Reason::WeightsOnly),
        None if site.inputs() > tuning::MOST_SUMMED => Some(Reason::Overflow),
        // What no run has tried must not be trusted with integers.
        None if !has_feeds => Some(Reason::NoFeeds),
        None if tied.iter().all(|twin| twin.traffic.is_none()) => Some(Reason::Unreached),
        None => None,
    };
    let mut role = Role::in_float(Precision::Int8, obstacle.clone());
    if obstacle.is_some() {
        return role;
    }
    role.form.input = Input::Fixed;
    role.can_fix_scale = true;
    role.can_scale_rows = site.is_product()
        && job.request.target.row_scales
        && job.request.uses(Technique::RowScales);
    role.noise.per_row = tuning::UNSEEN_ROW_NOISE;
    if let Some(reason) = unknown_range(job, site) {
        role.distrust_range(reason);
    } else if role.can_scale_rows && job.split.fitting.len() < tuning::RUNS_FOR_A_FIXED_SCALE {
        (role.can_fix_scale, role.form.input) = (false, Input::PerRow);
    }
    role
}

fn int4_role(job: Job, site: &Site, tied: &[&Site], block: usize) -> Role {
    let shorter = std::iter::successors(Some(block), |block| Some(block / 2));
    let fits =
        |&block: &usize| job.request.target.ragged_blocks || site.inputs().is_multiple_of(block);
    let block = shorter.take_while(|&block| block >= tuning::SHORTEST_INT4_BLOCK).find(fits);
    let reason = match block {
        _ if !site.is_product() => lacking_kernel(job, site).unwrap_or(Reason::NoInt4),
        _ if !tied.iter().all(|twin| twin.is_product()) => {
            return widened_role(job, site, tied, Reason::SharedWithTable);
        }
        None => Reason::Ragged,
        Some(block) => return Role { block, ..Role::in_float(Precision::Int4, None) },
    };
    Role::in_float(Precision::Int8, Some(reason))
}

/// A product with 8-bit weights, among others with 4. In float it would take longer than all of
/// those, so it scales its rows at run time, as they do.
fn widened_role(job: Job, site: &Site, tied: &[&Site], reason: Reason) -> Role {
    let mut role = int8_role(job, site, tied);
    role.distrust_range(reason.clone());
    role.form.reason = Some(reason);
    role
}

fn lacking_kernel(job: Job, site: &Site) -> Option<Reason> {
    let why = match site.kind {
        Kind::Other(why) => why,
        Kind::Table => "it only looks rows up",
        Kind::Transposed if !job.request.target.transposed_kernel => {
            "the runtime has no integer kernel for it"
        }
        _ => return None,
    };
    Some(Reason::Unsuited(why.into()))
}

/// Why the feeds cannot show the range of a site's input.
fn unknown_range(job: Job, site: &Site) -> Option<Reason> {
    match &site.unknown_range {
        _ if job.split.is_made_up => Some(Reason::NoFeeds),
        _ if job.split.fitting.is_empty() => Some(Reason::OneFeed),
        _ if site.traffic.is_none() => Some(Reason::Unreached),
        reason => reason.clone(),
    }
}

/// Leaves in float the sites that gain less from integers than it costs to convert their tensors.
fn drop_slower_sites(job: Job, network: &Network, draft: &mut Draft) {
    let target = &job.request.target;
    let timing = Timing::new(network, target);
    let mut inputs = draft.inputs();
    let is_quick = timing.of_inputs(&inputs) < tuning::INSTANT;
    let is_streaming =
        is_quick && network.carries_state && draft.weights >= tuning::FEWEST_STREAMING_WEIGHTS;
    // A quick model that does not stream is for batches or for a small device, where integers pay.
    // A runtime without coded outputs decides for itself where to convert.
    if is_quick && !is_streaming || !target.coded_outputs {
        return;
    }
    for (site, input) in inputs.iter_mut().enumerate() {
        let dispatching = if is_streaming { timing.most_dispatching(site) } else { 0.0 };
        let is_slower = timing.site(site, *input) + dispatching > timing.site(site, Input::Float);
        if network.sites[site].is_product() && is_slower {
            *input = Input::Float;
        }
    }
    let mut time = timing.of_inputs(&inputs);
    for sweep in 0..tuning::MOST_SWEEPS {
        let regions = Placement::of(network, target, &inputs).regions(network);
        let mut singles =
            regions.iter().filter(|region| region.len() > 1).flatten().collect::<Vec<_>>();
        // A region frays from its ends, one site after another.
        if sweep % 2 == 1 {
            singles.reverse();
        }
        let singles = singles.into_iter().map(std::slice::from_ref);
        for sites in regions.iter().map(Vec::as_slice).chain(singles) {
            let mut tried = inputs.clone();
            sites.iter().for_each(|&site| tried[site] = Input::Float);
            let tried_time = timing.of_inputs(&tried);
            if tried_time < time * (1.0 - tuning::LEAST_SAVING) {
                (inputs, time) = (tried, tried_time);
            }
        }
    }
    for (role, input) in draft.roles.iter_mut().zip(inputs) {
        if role.form.input != input {
            role.keep_input_in_float(Reason::Slower);
        }
    }
}

fn spare_negligible_weights(network: &Network, draft: &mut Draft) {
    let of_model = (draft.weights as f64 * tuning::NEGLIGIBLE_SHARE) as usize;
    let most = of_model.min(tuning::NEGLIGIBLE_WEIGHTS);
    for (role, site) in draft.roles.iter_mut().zip(&network.sites) {
        let is_negligible = site.axis.elements() < most && site.tie.is_none();
        if is_negligible && role.weights == Precision::Int8 && !role.is_integer() {
            *role = Role::in_float(Precision::Float, Some(Reason::Few));
        }
    }
}

/// The noise of the layer that makes a model's scores reaches them undamped, and a language model
/// has so many that the wrong one comes out on top.
fn widen_head(job: Job, network: &Network, draft: &mut Draft) {
    let sites = &network.sites;
    let Some(last) = sites.iter().rposition(Site::is_product) else { return };
    let in_int4 = draft.roles.iter().filter(|role| role.weights == Precision::Int4).count();
    let outputs = sites[last].outputs();
    let is_head =
        sites[last].is_like_a_head() && sites.iter().all(|site| site.outputs() <= outputs);
    // With so few layers in 4 bits, widening one would undo much of what was asked for.
    if !is_head || in_int4 <= 2 || draft.roles[last].weights != Precision::Int4 {
        return;
    }
    let tie = network.tie_of(last);
    let tied = Vec::from_iter(tie.iter().map(|&index| &sites[index]));
    for index in tie {
        draft.roles[index] = widened_role(job, &sites[index], &tied, Reason::Head);
    }
}
