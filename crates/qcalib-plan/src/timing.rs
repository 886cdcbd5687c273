//! Estimates how long a run takes, in the units of [`Prices`](crate::Prices).

use std::collections::HashMap;

use crate::network::{LinkKind, Network};
use crate::placement::Placement;
use crate::plan::{Form, Input, Plan, Precision};
use crate::site::{Kind, Site, Traffic};
use crate::target::Target;
use crate::transform::Transform;
use crate::tuning;

/// The nodes that a site's form adds to a run: with a fixed scale, with a scale for each row, and
/// for a rotation.
const FIXED_NODES: f64 = 3.0;
const PER_ROW_NODES: f64 = 12.0;
const ROTATION_NODES: f64 = 4.0;

/// The times of a network on a target.
#[derive(Debug)]
pub struct Timing<'a> {
    network: &'a Network,
    target: &'a Target,
    /// For each site, the share of the work on its input that falls to it.
    shares: Vec<f64>,
    /// Whether the weights are too many to stay in a cache from run to run.
    is_large: bool,
}

impl<'a> Timing<'a> {
    /// Sites that no feed reaches take no time.
    pub fn new(network: &'a Network, target: &'a Target) -> Self {
        let mut readers = HashMap::<&str, f64>::new();
        for site in &network.sites {
            *readers.entry(&site.input).or_default() += 1.0;
        }
        let shares = network.sites.iter().map(|site| readers[&*site.input].recip()).collect();
        Self { network, target, shares, is_large: network.weights() > tuning::CACHED_WEIGHTS }
    }

    /// The float model's time over the planned one's; `None` if no feed showed the tensors' sizes.
    pub fn speed(&self, plan: &Plan) -> Option<f64> {
        let is_known = self.network.sites.iter().any(|site| site.traffic.is_some());
        is_known.then(|| self.whole(&plan.only(&[])) / self.whole(plan))
    }

    /// The share of the planned model's time that each site takes.
    pub fn shares(&self, plan: &Plan) -> Vec<f64> {
        let whole = self.whole(plan).max(1.0);
        plan.forms.iter().enumerate().map(|(site, form)| self.form(site, form) / whole).collect()
    }

    /// One run, with the dispatching of its nodes. Choices leave that out: it is some microseconds,
    /// and would keep all small models in float.
    fn whole(&self, plan: &Plan) -> f64 {
        let added = |(site, form): (usize, &Form)| {
            let of_input = match form.input {
                Input::Float => 0.0,
                Input::Fixed => FIXED_NODES,
                Input::PerRow => FIXED_NODES + PER_ROW_NODES * self.shares[site],
            };
            let of_rotation = if form.rotation() > 0 { ROTATION_NODES } else { 0.0 };
            self.traffic(site).visits * (of_input + of_rotation * self.shares[site])
        };
        let added: f64 = plan.forms.iter().enumerate().map(added).sum();
        self.of_plan(plan) + (self.network.rest.nodes + added) * self.target.prices.node
    }

    /// Dispatching the nodes that a product gets with a scale for each row and a rotation.
    pub(crate) fn most_dispatching(&self, site: usize) -> f64 {
        let nodes = FIXED_NODES + (PER_ROW_NODES + ROTATION_NODES) * self.shares[site];
        self.traffic(site).visits * nodes * self.target.prices.node
    }

    pub(crate) fn of_plan(&self, plan: &Plan) -> f64 {
        let sites = plan.forms.iter().enumerate().map(|(site, form)| self.form(site, form));
        self.rest() + sites.sum::<f64>() + self.conversions(&plan.inputs())
    }

    /// One run with 8-bit weights and no transforms.
    pub(crate) fn of_inputs(&self, inputs: &[Input]) -> f64 {
        let sites = inputs.iter().enumerate().map(|(site, &input)| self.site(site, input));
        self.rest() + sites.sum::<f64>() + self.conversions(inputs)
    }

    pub(crate) fn in_float(&self) -> f64 {
        self.of_inputs(&vec![Input::Float; self.network.sites.len()])
    }

    fn rest(&self) -> f64 {
        self.network.rest.products + self.network.rest.values * self.target.prices.pass
    }

