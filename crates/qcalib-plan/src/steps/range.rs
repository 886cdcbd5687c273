//! Gives each rounded tensor its range, and each product the choice of a scale for each row.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::draft::{Draft, Job, Role};
use crate::error::Result;
use crate::network::{LinkKind, Network};
use crate::placement::Placement;
use crate::plan::{Input, Reason};
use crate::subject::{Watcher, each};
use crate::supervisor::try_map;
use crate::tuning;
use crate::watch::{Ranges, Spread};

#[derive(Default)]
pub(super) struct Spreads {
    /// The transformed inputs of products, each with the sites that read it.
    of_products: Vec<(Vec<usize>, Spread)>,
    /// The tensors between convolutions, each with its index among the linked ones.
    of_links: Vec<(usize, Spread)>,
}

impl Spreads {
    pub(super) fn new(job: Job, network: &Network, draft: &Draft) -> Self {
        if job.split.fitting.is_empty() {
            return Self::default();
        }
        let mut readers = BTreeMap::<_, Vec<usize>>::new();
        for (index, (site, role)) in network.sites.iter().zip(&draft.roles).enumerate() {
            if site.is_product() && role.is_integer() && site.unknown_range.is_none() {
                // The readers of a tensor that have a transform all have the same one.
                let is_plain = *role.transform == Default::default();
                readers.entry((&site.input, is_plain)).or_default().push(index);
            }
        }
        let of_product = |sites: Vec<usize>| {
            let (input, role) = (&network.sites[sites[0]].input, &draft.roles[sites[0]]);
            (sites, Spread::new(input, role.transform.clone(), role.can_scale_rows))
        };
        let of_link =
            |at: usize| (at, Spread::new(&network.tensors[at].name, Arc::default(), false));
        let placement = Placement::of(network, &job.request.target, &draft.inputs());
        Self {
            of_products: readers.into_values().map(of_product).collect(),
            of_links: placement.coded_tensors(network).into_iter().map(of_link).collect(),
        }
    }

    pub(super) fn watchers(&mut self) -> impl Iterator<Item = &mut dyn Watcher> {
        let of_products = self.of_products.iter_mut().map(|(_, spread)| spread);
        each(of_products.chain(self.of_links.iter_mut().map(|(_, spread)| spread)))
    }

    /// Enters what was seen into the draft.
    pub(super) fn settle(self, job: Job, network: &Network, draft: &mut Draft) -> Result<()> {
        let _span = tracing::info_span!("choose the ranges").entered();
        let ranges = |spread: Spread| spread.ranges(job.cpu, job.request.target.activations);
        for (sites, found) in
            try_map(self.of_products, |(sites, spread)| Ok((sites, ranges(spread)?)))?
        {
            sites.into_iter().for_each(|site| settle_product(&mut draft.roles[site], found));
        }
        let of_links = try_map(self.of_links, |(tensor, spread)| Ok((tensor, ranges(spread)?)))?;
        let known = of_links.into_iter().filter_map(|(tensor, found)| Some((tensor, found?)));
        settle_links(job, network, draft, &known.collect());
        Ok(())
    }
}

fn settle_product(role: &mut Role, ranges: Option<Ranges>) {
    let Some(ranges) = ranges else { return role.distrust_range(Reason::Silent) };
    role.form.scale = ranges.scale;
    role.form.row_zero_point = ranges.row_zero_point;
    role.noise.fixed = ranges.fixed_noise;
    role.noise.per_row = ranges.row_noise;
    if role.can_scale_rows && ranges.row_noise < tuning::ROWS_PAY * ranges.fixed_noise {
        role.form.input = Input::PerRow;
    }
}

/// `ranges` lacks the tensors that were zero throughout.
fn settle_links(job: Job, network: &Network, draft: &mut Draft, ranges: &HashMap<usize, Ranges>) {
    let target = &job.request.target;
    for link in &network.links {
        let LinkKind::Site(site) = link.kind else { continue };
        let role = &mut draft.roles[site];
        if !role.is_integer() {
            continue;
        }
        let output_noise = match target.coded_outputs {
            true => ranges.get(&link.output).map(|output| output.fixed_noise),
            false => Some(0.0),
        };
        match ranges.get(&link.inputs[0]).zip(output_noise) {
            Some((input, output_noise)) => {
                role.form.scale = input.scale;
                role.noise.fixed = input.fixed_noise + output_noise;
            }
            None => role.keep_input_in_float(Reason::Silent),
        }
    }
    let mut scales = HashMap::from_iter(ranges.iter().map(|(&at, ranges)| (at, ranges.scale)));
    // A joint whose output never woke passes its codes on all the same.
    for link in network.links.iter().filter(|link| !matches!(link.kind, LinkKind::Site(_))) {
        if let Some(&scale) = link.inputs.iter().find_map(|input| scales.get(input)) {
            scales.entry(link.output).or_insert(scale);
        }
    }
    draft.scales = Arc::new(scales);
}
