//! What is learnt of the tensor that some products read.

use qcalib::Cpu;
use qcalib::layer::Hessian;

use crate::error::Result;
use crate::network::Network;
use crate::request::Split;
use crate::subject::{Seen, Watcher};

pub(super) struct Inputs<'a> {
    tensors: Vec<String>,
    split: &'a Split,
    /// Of all rows of the fitting runs.
    pub(super) hessian: Hessian,
    /// All rows of the held-out runs.
    pub(super) held_out: Vec<f32>,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(network: &Network, sites: &[usize], split: &'a Split) -> Self {
        let hessian = Hessian::new(network.sites[sites[0]].inputs());
        Self { tensors: network.inputs_of(sites), split, hessian, held_out: Vec::new() }
    }
}

impl Watcher for Inputs<'_> {
    fn tensors(&self) -> &[String] {
        &self.tensors
    }

    fn see(&mut self, cpu: Cpu, seen: Seen) -> Result<()> {
        if self.split.held_out.contains(&seen.run) {
            self.held_out.extend_from_slice(seen.rows);
        } else {
            self.hessian.observe(cpu, seen.rows)?;
        }
        Ok(())
    }
}
