//! `--model`: runs an ONNX model on each feed, and lends out its activations.

mod feed;
mod graph;
mod weights;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rten::{NodeId, RunOptions, ThreadPool, Value};
use rten_tensor::Layout;

use self::feed::Feed;
use self::graph::{DUMP_ROUTE, Graph};
use crate::Job;
use crate::contain::contain;
use crate::input::{Batch, Catalog, Files, Rules, Skipped};

pub(crate) struct Activations {
    job: Job,
    graph: Graph,
    /// The selected node outputs, in the order of the graph.
    outputs: Vec<(String, NodeId)>,
    threads: Arc<ThreadPool>,
    /// Tensors of the feeds that the model does not take.
    unused: Skipped,
    pub(crate) feeds: Files,
    pub(crate) catalog: Catalog,
}

impl Activations {
    /// Loads the model and checks every feed's header against its inputs.
    pub(crate) fn new(job: Job, model: &Path, feeds: Files, rules: Rules) -> Result<Self> {
        let graph = Graph::load(model).with_context(|| model.display().to_string())?;
        let mut unused = Skipped::new();
        for path in &feeds.paths {
            let feed = Feed::new(path, feeds.contents(path)?, &graph.inputs)?;
            let reason = "is not an input of the model";
            unused.extend(feed.unused.into_iter().map(|name| (name, reason.into())));
        }
        let outputs = graph.outputs.iter().filter(|(name, _)| rules.selection.takes(name));
        Ok(Self {
            job,
            outputs: outputs.cloned().collect(),
            graph,
            threads: Arc::new(ThreadPool::with_num_threads(rayon::current_num_threads())),
            unused,
            feeds,
            catalog: Catalog::new(rules),
        })
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.feeds.all().chain(self.graph.files.iter().map(AsRef::as_ref))
    }

    pub(crate) fn skipped(&self) -> Skipped {
        let left_out = self.feeds.strays.clone().into_iter().chain(self.unused.clone());
        let left_out = left_out.filter(|(name, _)| self.catalog.used(name).is_none());
        left_out.chain(self.catalog.skipped()).collect()
    }

    /// Shows `visit` the wanted float tensors of one run of the model at a time.
    pub(crate) fn run(&mut self, mut visit: impl FnMut(&[Batch]) -> Result<()>) -> Result<()> {
        const STEPS_PER_FEED: u64 = 1 << 20;
        keep_freed_memory();
        let paths = self.feeds.paths.clone();
        let progress = self.job.console.progress("running", paths.len() as u64 * STEPS_PER_FEED);
        for path in &paths {
            let feed = Feed::new(path, self.feeds.contents(path)?, &self.graph.inputs)?.load()?;
            for run in 0..feed.runs {
                let inputs = feed.values(self.job.cpu, run, &self.graph.inputs)?;
                let outputs = self.infer(path, &inputs)?;
                let batches = self.admit(path, inputs.into_iter().chain(outputs))?;
                visit(&batches)?;
                progress.inc(STEPS_PER_FEED / feed.runs as u64);
            }
        }
        self.catalog.ensure_work(&self.feeds.description)
    }

    fn infer(&self, feed: &Path, inputs: &[Value]) -> Result<Vec<Value>> {
        let _span = tracing::debug_span!("run the model", ?feed).entered();
        let inputs = self.graph.inputs.iter().zip(inputs);
        let inputs = inputs.map(|(port, value)| (port.id, value.into())).collect();
        let outputs: Vec<_> = self.outputs.iter().map(|&(_, id)| id).collect();
        let options = RunOptions::default().with_thread_pool(Some(Arc::clone(&self.threads)));
        let outcome = contain(|| self.graph.model.run(inputs, &outputs, Some(options)));
        outcome.and_then(|outputs| outputs.map_err(|error| anyhow!("{error}"))).map_err(|error| {
            let (feed, model) = (feed.display(), self.graph.files[0].display());
            anyhow!(
                "{feed}: {model} failed on this feed: {error}. If the feed is right, {DUMP_ROUTE}"
            )
        })
    }

    /// `values` are the inputs and then the outputs of one run.
    fn admit(
        &mut self,
        feed: &Arc<Path>,
        values: impl Iterator<Item = Value>,
    ) -> Result<Vec<Batch>> {
        let inputs = self.graph.inputs.iter().map(|port| &port.name);
        let names = inputs.chain(self.outputs.iter().map(|(name, _)| name));
        let mut batches = Vec::new();
        for (name, value) in names.zip(values) {
            match value {
                Value::FloatTensor(tensor) => {
                    let shape = tensor.shape().to_vec();
                    let batch = Batch::from_values(feed, name, shape, tensor.into_data())?;
                    if self.catalog.add(&batch)? {
                        batches.push(batch);
                    }
                }
                Value::Sequence(_) => self.catalog.add_skipped(feed, name, "is a sequence")?,
                _ => self.catalog.add_skipped(feed, name, "holds integers")?,
            }
        }
        Ok(batches)
    }
}

/// Each run frees its activations and the next allocates them again. glibc would hand that memory
/// back to the system in between, and faulting it in anew takes a quarter of the job. It keeps up
/// to twice the largest block that it has seen freed, if that is under 32 MiB (see `mallopt(3)`).
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
}
