//! Tells which embedding tables several models share, so that they can be treated alike.

use std::hash::{DefaultHasher, Hash, Hasher};

use qcalib_plan::{Kind, Network, Plan, Site};

/// The weights that tell tables of one shape apart.
const SAMPLES: usize = 1024;

/// What became of one table.
pub(crate) struct Table {
    pub(crate) fingerprint: u64,
    pub(crate) has_codes: bool,
    /// Whether a product has its weights too, as a decoder's head does.
    pub(crate) is_tied: bool,
}

impl Table {
    pub(super) fn all(network: &Network, plan: &Plan) -> Vec<Self> {
        let of_site = |(index, site): (usize, &Site)| Self {
            fingerprint: fingerprint(site),
            has_codes: plan.forms[index].codes.is_some(),
            is_tied: network.tie_of(index).iter().any(|&twin| network.sites[twin].is_product()),
        };
        tables(network).map(of_site).collect()
    }
}

/// The tables with one of these fingerprints, and the sites that are tied to them.
pub(super) fn with_fingerprints(network: &Network, wanted: &[u64]) -> Vec<usize> {
    let found = tables(network).filter(|(_, site)| wanted.contains(&fingerprint(site)));
    found.flat_map(|(index, _)| network.tie_of(index)).collect()
}

fn tables(network: &Network) -> impl Iterator<Item = (usize, &Site)> {
    network.sites.iter().enumerate().filter(|(_, site)| matches!(site.kind, Kind::Table))
}

fn fingerprint(table: &Site) -> u64 {
    let mut hasher = DefaultHasher::new();
    (table.outputs(), table.inputs()).hash(&mut hasher);
    let sample = table.weights.iter().step_by(table.weights.len() / SAMPLES + 1);
    sample.for_each(|weight| weight.to_bits().hash(&mut hasher));
    hasher.finish()
}
