//! Runs a model on feeds, so that neither their order nor the threads show in any result.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use qcalib_onnx::{Model, RunOptions, Session, Tensor};

use super::padding::{Padding, numbers};
use crate::error::{Context, Result};
use crate::feeds::{FeedOptions, Feeds};
use crate::job::{Job, Stage};
use crate::running::{failed_on, model_name};
use crate::threads::try_map;

/// The tensors of runs that are under way together may take this much, or those of one.
const BYTES_UNDER_WAY: usize = 128 << 20;

/// Feeds, numbered in an order that depends only on their values.
pub(super) struct Runs<'a> {
    pub(super) job: Job<'a>,
    pub(super) feeds: Feeds,
    /// The model that the user gave.
    pub(super) original: Model,
    options: RunOptions,
    order: Vec<usize>,
}

/// One run's inputs.
pub(super) struct Feed {
    pub(super) inputs: Vec<Tensor>,
    pub(super) padding: Padding,
}

/// One tensor of one run.
pub(super) struct Seen<'a> {
    pub(super) run: usize,
    pub(super) tensor: &'a Tensor,
    /// Without padded positions.
    pub(super) values: Cow<'a, [f32]>,
}

/// Learns something about one tensor, from each run in order.
pub(super) trait Watcher: Send {
    fn tensor(&self) -> &str;
    fn see(&mut self, job: Job, seen: &Seen) -> Result<()>;
}

impl<'a> Runs<'a> {
    pub(super) fn open(
        job: Job<'a>,
        feeds: &FeedOptions,
        model: &Model,
        options: &RunOptions,
    ) -> Result<Self> {
        let feeds = Feeds::open(job, feeds, model)?;
        job.tell("skipped", feeds.skipped());
        let stage = job.stage("reading", feeds.len() as u64);
        let digests = try_map((0..feeds.len()).collect(), |index| {
            let mut hasher = DefaultHasher::new();
            for input in feeds.get(index)? {
                input.shape().hash(&mut hasher);
                hasher.write(bytemuck::cast_slice(&numbers(&input)));
            }
            stage.advance(1).map(|()| hasher.finish())
        })?;
        let mut order = Vec::from_iter(0..feeds.len());
        order.sort_by_key(|&index| digests[index]);
        // Threads go to whole runs: those inside one could change the order of its sums.
        let mut options = options.clone();
        options.threads = 1;
        Ok(Self { job, feeds, original: model.clone(), options, order })
    }

    pub(super) fn len(&self) -> usize {
        self.order.len()
    }

    pub(super) fn all(&self) -> Vec<usize> {
        (0..self.len()).collect()
    }

    pub(super) fn session(&self, model: &Model, wanted: &[impl AsRef<str>]) -> Result<Session> {
        Session::new(model, wanted, &self.options).at(|| model_name(model))
    }

    /// A session that gives the model's outputs.
    pub(super) fn whole(&self, model: &Model) -> Result<Session> {
        self.session(model, &Vec::from_iter(model.outputs().iter().map(|port| &port.name)))
    }

    pub(super) fn feed(&self, run: usize) -> Result<Feed> {
        let inputs = self.feeds.get(self.order[run])?;
        Ok(Feed { padding: Padding::of(self.original.inputs(), &inputs), inputs })
    }

    /// A feed's tensors in the order of another model with the same inputs.
    pub(super) fn inputs_for(&self, model: &Model, feed: &Feed) -> Vec<Tensor> {
        let place = |name: &str| self.original.inputs().iter().position(|port| port.name == name);
        model
            .inputs()
            .iter()
            .filter_map(|port| Some(feed.inputs[place(&port.name)?].clone()))
            .collect()
    }

    /// Names the feed in an error from a run of it.
    pub(super) fn blame<T>(&self, run: usize, outcome: qcalib_onnx::Result<T>) -> Result<T> {
        outcome.at(|| failed_on(&self.original, &self.feeds.origin(self.order[run])))
    }

    /// Shows each watcher its tensor in each of `runs`.
    pub(super) fn watch(
        &self,
        model: &Model,
        runs: &[usize],
        watchers: Vec<&mut dyn Watcher>,
        stage: &Stage,
    ) -> Result<()> {
        let mut by_tensor = BTreeMap::<String, Vec<_>>::new();
        for watcher in watchers {
            by_tensor.entry(watcher.tensor().into()).or_default().push(watcher);
        }
        let session = self.session(model, &Vec::from_iter(by_tensor.keys()))?;
        let (mut left, mut width) = (runs, 1);
        while !left.is_empty() {
            let together;
            (together, left) = left.split_at(width.min(left.len()));
            let results = try_map(together.into(), |run| {
                let feed = self.feed(run)?;
                Ok((run, self.blame(run, session.run(&feed.inputs))?, feed.padding))
            })?;
            let bytes =
                results[0].1.iter().map(|tensor| 4 * tensor.shape().iter().product::<usize>());
            width = (BYTES_UNDER_WAY / bytes.sum::<usize>().max(1))
                .clamp(1, rayon::current_num_threads());
            try_map(by_tensor.iter_mut().enumerate().collect(), |(index, (name, watchers))| {
                for (run, tensors, padding) in &results {
                    let (tensor, all) = (&tensors[index], numbers(&tensors[index]));
                    let seen =
                        Seen { run: *run, tensor, values: padding.real(tensor.shape(), &all) };
                    let origin = || self.feeds.origin(self.order[*run]);
                    let mut watchers = watchers.iter_mut();
                    (watchers.try_for_each(|watcher| watcher.see(self.job, &seen)))
                        .at(|| format!("{}: tensor {name}", origin().display()))?;
                }
                Ok(())
            })?;
            stage.advance(together.len())?;
        }
        Ok(())
    }
}

/// A list of watchers of one type, for [`Runs::watch`].
pub(super) fn each<W: Watcher>(watchers: &mut [W]) -> impl Iterator<Item = &mut dyn Watcher> {
    watchers.iter_mut().map(|watcher| watcher as &mut dyn Watcher)
}
