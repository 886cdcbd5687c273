//! A float model that is ready to be quantized.

use qcalib_plan::{Kind, Network, Reason};

use super::find::{self, Unclaimed};
use super::links;
use super::survey::Survey;
use super::unknown_ranges::unknown_ranges;
use crate::error::Result;
use crate::forms::{Dialect, Layer};
use crate::graph::{Index, Kept};
use crate::model::Model;

/// A float model that computes what the user's does, in the form that the rules expect.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub(super) model: Model,
    pub(super) network: Network,
    /// Where each of the network's sites is.
    pub(super) layers: Vec<Layer>,
    /// The node of each of its links.
    pub(super) link_nodes: Vec<usize>,
    /// Empty until the model has been run.
    pub(super) survey: Survey,
    pub(super) kept: Kept,
    pub(super) dialect: Dialect,
    /// Whether the user's model computes in `f16`.
    pub(super) was_half: bool,
}

impl Prepared {
    pub(super) fn new(model: Model, kept: Kept, dialect: Dialect, was_half: bool) -> Result<Self> {
        let (sites, layers) = find::sites(&Index::of(model.proto().main(), &kept))?;
        let network = Network { sites, ..Network::default() };
        let (link_nodes, survey) = Default::default();
        let mut prepared =
            Self { model, network, layers, link_nodes, survey, kept, dialect, was_half };
        prepared.describe(Survey::default(), &[]);
        Ok(prepared)
    }

    /// Fills in the network, with these sizes and these inputs that are zero in every feed.
    pub(super) fn describe(&mut self, survey: Survey, idle_inputs: &[String]) {
        let mut sites = std::mem::take(&mut self.network.sites);
        let index = Index::of(self.model.proto().main(), &self.kept);
        let reasons = unknown_ranges(&index, (&sites, &self.layers), &survey, idle_inputs);
        sites.iter_mut().zip(reasons).for_each(|(site, reason)| site.unknown_range = reason);
        let joins_all = self.dialect.has_product_operators;
        (self.network, self.link_nodes) =
            links::network(&index, sites, &self.layers, &survey, joins_all);
        let outputs = self.model.outputs().iter().map(|port| survey.values(&port.name) as usize);
        self.network.smallest_output = outputs.filter(|&values| values > 0).min().unwrap_or(1);
        self.network.carries_state = self.carries_state(&survey);
        self.survey = survey;
    }

    /// Whether one of several outputs has the shape of one of several inputs.
    fn carries_state(&self, survey: &Survey) -> bool {
        let [inputs, outputs] = [self.model.inputs(), self.model.outputs()];
        let shapes = Vec::from_iter(inputs.iter().filter_map(|port| survey.shape(&port.name)));
        let mut given = outputs.iter().filter_map(|port| survey.shape(&port.name));
        inputs.len() > 1 && outputs.len() > 1 && given.any(|shape| shapes.contains(&shape))
    }

    pub(super) fn index(&self) -> Index<'_> {
        Index::of(self.model.proto().main(), &self.kept)
    }

    /// Its sites, and how codes could pass between them.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Has these sites left as they are, for a reason in the caller's words.
    pub fn leave_in_float(&mut self, sites: &[usize], why: &str) {
        for &site in sites {
            self.network.sites[site].untouchable.get_or_insert(Reason::Unsuited(why.into()));
        }
    }

    /// The large stored floats that are no site's weights.
    pub fn unclaimed(&self) -> Vec<Unclaimed> {
        find::unclaimed(&self.index(), &self.layers)
    }

    /// The rows of the smallest table that an input of the model is looked up in, if it is.
    pub fn table_rows(&self, input: &str) -> Option<usize> {
        let index = self.index();
        let source = |mut name| {
            let passes_on =
                ["Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"];
            while let Some(maker) =
                index.producer(name).filter(|maker| passes_on.contains(&maker.standard_op()))
            {
                name = maker.input_at(0)?;
            }
            Some(name)
        };
        // A node with several tables takes the indices of its first in its first input.
        let firsts = self
            .layers
            .chunk_by(|a, b| a.node == b.node)
            .scan(0, |next, of_node| Some(std::mem::replace(next, *next + of_node.len())));
        let tables = firsts
            .map(|at| &self.network.sites[at])
            .filter(|site| matches!(site.kind, Kind::Table));
        tables.filter(|site| source(&*site.input) == Some(input)).map(|site| site.outputs()).min()
    }
}
