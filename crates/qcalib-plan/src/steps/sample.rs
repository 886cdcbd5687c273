//! A first pass over some feeds, for the channels of the tensors that may be smoothed or rotated.

use std::collections::{BTreeMap, HashMap};

use super::draft::{Draft, Job};
use crate::error::Result;
use crate::network::Network;
use crate::placement::Placement;
use crate::plan::Precision;
use crate::request::Technique;
use crate::subject::{Group, Subject, each};
use crate::timing::Timing;
use crate::tuning;
use crate::watch::{Channels, Rounding};

#[derive(Default)]
pub(super) struct Sample {
    /// The subject's groups that are worth smoothing, each with its index among all.
    pub(super) groups: Vec<(usize, Group)>,
    /// The inputs of products, by the index of their operand.
    pub(super) operands: BTreeMap<usize, Channels>,
    /// The groups' other tensors that are rounded or read, by name and axis.
    pub(super) tensors: BTreeMap<(String, usize), Channels>,
}

impl Sample {
    pub(super) fn take(job: Job, subject: &dyn Subject, draft: &Draft) -> Result<Self> {
        let mut sample = Self::default();
        let smooths = job.can_fit(Technique::Smoothing);
        if !smooths && !job.can_fit(Technique::Rotation) {
            return Ok(sample);
        }
        let _span = tracing::info_span!("sample").entered();
        let runs =
            &job.split.fitting[..job.split.fitting.len().min(wanted_runs(job, subject.network()))];
        sample.watch_operands(subject, draft, runs.len());
        if smooths {
            sample.watch_groups(job, subject, draft, runs.len());
        }
        let watchers = each(sample.operands.values_mut().chain(sample.tensors.values_mut()));
        let watchers = Vec::from_iter(watchers);
        if !watchers.is_empty() {
            subject.observe("sampling", runs, watchers)?;
        }
        Ok(sample)
    }

    fn watch_operands(&mut self, subject: &dyn Subject, draft: &Draft, runs: usize) {
        let network = subject.network();
        for (index, sites) in draft.operands.iter().enumerate() {
            let roles = || sites.iter().map(|&site| &draft.roles[site]);
            let rounding = match roles().find(|role| role.is_integer()) {
                Some(role) if role.can_scale_rows => Rounding::PerRow,
                Some(_) => Rounding::Fixed,
                None if roles().all(|role| role.weights == Precision::Float) => continue,
                None => Rounding::None,
            };
            let (tensors, width) = (network.inputs_of(sites), network.sites[sites[0]].inputs());
            self.operands.insert(index, Channels::new(tensors, None, width, rounding, runs));
        }
    }

    fn watch_groups(&mut self, job: Job, subject: &dyn Subject, draft: &Draft, runs: usize) {
        let network = subject.network();
        let placement = Placement::of(network, &job.request.target, &draft.inputs());
        // For each tensor that gets codes, whether it exists only as those.
        let coded = placement.coded_tensors(network).into_iter();
        let coded: HashMap<&str, bool> =
            coded.map(|at| (&*network.tensors[at].name, placement.is_only_codes[at])).collect();
        for (index, group) in subject.groups().into_iter().enumerate() {
            let readers = || group.readers.iter().map(|&site| &network.sites[site]);
            let is_rounded =
                group.readers.iter().any(|&site| draft.roles[site].weights != Precision::Float);
            // Products multiply for themselves, and a `Mul` between two convolutions would take
            // them out of integers.
            let can_multiply = !readers().any(|site| site.is_product())
                && !group.tensors.keys().any(|name| coded.get(&**name) == Some(&true));
            if !is_rounded || !(group.is_folded || can_multiply) {
                continue;
            }
            for (name, &axis) in &group.tensors {
                let rounding = match readers().find(|site| site.input == *name) {
                    Some(site) if site.is_product() => continue,
                    _ if coded.contains_key(&**name) => Rounding::Fixed,
                    Some(_) => Rounding::None,
                    None => continue,
                };
                let channels =
                    Channels::new(vec![name.clone()], Some(axis), group.channels, rounding, runs);
                self.tensors.insert((name.clone(), axis), channels);
            }
            self.groups.push((index, group));
        }
    }
}

/// The runs to sample: as many as show each product enough rows, as far as that is cheap.
fn wanted_runs(job: Job, network: &Network) -> usize {
    let products = network.sites.iter().filter(|site| site.is_product());
    let rows = products.filter_map(|site| Some(site.traffic?.read / site.inputs() as f64));
    let for_rows = tuning::SAMPLED_ROWS as f64 / rows.fold(f64::INFINITY, f64::min);
    let affordable = tuning::SAMPLING_EFFORT / Timing::new(network, &job.request.target).in_float();
    (for_rows.min(affordable).ceil() as usize).max(tuning::SAMPLED_RUNS)
}
