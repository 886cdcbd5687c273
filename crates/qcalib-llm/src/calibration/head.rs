//! The head with its inputs, as a subject for the planner.

use qcalib::Cpu;
use qcalib_plan::{Network, Subject, Watcher};

use super::sites::{Shown, site};
use crate::decoder::{Batch, Decoder, Norm};
use crate::error::Result;

const INPUT: &str = "hidden states";
/// The planner only tries its choices on the head's weights, so it gets those of some tokens.
const SAMPLED_TOKENS: usize = 4096;

pub(super) struct HeadSubject<'a> {
    cpu: Cpu,
    norm: Norm,
    network: Network,
    /// A batch is a run.
    inputs: &'a [Batch],
}

impl<'a> HeadSubject<'a> {
    pub(super) fn new(cpu: Cpu, decoder: &Decoder, inputs: &'a [Batch]) -> Result<Self> {
        let sites = vec![site(&decoder.head(cpu, 0..SAMPLED_TOKENS)?, INPUT, true)];
        let network = Network { sites, ..Network::default() };
        Ok(Self { cpu, norm: decoder.last_norm(cpu)?, network, inputs })
    }
}

impl Subject for HeadSubject<'_> {
    fn network(&self) -> &Network {
        &self.network
    }

    fn observe(
        &self,
        _: &str,
        runs: &[usize],
        mut watchers: Vec<&mut dyn Watcher>,
    ) -> qcalib_plan::Result<()> {
        for &run in runs {
            let Batch { lengths, values } = &self.inputs[run];
            let rows = &self.norm.apply(self.cpu, values.clone());
            Shown { name: INPUT, run, rows, tokens: lengths.iter().sum() }
                .to(self.cpu, &mut watchers)?;
        }
        Ok(())
    }
}
