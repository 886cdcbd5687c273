//! The first pass: counts every batch into its tensor's collector.
//!
//! Counts add up exactly, so how the work falls to the threads cannot show in the result.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Mutex;

use qcalib::{ChannelCollector, Collector, Cpu};
use qcalib_io::{Array, Window};

use super::block::Piece;
use super::catalog::Catalog;
use crate::error::{Context, Result, ensure};
use crate::threads::try_map;

/// Is told how many more values were counted, and may end the job.
pub(crate) type Counted<'a> = &'a (dyn Fn(usize) -> Result<()> + Sync);

/// All that was seen of one tensor.
pub(crate) enum Seen {
    Whole(Collector),
    Channels(Box<ChannelCollector>),
}

/// The collectors of the tensors that may still get batches.
pub(crate) struct Gatherer {
    cpu: Cpu,
    non_finite: NonFinite,
    wholes: BTreeMap<String, Collector>,
    channels: BTreeMap<String, ChannelCollector>,
}

/// One tensor, while the threads count its pieces. Each borrows a collector for the time of a
/// piece, so a tensor gets a second one only if two threads meet in it.
#[derive(Default)]
struct Shared {
    idle: Vec<Collector>,
    pieces_left: usize,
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
    pub(crate) fn new(cpu: Cpu, non_finite: NonFinite) -> Self {
        Self { cpu, non_finite, wholes: BTreeMap::new(), channels: BTreeMap::new() }
    }

    pub(crate) fn merge(&mut self, file: &Path, name: &str, stored: &Collector) -> Result<()> {
        let seen = self.wholes.entry(name.into()).or_default();
        (self.non_finite.check(stored).and_then(|()| Ok(seen.merge(stored)?)))
            .at(|| format!("{}: tensor {name}", file.display()))
    }

    /// Counts the batches. A tensor that `is_complete` goes to `finish` at once, which keeps the
    /// collectors of a whole checkpoint from being in memory together.
    pub(crate) fn observe<'a, T: Send>(
        &mut self,
        batches: impl IntoIterator<Item = &'a Array>,
        catalog: &Catalog,
        counted: Counted,
        is_complete: impl Fn(&str) -> bool + Sync,
        finish: impl Fn(&str, Seen) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let settle = |name: &str, seen| match is_complete(name) {
            true => finish(name, seen).map(Outcome::Finished),
            false => Ok(Outcome::Open(name.into(), seen)),
        };
        let (split, whole): (Vec<_>, _) =
            batches.into_iter().partition(|batch| catalog.axis_of(batch.name()).is_some());
        let mut outcomes = self.count_wholes(whole, counted, settle)?;
        if let Some(axis) = catalog.axis() {
            outcomes.extend(self.count_channels(split, axis, counted, settle)?);
        }
        let mut finished = Vec::new();
        for outcome in outcomes {
            match outcome {
                Outcome::Finished(result) => finished.push(result),
                Outcome::Open(name, Seen::Whole(seen)) => drop(self.wholes.insert(name, seen)),
                Outcome::Open(name, Seen::Channels(seen)) => {
                    drop(self.channels.insert(name, *seen))
                }
            }
        }
        Ok(finished)
    }

    /// Hands the remaining tensors to `finish`.
    pub(crate) fn finish<T: Send>(
        self,
        finish: impl Fn(&str, Seen) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let wholes = self.wholes.into_iter().map(|(name, seen)| (name, Seen::Whole(seen)));
        let channels = self.channels.into_iter().map(|(name, c)| (name, Seen::Channels(c.into())));
        try_map(wholes.chain(channels).collect(), |(name, seen)| finish(&name, seen))
    }

    /// Reads in the order of the files, which is the cheapest to map.
    fn count_wholes<T: Send>(
        &mut self,
        batches: Vec<&Array>,
        counted: Counted,
        settle: impl Fn(&str, Seen) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let pieces = Piece::cut(batches, |_| None)?;
        let mut tensors = HashMap::<&str, Shared>::new();
        for Piece { batch, .. } in &pieces {
            let tensor = tensors.entry(batch.name()).or_default();
            tensor.idle.extend(self.wholes.remove(batch.name()));
            // Only now may the number of its channels have turned out to vary.
            tensor.idle.extend(self.channels.remove(batch.name()).map(|seen| seen.whole().clone()));
            tensor.pieces_left += 1;
        }
        let tensors: HashMap<_, _> = tensors.into_iter().map(|(k, v)| (k, Mutex::new(v))).collect();
        let settled = Piece::map_all(&pieces, |piece, window| {
            let name = piece.batch.name();
            let lock = || tensors[name].lock().expect("nothing panics under the lock");
            let mut seen = lock().idle.pop().unwrap_or_default();
            piece.read(self.cpu, window, |_, x| {
                seen.observe(self.cpu, x)?;
                counted(x.len())?;
                self.non_finite.check(&seen)
            })?;
            let mut tensor = lock();
            tensor.pieces_left -= 1;
            if tensor.pieces_left > 0 {
                tensor.idle.push(seen);
                return Ok(None);
            }
            tensor.idle.drain(..).try_for_each(|other| seen.merge(&other))?;
            drop(tensor);
            settle(name, Seen::Whole(seen)).map(|settled| Some(Box::new(settled)))
        })?;
        Ok(settled.into_iter().flatten().map(|settled| *settled).collect())
    }

    /// Reads tensor by tensor: a collector of channels is too large to have two of.
    fn count_channels<T: Send>(
        &mut self,
        batches: Vec<&Array>,
        axis: isize,
        counted: Counted,
        settle: impl Fn(&str, Seen) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for batch in batches {
            by_name.entry(batch.name()).or_default().push(batch);
        }
        let tensors = by_name.into_iter().map(|(name, of)| (self.channels.remove(name), of));
        try_map(tensors.collect(), |(earlier, batches)| {
            let first = batches[0];
            let channels = first.axis(axis).map_or(1, |axis| first.shape()[axis]);
            let mut seen = earlier.map_or_else(|| ChannelCollector::new(channels), Ok)?;
            let mut window = Window::default();
            for piece in Piece::cut(batches, |_| Some(axis))? {
                piece.read(self.cpu, &mut window, |block, x| {
                    seen.observe_channels(self.cpu.parallel(), x, block.axis, block.first_channel)?;
                    counted(x.len())?;
                    self.non_finite.check(seen.whole())
                })?;
            }
            drop(window);
            settle(first.name(), Seen::Channels(Box::new(seen)))
        })
    }
}

enum Outcome<T> {
    Finished(T),
    Open(String, Seen),
}
