//! Which tensors become codes, so that the runtime stays in integers from layer to layer.
//!
//! ONNX Runtime runs a convolution in integers only if it reads codes and writes codes, and likewise
//! the operators that join convolutions. Other runtimes need codes only at a layer's input.

use crate::network::{Link, LinkKind, Network, Sets};
use crate::plan::Input;
use crate::target::Target;

/// What a choice of convolutions in integers leads to.
#[derive(Clone, Debug)]
pub struct Placement {
    /// For each link, whether it reads codes.
    pub is_integer: Vec<bool>,
    /// For each linked tensor, whether it exists only as codes.
    pub is_only_codes: Vec<bool>,
}

impl Placement {
    /// `inputs` says how each site takes its input.
    pub fn of(network: &Network, target: &Target, inputs: &[Input]) -> Self {
        let Network { links, tensors, .. } = network;
        let is_chosen =
            |link: &Link| matches!(link.kind, LinkKind::Site(site) if inputs[site] == Input::Fixed);
        let is_joint = |link: &Link| !matches!(link.kind, LinkKind::Site(_));

        let mut is_wanted = vec![false; tensors.len()];
        for link in links.iter().filter(|link| is_chosen(link)) {
            is_wanted[link.inputs[0]] = true;
        }
        // Forwards: a joint can read codes if all of its inputs are codes anyway.
        let mut is_available = is_wanted.clone();
        let mut is_integer = Vec::with_capacity(links.len());
        for link in links {
            let can_join = is_joint(link) && link.inputs.iter().all(|&input| is_available[input]);
            is_integer.push(is_chosen(link) || can_join);
            is_available[link.output] |= is_chosen(link) || can_join;
        }
        // Backwards: codes that lead to no convolution would only add noise.
        let mut is_only_codes = vec![false; tensors.len()];
        for (link, is_integer) in links.iter().zip(&mut is_integer).rev() {
            *is_integer &= !is_joint(link) || is_wanted[link.output];
            if *is_integer {
                link.inputs.iter().for_each(|&input| is_wanted[input] = true);
                is_only_codes[link.output] = target.coded_outputs;
            }
        }
        Self { is_integer, is_only_codes }
    }

    /// The links that read codes.
    pub(crate) fn integer_links<'a>(&self, network: &'a Network) -> impl Iterator<Item = &'a Link> {
        let links = network.links.iter().zip(&self.is_integer);
        links.filter(|(_, is_integer)| **is_integer).map(|(link, _)| link)
    }

    /// For each linked tensor, how many links read it as codes.
    pub(crate) fn code_readers(&self, network: &Network) -> Vec<usize> {
        let mut readers = vec![0; network.tensors.len()];
        for &input in self.integer_links(network).flat_map(|link| &link.inputs) {
            readers[input] += 1;
        }
        readers
    }

    /// The linked tensors that need a scale.
    pub(crate) fn coded_tensors(&self, network: &Network) -> Vec<usize> {
        let readers = self.code_readers(network);
        (0..readers.len()).filter(|&at| readers[at] > 0 || self.is_only_codes[at]).collect()
    }

    /// The sets of convolutions that pass codes to each other.
    pub(crate) fn regions(&self, network: &Network) -> Vec<Vec<usize>> {
        let mut sets = Sets::new(network.tensors.len());
        for link in self.integer_links(network) {
            link.inputs.iter().for_each(|&input| sets.join(link.output, input));
        }
        let mut regions = vec![Vec::new(); network.tensors.len()];
        for link in self.integer_links(network) {
            if let LinkKind::Site(site) = link.kind {
                regions[sets.root(link.output)].push(site);
            }
        }
        regions.retain(|region| !region.is_empty());
        regions
    }
}
