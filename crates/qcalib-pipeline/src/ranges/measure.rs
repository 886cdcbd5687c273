//! The second pass: really quantizes and restores every value, to see what the ranges cost.
//!
//! Sums are taken block by block and merged in the order of the files, so that no figure depends
//! on the number of threads.

use std::collections::HashMap;

use qcalib::{Cpu, Grid, unclipped};
use qstats::{RunningComparison, RunningSummary};

use super::result::{CalibratedTensor, Cost};
use crate::error::Result;
use crate::job::Job;
use crate::tensors::{Block, Dump, Keep, Piece};

/// The values, their codes and their restored copies fit in the first-level cache together.
const STEP_VALUES: usize = 2048;

/// Fills in the statistics and cost of the tensors that wait for a second pass.
pub(crate) fn measure(
    job: Job,
    dump: &Dump,
    grid: Grid,
    tensors: &mut [CalibratedTensor],
) -> Result<()> {
    if tensors.iter().all(|tensor| tensor.second_pass.is_none()) {
        return Ok(());
    }
    let mut sums = sum(job, dump, grid, tensors)?;
    for tensor in tensors.iter_mut().filter(|tensor| tensor.second_pass.is_some()) {
        sums.remove(&tensor.name).unwrap_or_default().settle(tensor)?;
    }
    Ok(())
}

fn sum(
    job: Job,
    dump: &Dump,
    grid: Grid,
    tensors: &[CalibratedTensor],
) -> Result<HashMap<String, Sums>> {
    let _span = tracing::info_span!("measure").entered();
    let mut gauges = HashMap::new();
    for tensor in tensors {
        if let Some(keep) = tensor.second_pass {
            gauges.insert(tensor.name.as_str(), Gauge { cpu: job.cpu, tensor, keep, grid });
        }
    }
    let stage = job.stage("measuring", dump.values);
    let mut sums = HashMap::<_, Sums>::new();
    for batches in dump.groups() {
        let batches = batches?;
        let wanted = batches.iter().filter(|batch| gauges.contains_key(batch.name()));
        let pieces = Piece::cut(wanted, |name| dump.catalog.axis_of(name))?;
        let parts = Piece::map_all(&pieces, |piece, window| {
            let (gauge, mut parts) = (&gauges[piece.batch.name()], Vec::new());
            piece.read(job.cpu, window, |block, x| {
                parts.push(gauge.block(x, block)?);
                stage.advance(x.len())?;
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

    fn settle(self, tensor: &mut CalibratedTensor) -> Result<()> {
        let (summary, comparison) = (self.summary.finish()?, self.comparison.finish()?);
        let statistics = &mut tensor.statistics;
        (statistics.min, statistics.mean, statistics.std) =
            (summary.min, summary.mean, summary.std);
        let qstats::Comparison { sqnr, cosine, clip_rate, .. } = comparison;
        tensor.cost = Cost { sqnr, cosine, clip_rate, measured: true };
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
    tensor: &'a CalibratedTensor,
    keep: Keep,
    grid: Grid,
}

impl Gauge<'_> {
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
            let kept = unclipped(self.tensor.ranges[channel], self.grid);
            let (low, high) = (kept.low().into(), kept.high().into());
            for x in values.chunks(STEP_VALUES) {
                let (codes, restored) = (&mut codes[..x.len()], &mut restored[..x.len()]);
                sums.summary.observe(self.cpu, x)?;
                self.tensor.quantizer.restore(self.cpu, x, channel, codes, restored)?;
                if self.tensor.overflows {
                    restored.iter_mut().for_each(|value| *value = saturate(*value));
                }
                sums.comparison.observe(self.cpu, x, restored, low, high)?;
            }
        }
        Ok(sums)
    }
}
