//! What the planner knows of a model's structure.

use std::collections::HashMap;

use crate::site::{Kind, Site};

/// A model's sites, and how codes could pass between them.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// In the order in which they are computed.
    pub sites: Vec<Site>,
    /// The convolutions, and the operators that could join them in integers, in the same order.
    pub links: Vec<Link>,
    /// The tensors that the links read and write.
    pub tensors: Vec<LinkedTensor>,
    /// What one run spends outside the sites.
    pub rest: Work,
    /// The values that the smallest output has in one run.
    pub smallest_output: usize,
    /// Whether it hands a state from run to run, and so takes a stream one frame at a time.
    pub carries_state: bool,
}

/// A node that can read codes and write codes, with any activation that clamping stands in for.
#[derive(Clone, Debug)]
pub struct Link {
    /// What it is.
    pub kind: LinkKind,
    /// Among the network's tensors.
    pub inputs: Vec<usize>,
    /// Among the network's tensors.
    pub output: usize,
}

/// What a [`Link`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkKind {
    /// It is this site.
    Site(usize),
    /// It computes new values, as a sum does.
    Joint,
    /// It computes them one at a time, as a sigmoid or a product does.
    Gate,
    /// It only moves codes, and so keeps its input's scale.
    Move,
}

/// A tensor that may become codes.
#[derive(Clone, Debug)]
pub struct LinkedTensor {
    /// As the subject shows it to watchers.
    pub name: String,
    /// Its values in one run.
    pub values: f64,
    /// The nodes that read it, the model's outputs being one.
    pub readers: usize,
}

/// An amount of computing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Nodes that are dispatched.
    pub nodes: f64,
    /// Values that pass through an elementwise operator.
    pub values: f64,
    /// Multiply-adds in products of two activations.
    pub products: f64,
}

impl Network {
    /// The sets of sites that share their weights, each in order. Most have one site.
    pub(crate) fn ties(&self) -> Vec<Vec<usize>> {
        let mut sets = Sets::new(self.sites.len());
        for (index, site) in self.sites.iter().enumerate() {
            sets.join(index, site.tie.unwrap_or(index));
        }
        sets.members()
    }

    /// All sites with this one's weights, in order.
    pub fn tie_of(&self, site: usize) -> Vec<usize> {
        match self.sites[site].tie {
            None => vec![site],
            tie => (0..self.sites.len()).filter(|&other| self.sites[other].tie == tie).collect(),
        }
    }

    /// The sets of products that must transform their inputs alike, since they read the same tensor
    /// or share their weights. They may share them with a table, which undoes the transform in the
    /// rows that it gives. A product that shares them with any other site is in no set.
    pub(crate) fn operands(&self) -> Vec<Vec<usize>> {
        let mut sets = Sets::new(self.sites.len());
        let mut is_member = vec![false; self.sites.len()];
        let mut first_reader = HashMap::new();
        let is_eligible = |&index: &usize| {
            let site = &self.sites[index];
            matches!(site.kind, Kind::Product | Kind::Table) && site.untouchable.is_none()
        };
        for mut tie in self.ties().into_iter().filter(|tie| tie.iter().all(is_eligible)) {
            tie.retain(|&index| self.sites[index].is_product());
            for &index in &tie {
                is_member[index] = true;
                sets.join(index, tie[0]);
                sets.join(index, *first_reader.entry(&self.sites[index].input).or_insert(index));
            }
        }
        sets.members().into_iter().filter(|set| is_member[set[0]]).collect()
    }

    /// The tensors that these sites read, each once.
    pub(crate) fn inputs_of(&self, sites: &[usize]) -> Vec<String> {
        let mut inputs = Vec::from_iter(sites.iter().map(|&index| self.sites[index].input.clone()));
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    /// The number of weights, with those that are shared counted once.
    pub(crate) fn weights(&self) -> usize {
        self.ties().iter().map(|tie| self.sites[tie[0]].axis.elements()).sum()
    }
}

/// Disjoint sets of indices (union-find).
pub(crate) struct Sets(Vec<usize>);

impl Sets {
    pub(crate) fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    /// The least member of an index's set.
    pub(crate) fn root(&mut self, mut index: usize) -> usize {
        while self.0[index] != index {
            self.0[index] = self.0[self.0[index]];
            index = self.0[index];
        }
        index
    }

    pub(crate) fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }

    fn members(mut self) -> Vec<Vec<usize>> {
        let mut members = vec![Vec::new(); self.0.len()];
        for index in 0..members.len() {
            members[self.root(index)].push(index);
        }
        members.retain(|set| !set.is_empty());
        members
    }
}
