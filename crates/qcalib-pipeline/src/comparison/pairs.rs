//! Pairs the batches of two dumps: each tensor's first with its first, and so on.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsStr;

use qcalib_io::{Array, Contents, Window};

use crate::error::Result;
use crate::job::{Job, Skipped};
use crate::tensors::{BLOCK_VALUES, Dump};
use crate::threads::try_map;

/// The reference, then the other.
pub(crate) type Both<T> = [T; 2];

pub(crate) struct Pairs<'a> {
    dumps: Both<&'a Dump>,
    /// Two lone `.npy` files hold the same tensor, whatever they are called.
    lone_name: Option<&'a str>,
    file_stems: Both<HashSet<&'a OsStr>>,
    /// Tensors that cannot be compared, each with the reason.
    pub(crate) unmatched: Skipped,
}

impl<'a> Pairs<'a> {
    pub(crate) fn new(dumps: Both<&'a Dump>) -> Result<Self> {
        for path in dumps.iter().flat_map(|dump| &dump.histograms) {
            Contents::read(path)?.ensure_values(path)?;
        }
        let is_lone = dumps.iter().all(|dump| dump.files.is_lone_array());
        let lone_name = dumps[0].catalog.used_names().next().filter(|_| is_lone);
        let file_stems = dumps
            .map(|dump| dump.files.paths().iter().filter_map(|path| path.file_stem()).collect());
        let mut unmatched = Skipped::new();
        let skipped = dumps.map(|dump| dump.catalog.skipped());
        for name in dumps.iter().flat_map(|dump| dump.catalog.used_names()).filter(|_| !is_lone) {
            let absent = |side: usize| match skipped[side].get(name) {
                Some(reason) => format!("{reason} in {}", dumps[side].files),
                None => format!("is only in {}", dumps[1 - side].files),
            };
            let reason = match dumps.map(|dump| dump.catalog.used(name).map(|e| e.batches)) {
                [None, _] => absent(0),
                [_, None] => absent(1),
                [Some(a), Some(b)] if a != b => format!("differs in its batches: {a} against {b}"),
                _ => continue,
            };
            unmatched.insert(name.into(), reason);
        }
        Ok(Self { dumps, lone_name, file_stems, unmatched })
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.dumps[0].catalog.used_names().filter(|name| !self.unmatched.contains_key(*name))
    }

    /// Shows `visit` the blocks of the tensors that have a state, each tensor's in order. A tensor
    /// found not to match loses its state.
    pub(crate) fn fold<S: Send>(
        &mut self,
        job: Job,
        states: &mut HashMap<String, S>,
        visit: impl Fn(&mut S, Both<&Array>, Both<&[f32]>) -> Result<()> + Sync,
    ) -> Result<()> {
        let stage = job.stage("comparing", self.dumps[0].values);
        let mut groups = self.dumps.map(Dump::groups);
        let mut waiting = HashMap::<String, Both<VecDeque<Array>>>::new();
        loop {
            // Reading on where fewer batches wait keeps the two sides abreast.
            let backlog = |side: usize| waiting.values().map(|q| q[side].len()).sum::<usize>();
            let mut sides = [0, 1];
            sides.sort_by_key(|&side| backlog(side));
            let next = sides.into_iter().find_map(|side| Some((side, groups[side].next()?)));
            let Some((side, batches)) = next else { return Ok(()) };
            for batch in batches?.iter() {
                let name = self.lone_name.unwrap_or(batch.name());
                if states.contains_key(name) {
                    waiting.entry(name.into()).or_default()[side].push_back(batch.clone());
                }
            }

            let mut work = Vec::new();
            for (name, [reference, other]) in &mut waiting {
                let ready = reference.len().min(other.len());
                let pairs = reference.drain(..ready).zip(other.drain(..ready));
                let pairs: Vec<_> = pairs.map(Both::from).collect();
                let Some(state) = states.remove(name) else { continue };
                match pairs.iter().find_map(|pair| self.mismatch(pair)) {
                    Some(reason) => drop(self.unmatched.insert(name.clone(), reason)),
                    None => work.push((name.clone(), state, pairs)),
                }
            }
            work.sort_by(|a, b| a.0.cmp(&b.0));
            states.extend(try_map(work, |(name, mut state, pairs)| {
                let mut windows = Default::default();
                for [reference, other] in &pairs {
                    read_both(job, &mut windows, [reference, other], |values| {
                        stage.advance(values[0].len())?;
                        visit(&mut state, [reference, other], values)
                    })?;
                }
                Ok((name, state))
            })?);
            waiting.retain(|_, queues| queues.iter().any(|queue| !queue.is_empty()));
        }
    }

    fn mismatch(&self, pair: &Both<Array>) -> Option<String> {
        let [reference, other] = pair;
        // Where both sides name their batches alike, a gap must not shift the pairs.
        let [a, b] = pair.each_ref().map(|batch| batch.file().file_stem().unwrap_or_default());
        let has_several = self.dumps[0].catalog.used(reference.name())?.batches > 1;
        let is_shifted =
            a != b && (self.file_stems[1].contains(a) || self.file_stems[0].contains(b));
        if has_several && is_shifted {
            let (a, b) = (reference.file().display(), other.file().display());
            return Some(format!("is in different files: {a} would be paired with {b}"));
        }
        (reference.shape() != other.shape()).then(|| {
            format!("differs in shape: {:?} against {:?}", reference.shape(), other.shape())
        })
    }
}

fn read_both(
    job: Job,
    [for_reference, for_other]: &mut Both<Window>,
    [reference, other]: Both<&Array>,
    mut visit: impl FnMut(Both<&[f32]>) -> Result<()>,
) -> Result<()> {
    let len = reference.len();
    reference.read(for_reference, 0, |a| {
        other.read(for_other, 0, |b| {
            (0..len).step_by(BLOCK_VALUES).try_for_each(|start| {
                let count = BLOCK_VALUES.min(len - start);
                visit([a.floats(job.cpu, count)?, b.floats(job.cpu, count)?])
            })
        })
    })
}
