//! The second pass: really quantizes and restores every value, to see what the ranges cost.
//!
//! Sums are taken block by block and merged in the order of the files, so that no figure depends
//! on the number of threads.

use std::collections::HashMap;

use anyhow::Result;
use qcalib::{Cpu, Distribution, Range};
use qstats::{RunningComparison, RunningSummary};

use crate::Job;
use crate::calibration::{Cost, SecondPass, Tensor};

use crate::input::{Block, Dump, Piece};

/// The values, their codes and their restored copies fit in the first-level cache together.
const STEP_VALUES: usize = 2048;

/// Which values count: the finite ones above a cut-off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Keep {
    All,
    Above(f32),
}

impl Keep {
    pub(crate) fn of(kept: &Distribution) -> Self {
        if kept.masked() == 0 && kept.non_finite() == 0 {
            Self::All
        } else {
            Self::above_masks(kept)
        }
    }

    pub(crate) fn above_masks(kept: &Distribution) -> Self {
        Self::Above(kept.mask_cutoff().unwrap_or(f32::NEG_INFINITY))
    }

    pub(crate) fn keeps(self, x: f32) -> bool {
        match self {
            Self::All => true,
            Self::Above(cutoff) => x > cutoff && x.is_finite(),
        }
    }
}

/// Fills in the statistics and cost of the tensors that wait for a second pass.
pub(crate) fn measure(job: Job, dump: &Dump, tensors: &mut [Tensor]) -> Result<()> {
    // The first round can leave a few tensors for a second: see `Sums::settle`.
    while tensors.iter().any(|tensor| tensor.second_pass.is_some()) {
        let mut sums = sum(job, dump, tensors)?;
        for tensor in tensors.iter_mut() {
            if let Some(pass) = tensor.second_pass.take() {
                sums.remove(&tensor.name).unwrap_or_default().settle(job.cpu, pass, tensor)?;
            }
        }
    }
    Ok(())
}

fn sum(job: Job, dump: &Dump, tensors: &[Tensor]) -> Result<HashMap<String, Sums>> {
    let _span = tracing::info_span!("measure").entered();
    let mut gauges = HashMap::new();
    for tensor in tensors {
        if let Some(pass) = &tensor.second_pass {
            gauges.insert(tensor.name.as_str(), Gauge::new(job.cpu, tensor, pass)?);
        }
    }
    let progress = job.console.progress("measuring", dump.values);
    let mut sums = HashMap::<_, Sums>::new();
    for batches in dump.groups() {
        let batches = batches?;
        let wanted = batches.iter().filter(|batch| gauges.contains_key(batch.name.as_str()));
        let parts = Piece::map_all(&Piece::cut(wanted, dump.catalog.axis())?, |piece, window| {
            let (gauge, mut parts) = (&gauges[piece.batch.name.as_str()], Vec::new());
            piece.read(job.cpu, window, |block, x| {
                parts.push(gauge.block(x, block)?);
                progress.inc(x.len() as u64);
                Ok(())
            })?;
            Ok((&gauge.tensor.name, parts))
        })?;
        for (name, parts) in parts {
            let total = sums.entry(name.clone()).or_default();
            parts.iter().for_each(|part| total.merge(part));
        }
    }
    Ok(sums)
}

#[derive(Default)]
struct Sums {
    summary: RunningSummary,
    comparison: RunningComparison,
}

impl Sums {
    fn merge(&mut self, other: &Self) {
        self.summary.merge(&other.summary);
        self.comparison.merge(&other.comparison);
    }

    fn settle(self, cpu: Cpu, pass: SecondPass, tensor: &mut Tensor) -> Result<()> {
        let (summary, comparison) = (self.summary.finish()?, self.comparison.finish()?);
        let statistics = &mut tensor.statistics;
        (statistics.min, statistics.mean, statistics.std) =
            (summary.min, summary.mean, summary.std);
        let qstats::Comparison { sqnr, cosine, clip_rate, .. } = comparison;
        tensor.cost = Cost { sqnr, cosine, clip_rate, measured: true };

        // Beside masks, the first pass knows a minimum of -4096 or less only to within a bin. If
        // the true one gets another code, clipped values were counted against the wrong bound.
        if let ([assumed], 1..) = (&pass.extremes[..], statistics.masked) {
            let exact = Range::new(summary.min as f32, summary.max as f32)?;
            let bounds = |extremes| tensor.quantizer.restore_ends(cpu, &[extremes]);
            if bounds(exact)? != bounds(*assumed)? {
                tensor.second_pass = Some(SecondPass { extremes: vec![exact], ..pass });
            }
        }
        Ok(())
    }
}

/// The last code of a range that reaches the end of f32 can stand for a little more than f32 holds.
/// The tensor is warned of, and its cost is that of a reader who saturates.
fn saturate(value: f32) -> f32 {
    value.clamp(f32::MIN, f32::MAX)
}

/// Measures the blocks of one tensor.
struct Gauge<'a> {
    cpu: Cpu,
    tensor: &'a Tensor,
    keep: Keep,
    /// For each channel: a value outside these counts as clipped.
    bounds: Vec<[f32; 2]>,
}

impl<'a> Gauge<'a> {
    fn new(cpu: Cpu, tensor: &'a Tensor, pass: &SecondPass) -> Result<Self> {
        // Quantizing keeps order, so the restored extremes are the extremes of the restored values.
        let bounds = tensor.quantizer.restore_ends(cpu, &pass.extremes)?;
        Ok(Self { cpu, tensor, keep: pass.keep, bounds })
    }

    fn block(&self, x: &[f32], block: Block) -> Result<Sums> {
        let (extent, inner) = (block.axis.extent(), block.axis.inner());
        let (mut codes, mut restored) = ([0; STEP_VALUES], [0.0; STEP_VALUES]);
        let mut gathered = Vec::new();
        let mut sums = Sums::default();
        for index in 0..extent {
            let values = if block.axis.outer() == 1 && self.keep == Keep::All {
                &x[index * inner..][..inner]
            } else {
                gathered.clear();
                for slab in x.chunks_exact(extent * inner) {
                    let row = &slab[index * inner..][..inner];
                    gathered.extend(row.iter().filter(|&&x| self.keep.keeps(x)));
                }
                &gathered
            };
            let channel = block.first_channel + index;
            let overflows = self.bounds[channel].iter().any(|bound| bound.is_infinite());
            let [low, high] = self.bounds[channel].map(|bound| saturate(bound).into());
            for x in values.chunks(STEP_VALUES) {
                let (codes, restored) = (&mut codes[..x.len()], &mut restored[..x.len()]);
                sums.summary.observe(self.cpu, x)?;
                self.tensor.quantizer.restore(self.cpu, x, channel, codes, restored)?;
                if overflows {
                    restored.iter_mut().for_each(|value| *value = saturate(*value));
                }
                sums.comparison.observe(self.cpu, x, restored, low, high)?;
            }
        }
        Ok(sums)
    }
}