    fn form(&self, site: usize, form: &Form) -> f64 {
        let prices = &self.target.prices;
        let Some(codes) = &form.codes else { return self.site(site, Input::Float) };
        let own = match codes.precision {
            // With their scales, 4-bit blocks take about a sixth of the bytes of floats.
            Precision::Int4 => self.products(site) * prices.int4 + self.fetching(site) / 6.0,
            _ => self.site(site, form.input),
        };
        own + self.transform(site, &codes.transform)
    }

    /// A site's own time, without conversions between convolutions.
    pub(crate) fn site(&self, index: usize, input: Input) -> f64 {
        let (site, prices) = (&self.network.sites[index], &self.target.prices);
        let Traffic { read, written, .. } = self.traffic(index);
        let (products, fetching) = (self.products(index), self.fetching(index));
        let requantizing = if input == Input::Float { 0.0 } else { written * prices.pass };
        let quantizing = read * self.shares[index] * prices.pass;
        let integer_product = prices.integer * products + fetching / 4.0 + 2.0 * requantizing;
        match (&site.kind, input) {
            (Kind::Table, _) => written * prices.pass,
            _ if site.is_depthwise() => prices.depthwise * products + requantizing,
            (_, Input::Float) => products + fetching,
            _ if site.groups > 1 || site.is_narrow() => products + requantizing,
            (Kind::Convolution(_) | Kind::Transposed, _) => {
                prices.integer_convolution * products + fetching / 4.0 + requantizing
            }
            (_, Input::Fixed) => integer_product + quantizing,
            // Two more passes find a row's ends, and one applies its scale.
            (_, Input::PerRow) => integer_product + 3.0 * quantizing + requantizing,
        }
    }

    /// A site's share of transforming its input. Only a product divides its input at run time. What
    /// a tied table undoes in its few rows is too little to count.
    fn transform(&self, site: usize, transform: &Transform) -> f64 {
        let is_divided = self.network.sites[site].is_product() && !transform.factors.is_empty();
        let dividing = if is_divided { self.target.prices.pass } else { 0.0 };
        self.traffic(site).read * self.shares[site] * dividing
            + self.rotation(site, transform.block())
    }

    /// A site's share of rotating its input by blocks of this length.
    pub(crate) fn rotation(&self, site: usize, block: usize) -> f64 {
        self.traffic(site).read * self.shares[site] * block as f64 * self.target.prices.rotation
    }

    /// Turning floats into convolutions' codes and back, and what gates on codes take beyond those
    /// on floats.
    pub(crate) fn conversions(&self, inputs: &[Input]) -> f64 {
        if !self.target.coded_outputs {
            return 0.0;
        }
        let placement = Placement::of(self.network, self.target, inputs);
        let code_readers = placement.code_readers(self.network);
        let mut values = 0.0;
        for (index, tensor) in self.network.tensors.iter().enumerate() {
            let is_converted = match placement.is_only_codes[index] {
                true => code_readers[index] < tensor.readers,
                false => code_readers[index] > 0,
            };
            values += if is_converted { tensor.values } else { 0.0 };
        }
        let gates =
            placement.integer_links(self.network).filter(|link| link.kind == LinkKind::Gate);
        let gated: f64 = gates.map(|link| self.network.tensors[link.output].values).sum();
        let prices = &self.target.prices;
        values * prices.conversion + gated * (prices.gate - prices.pass)
    }

    fn traffic(&self, site: usize) -> Traffic {
        self.network.sites[site].traffic.unwrap_or_default()
    }

    fn products(&self, index: usize) -> f64 {
        let site: &Site = &self.network.sites[index];
        match site.kind {
            Kind::Transposed => self.traffic(index).read * (site.outputs() * site.positions) as f64,
            _ => self.traffic(index).written * site.inputs() as f64,
        }
    }

    fn fetching(&self, site: usize) -> f64 {
        let fetched = self.traffic(site).visits * self.network.sites[site].axis.elements() as f64;
        let prices = &self.target.prices;
        // With more rows, the multiplying hides the wait for memory.
        let waits = self.is_large && self.products(site) < prices.far_fetch * fetched;
        fetched * if waits { prices.far_fetch } else { prices.fetch }
    }
}
