//! The first pass for min/max by channel, which needs no histogram.

use std::collections::HashMap;
use std::sync::Mutex;

use qcalib::{Axis, ChannelCollector, Cpu};
use qkernels::reduce;

use super::block::{Block, Piece};
use super::dump::Dump;
use super::gather::Seen;
use crate::error::Result;
use crate::job::Job;

/// No greater value is ever taken for a mask: see [`qcalib::Filter`].
const GREATEST_MASK: f32 = -4096.0;

/// What is known of one tensor.
pub(crate) struct Extremes {
    /// The least value of each channel, and the greatest.
    ends: [Vec<f32>; 2],
    pub(crate) count: u64,
    zeros: u64,
}

impl Extremes {
    fn new(channels: usize) -> Self {
        let ends = [f32::INFINITY, f32::NEG_INFINITY].map(|end| vec![end; channels]);
        Self { ends, count: 0, zeros: 0 }
    }

    /// `None` if a value is not finite.
    fn of(cpu: Cpu, x: &[f32], axis: Axis) -> Result<Option<Self>> {
        let Ok(sparsity) = qstats::sparsity(cpu, x) else { return Ok(None) };
        let ends = [by_channel(cpu, x, axis, reduce::min)?, by_channel(cpu, x, axis, reduce::max)?];
        let zeros = (sparsity * x.len() as f64).round() as u64;
        Ok(Some(Self { ends, count: x.len() as u64, zeros }))
    }

    fn merge(&mut self, part: &Self, block: Block) {
        let ([least, greatest], first) = (&mut self.ends, block.first_channel);
        least[first..].iter_mut().zip(&part.ends[0]).for_each(|(end, x)| *end = end.min(*x));
        greatest[first..].iter_mut().zip(&part.ends[1]).for_each(|(end, x)| *end = end.max(*x));
        self.count += part.count;
        self.zeros += part.zeros;
    }

    /// A tensor of two values a channel, which has the ranges of the real one.
    pub(crate) fn ends(&self, cpu: Cpu) -> Result<Seen> {
        let mut seen = ChannelCollector::new(self.ends[0].len())?;
        seen.observe(cpu, &self.ends.concat(), Axis::new(2, seen.channels(), 1)?)?;
        Ok(Seen::Channels(seen.into()))
    }

    pub(crate) fn sparsity(&self) -> f64 {
        self.zeros as f64 / self.count as f64
    }
}

type Reduction = fn(Cpu, &[f32], Axis, &mut [f32]) -> std::result::Result<(), qkernels::Error>;

/// Reduces the two axes around the channels', the longer first.
fn by_channel(cpu: Cpu, x: &[f32], axis: Axis, reduction: Reduction) -> Result<Vec<f32>> {
    let along = |x: &[f32], outer, extent, inner| -> Result<Vec<f32>> {
        if extent == 1 {
            return Ok(x.into());
        }
        let mut out = vec![0.0; outer * inner];
        reduction(cpu, x, Axis::new(outer, extent, inner)?, &mut out)?;
        Ok(out)
    };
    let (outer, channels, inner) = (axis.outer(), axis.extent(), axis.inner());
    if outer > inner {
        along(&along(x, 1, outer, channels * inner)?, channels, inner, 1)
    } else {
        along(&along(x, outer * channels, inner, 1)?, 1, outer, channels)
    }
}

/// The tensors that have channels, except those that need a histogram to tell which values count:
/// any with NaN, an infinity or what may be a mask.
pub(crate) fn survey<'a>(
    job: Job,
    dump: &'a Dump,
    keeps_masks: bool,
) -> Result<Vec<(&'a str, Extremes)>> {
    let _span = tracing::info_span!("find extremes").entered();
    let stage = job.stage("scanning", dump.values);
    let start = |name| Some((name, Mutex::new(Some(Extremes::new(dump.catalog.channels(name)?)))));
    let tensors: HashMap<_, _> = dump.catalog.used_names().filter_map(start).collect();
    for batches in dump.groups() {
        let batches = batches?;
        let wanted = batches.iter().filter(|batch| tensors.contains_key(batch.name()));
        Piece::map_all(&Piece::cut(wanted, |_| dump.catalog.axis())?, |piece, window| {
            let lock =
                || tensors[piece.batch.name()].lock().expect("nothing panics under the lock");
            if lock().is_none() {
                return Ok(());
            }
            piece.read(job.cpu, window, |block, x| {
                let part = Extremes::of(job.cpu, x, block.axis)?.filter(|part| {
                    keeps_masks || part.ends[0].iter().all(|&least| least > GREATEST_MASK)
                });
                match (&mut *lock(), part) {
                    (Some(whole), Some(part)) => whole.merge(&part, block),
                    (whole, _) => *whole = None,
                }
                stage.advance(x.len())
            })
        })?;
    }
    let found = tensors.into_iter().map(|(name, found)| Some((name, found.into_inner().ok()??)));
    Ok(found.flatten().collect())
}
