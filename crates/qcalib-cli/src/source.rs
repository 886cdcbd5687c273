//! Where a command's tensors come from: files, or a model that is run on files.

use std::path::Path;

use anyhow::{Context, Result};

use crate::Job;
use crate::args::SourceArgs;
use crate::gather::{Gatherer, NonFinite, Seen};
use crate::input::{Catalog, Dump, Files, Rules, Skipped, read_histograms};

pub(crate) enum Source {
    Dump(Box<Dump>),
    #[cfg(feature = "model")]
    Model(Box<crate::model::Activations>),
}

impl Source {
    pub(crate) fn open(job: Job, args: &SourceArgs, axis: Option<isize>) -> Result<Self> {
        let rules = Rules { selection: args.selection.clone(), axis, least_rank: 0 };
        let files = Files::find(&args.inputs)?;
        match &args.model {
            None => Ok(Self::Dump(Box::new(Dump::scan(files, rules)?))),
            Some(model) => Self::open_model(job, model, files, rules),
        }
    }

    #[cfg(feature = "model")]
    fn open_model(job: Job, model: &Path, feeds: Files, rules: Rules) -> Result<Self> {
        Ok(Self::Model(Box::new(crate::model::Activations::new(job, model, feeds, rules)?)))
    }

    #[cfg(not(feature = "model"))]
    fn open_model(_: Job, _: &Path, _: Files, _: Rules) -> Result<Self> {
        Err(crate::args::usage("--model needs a build with the `model` feature").into())
    }

    /// Every file that is read.
    pub(crate) fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Dump(dump) => dump.files.all().collect(),
            #[cfg(feature = "model")]
            Self::Model(model) => model.paths().collect(),
        }
    }

    /// The files, if the values can be read a second time.
    pub(crate) fn dump(&self) -> Option<&Dump> {
        match self {
            Self::Dump(dump) => Some(dump),
            #[cfg(feature = "model")]
            Self::Model(_) => None,
        }
    }

    /// The arguments, for messages.
    pub(crate) fn description(&self) -> &str {
        match self {
            Self::Dump(dump) => &dump.files.description,
            #[cfg(feature = "model")]
            Self::Model(model) => &model.feeds.description,
        }
    }

    pub(crate) fn skipped(&self) -> Skipped {
        match self {
            Self::Dump(dump) => dump.skipped(),
            #[cfg(feature = "model")]
            Self::Model(model) => model.skipped(),
        }
    }

    /// Counts every tensor and hands it to `finish`, which also learns whether its values can be
    /// read again. The results are in the order of the output.
    pub(crate) fn gather<T: Send>(
        &mut self,
        job: Job,
        non_finite: NonFinite,
        finish: impl Fn(&str, Seen, bool) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let _span = tracing::info_span!("collect and choose").entered();
        let finish = |name: &str, seen, again| {
            let result = finish(name, seen, again).with_context(|| format!("tensor {name}"))?;
            Ok((name.to_owned(), result))
        };
        match self {
            Self::Dump(dump) => {
                let mut gatherer = Gatherer::new(job.cpu, dump.catalog.axis(), non_finite);
                merge_histograms(dump, &mut gatherer)?;
                let finish = |name: &str, seen| {
                    let entry = dump.catalog.used(name);
                    finish(name, seen, entry.is_some_and(|entry| !entry.from_histogram))
                };
                let progress = job.console.progress("collecting", dump.values);
                let mut done = Vec::new();
                for (group, batches) in dump.groups().enumerate() {
                    let ends_here = |name: &str| dump.ends_in(name, group);
                    done.extend(gatherer.observe(&batches?, &progress, ends_here, finish)?);
                }
                done.extend(gatherer.finish(finish)?);
                Ok(in_order(done, &dump.catalog))
            }
            #[cfg(feature = "model")]
            Self::Model(model) => {
                let mut gatherer = Gatherer::new(job.cpu, model.catalog.axis(), non_finite);
                let finish = |name: &str, seen| finish(name, seen, false);
                let unseen = indicatif::ProgressBar::hidden();
                model.run(|batches| {
                    gatherer.observe(batches, &unseen, |_| false, finish).map(drop)
                })?;
                Ok(in_order(gatherer.finish(finish)?, &model.catalog))
            }
        }
    }
}

/// One file at a time, so that a thousand shards take the memory of one.
fn merge_histograms(dump: &mut Dump, gatherer: &mut Gatherer) -> Result<()> {
    if dump.histograms.is_empty() {
        return Ok(());
    }
    for file in &dump.histograms {
        for (name, stored) in read_histograms(file)? {
            if dump.catalog.add_histogram(file, &name)? {
                gatherer.merge(file, &name, &stored)?;
            }
        }
    }
    dump.catalog.sort();
    dump.catalog.ensure_work(&dump.files.description)
}

fn in_order<T>(mut named: Vec<(String, T)>, catalog: &Catalog) -> Vec<T> {
    named.sort_by_cached_key(|(name, _)| catalog.used(name).map(|entry| entry.order));
    named.into_iter().map(|(_, result)| result).collect()
}
