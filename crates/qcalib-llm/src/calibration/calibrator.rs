//! Takes the text through the model, and prepares each block's tensors for writing.

use std::collections::BTreeMap;

use qcalib::Cpu;
use qcalib::layer::Compensation;
use qcalib_plan::{Compensated, Floats, Split, Storage, Subject, Supervisor, compensate};

use super::block::BlockSubject;
use super::head::HeadSubject;
use super::text::Text;
use crate::decoder::{Batch, Decoder};
use crate::error::{Context, Result};

/// The formats that a writer gives the tensors.
pub(crate) trait Codec: Sync {
    fn is_quantized(&self, name: &str) -> bool;

    /// What whole rows of such a matrix become.
    fn restore(&self, cpu: Cpu, name: &str, rows: &[f32], how: &Compensation) -> Result<Vec<f32>>;
}

/// What calibration has to say about a tensor.
#[derive(Clone, Default)]
pub(crate) struct Prepared {
    /// All its values, to be written instead of those in the file.
    pub(crate) values: Option<Floats>,
    pub(crate) compensated: Option<Compensated>,
}

/// It holds the hidden states before the next block, and nothing of any other.
pub(crate) struct Calibrator<'a> {
    decoder: &'a Decoder,
    codec: &'a dyn Codec,
    supervisor: &'a dyn Supervisor,
    hidden: Vec<Batch>,
    split: Split,
}

impl<'a> Calibrator<'a> {
    pub(crate) fn new(
        decoder: &'a Decoder,
        text: &Text,
        codec: &'a dyn Codec,
        supervisor: &'a dyn Supervisor,
    ) -> Result<Self> {
        let cpu = supervisor.cpu();
        let mut hidden = decoder.embed(cpu, &text.fitting)?;
        let fitting = Vec::from_iter(0..hidden.len());
        hidden.extend(decoder.embed(cpu, &text.choosing)?);
        let split =
            Split { held_out: (fitting.len()..hidden.len()).collect(), fitting, is_made_up: false };
        Ok(Self { decoder, codec, supervisor, hidden, split })
    }

    /// By how many steps all the blocks will advance the supervisor.
    pub(crate) fn steps(&self) -> usize {
        self.hidden.iter().map(|batch| batch.values.len()).sum::<usize>()
            * self.decoder.shape.blocks
    }

    /// The tensors of a block or, after the last, the head. Each is asked for once, in order.
    pub(crate) fn prepare(&mut self, block: Option<usize>) -> Result<BTreeMap<String, Prepared>> {
        match block {
            Some(index) => self.block(index),
            None => self.head(),
        }
    }

    fn block(&mut self, index: usize) -> Result<BTreeMap<String, Prepared>> {
        let Self { decoder, codec, supervisor, .. } = *self;
        supervisor.describe(&format!("block {} of {}", index + 1, decoder.shape.blocks));
        let block = decoder.block(supervisor.cpu().parallel(), index)?;
        let is_quantized = |name: &str| codec.is_quantized(name);
        let mut subject =
            BlockSubject::new(block, &*decoder.tensors, &is_quantized, &self.hidden, supervisor);
        let compensated = self.compensate(&mut subject)?;

        let mut prepared = BTreeMap::new();
        for (site, compensated) in subject.network().sites.iter().zip(compensated) {
            let values = compensated.is_some().then(|| site.weights.clone());
            prepared.insert(site.name.clone(), Prepared { values, compensated });
        }
        let (outputs, changed) = subject.finish();
        for (name, values) in changed {
            prepared.insert(name, Prepared { values: Some(values), compensated: None });
        }
        self.hidden = outputs;
        Ok(prepared)
    }

    /// A table that is the head too is rounded as the head: that gains more than the lookups lose.
    fn head(&mut self) -> Result<BTreeMap<String, Prepared>> {
        self.supervisor.describe("the head");
        let mut subject =
            HeadSubject::new(self.supervisor.cpu().parallel(), self.decoder, &self.hidden)?;
        let name = subject.network().sites[0].name.clone();
        if !self.codec.is_quantized(&name) {
            return Ok(BTreeMap::new());
        }
        let compensated = self.compensate(&mut subject)?.swap_remove(0);
        self.hidden.clear();
        Ok([(name, Prepared { values: None, compensated })].into())
    }

    fn compensate(&self, subject: &mut dyn Subject) -> Result<Vec<Option<Compensated>>> {
        let names = subject.network().sites.iter().map(|site| site.name.clone()).collect();
        let storage = OfSites { cpu: self.supervisor.cpu(), codec: self.codec, names };
        compensate(subject, &storage, &self.split, self.supervisor).at(|| self.decoder)
    }
}

struct OfSites<'a> {
    cpu: Cpu,
    codec: &'a dyn Codec,
    names: Vec<String>,
}

impl Storage for OfSites<'_> {
    fn restore(
        &self,
        site: usize,
        rows: &[f32],
        how: &Compensation,
    ) -> qcalib_plan::Result<Vec<f32>> {
        Ok(self.codec.restore(self.cpu, &self.names[site], rows, how)?)
    }
}
