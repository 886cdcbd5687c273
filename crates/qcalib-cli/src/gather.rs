//! The first pass: counts every batch into its tensor's collector.
//!
//! Tensors go to the threads whole, and large ones in shares. Counts add up exactly, so the split
//! cannot show in the result.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use qcalib::{ChannelCollector, Collector, Cpu};
use rayon::prelude::*;

use crate::input::{BLOCK_VALUES, Batch, Piece};
use crate::text::counted;

/// Enough values to pay for a collector of their own, and for merging it.
const SHARE_VALUES: usize = 4 * BLOCK_VALUES;

/// All that was seen of one tensor.
pub(crate) enum Seen {
    Whole(Collector),
    Channels(Box<ChannelCollector>),
}

/// The collectors of the tensors that may still get batches.
pub(crate) struct Gatherer {
    cpu: Cpu,
    axis: Option<isize>,
    non_finite: NonFinite,
    open: HashMap<String, Seen>,
}

/// What to do about NaN and infinities.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NonFinite {
    Skip,
    /// Stop, with this advice.
    Refuse(&'static str),
}

impl NonFinite {
    pub(crate) fn from_flag(skip: bool) -> Self {
        if skip { Self::Skip } else { Self::Refuse("pass --skip-non-finite to leave them out") }
    }

    pub(crate) fn check(self, seen: &Collector) -> Result<()> {
        if let Self::Refuse(advice) = self {
            ensure!(seen.non_finite() == 0, "holds non-finite values (NaN or infinity): {advice}");
        }
        Ok(())
    }
}

impl Gatherer {
    pub(crate) fn new(cpu: Cpu, axis: Option<isize>, non_finite: NonFinite) -> Self {
        Self { cpu, axis, non_finite, open: HashMap::new() }
    }

    pub(crate) fn merge(&mut self, file: &Path, name: &str, stored: &Collector) -> Result<()> {
        let seen = self.open.entry(name.into()).or_insert_with(|| Seen::Whole(Collector::new()));
        let Seen::Whole(seen) = seen else { unreachable!("histograms are refused with an axis") };
        (self.non_finite.check(stored).and_then(|()| Ok(seen.merge(stored)?)))
            .with_context(|| format!("{}: tensor {name}", file.display()))
    }

    /// Counts the batches. A tensor that `is_complete` goes to `finish` at once, which keeps the
    /// channels of a whole checkpoint from being in memory together.
    pub(crate) fn observe<T: Send>(
        &mut self,
        batches: &[Batch],
        progress: &ProgressBar,
        is_complete: impl Fn(&str) -> bool + Sync,
        finish: impl Fn(&str, Seen) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let tensors = by_tensor(batches).into_iter();
        let tensors: Vec<_> = tensors.map(|of| (self.open.remove(&of[0].name), of)).collect();
        let outcomes = try_map(tensors, |(earlier, batches)| {
            let name = &batches[0].name;
            let seen = self.observe_tensor(earlier, &batches, progress)?;
            Ok(match is_complete(name) {
                true => (None, Some(finish(name, seen)?)),
                false => (Some((name.clone(), seen)), None),
            })
        })?;
        let (open, finished): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
        self.open.extend(open.into_iter().flatten());
        Ok(finished.into_iter().flatten().collect())
    }

    /// Hands the remaining tensors to `finish`.
    pub(crate) fn finish<T: Send>(
        self,
        finish: impl Fn(&str, Seen) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut open = Vec::from_iter(self.open);
        open.sort_by(|a, b| a.0.cmp(&b.0));
        try_map(open, |(name, seen)| finish(&name, seen))
    }

    fn observe_tensor(
        &self,
        earlier: Option<Seen>,
        batches: &[&Batch],
        progress: &ProgressBar,
    ) -> Result<Seen> {
        let first = batches[0];
        let _span = tracing::debug_span!("count", tensor = ?first.name).entered();
        let pieces = Piece::cut(batches, self.axis)?;
        let seen = match (earlier, self.axis.and_then(|axis| first.axis(axis))) {
            (Some(seen), _) => seen,
            (None, None) => Seen::Whole(Collector::new()),
            (None, Some(axis)) => {
                let channels = first.shape[axis];
                let context = || format!("{}: {}", first.place(), counted(channels, "channel"));
                Seen::Channels(Box::new(ChannelCollector::new(channels).with_context(context)?))
            }
        };
        match seen {
            Seen::Whole(seen) => Ok(Seen::Whole(self.count(seen, &pieces, progress)?)),
            Seen::Channels(mut seen) => {
                for piece in &pieces {
                    piece.read(self.cpu, |block, x| {
                        let cpu = self.cpu.parallel();
                        seen.observe_channels(cpu, x, block.axis, block.first_channel)?;
                        progress.inc(x.len() as u64);
                        self.non_finite.check(seen.whole())
                    })?;
                }
                Ok(Seen::Channels(seen))
            }
        }
    }

    fn count(&self, mut seen: Collector, pieces: &[Piece], bar: &ProgressBar) -> Result<Collector> {
        let values: u64 = pieces.iter().map(|piece| piece.len() as u64).sum();
        if pieces.len() > 1 && values > SHARE_VALUES as u64 && rayon::current_num_threads() > 1 {
            let (front, back) = pieces.split_at(pieces.len() / 2);
            let (front, back) = rayon::join(
                || self.count(seen, front, bar),
                || self.count(Collector::new(), back, bar),
            );
            let mut seen = front?;
            seen.merge(&back?)?;
            return Ok(seen);
        }
        for piece in pieces {
            piece.read(self.cpu, |_, x| {
                seen.observe(self.cpu, x)?;
                bar.inc(x.len() as u64);
                self.non_finite.check(&seen)
            })?;
        }
        Ok(seen)
    }
}

/// The batches of each tensor, all in order of first appearance.
pub(crate) fn by_tensor(batches: &[Batch]) -> Vec<Vec<&Batch>> {
    let mut places = HashMap::new();
    let mut tensors = Vec::<Vec<_>>::new();
    for batch in batches {
        let place = *places.entry(&batch.name).or_insert_with(|| {
            tensors.push(Vec::new());
            tensors.len() - 1
        });
        tensors[place].push(batch);
    }
    tensors
}

/// Maps items of very unequal cost on all threads. The error is the first in order, not in time.
pub(crate) fn try_map<T: Send, U: Send>(
    items: Vec<T>,
    map: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let outcomes: Vec<_> = items.into_par_iter().with_max_len(1).map(&map).collect();
    outcomes.into_iter().collect()
}
