//! Where a job's tensors come from: files, or a model that is run on files.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use qcalib::Range;
use qcalib_io::{Files, read_histograms};

#[cfg(feature = "model")]
use super::activations::Activations;
use super::catalog::{Catalog, Rules};
use super::dump::Dump;
use super::gather::{Gatherer, NonFinite, Seen};
use crate::error::{Context, Error, Result};
#[cfg(feature = "model")]
use crate::feeds::FeedOptions;
use crate::job::{Job, Skipped};
use crate::selection::Selection;

/// Where a job's tensors come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Source {
    /// `.safetensors`, `.npy`, `.npz` or `.qcal` files, a checkpoint's index, or folders of those.
    /// Tensors of one name are batches of one tensor.
    Files(Vec<PathBuf>),
    /// The float inputs and node outputs of a model, when it is run on these feeds. The run's
    /// threads are the job's.
    #[cfg(feature = "model")]
    Model(qcalib_onnx::Model, FeedOptions, qcalib_onnx::RunOptions),
}

/// A source whose headers have been checked.
pub(crate) enum Tensors {
    Dump(Box<Dump>),
    #[cfg(feature = "model")]
    Model(Box<Activations>),
}

impl Tensors {
    #[cfg_attr(not(feature = "model"), allow(unused_variables))]
    pub(crate) fn open(
        job: Job,
        source: &Source,
        selection: &Selection,
        axis: Option<isize>,
    ) -> Result<Self> {
        let rules = Rules { selection: selection.clone(), axis, least_rank: 0 };
        Ok(match source {
            Source::Files(paths) if paths.is_empty() => {
                return Err(Error::usage("no input was given"));
            }
            Source::Files(paths) => Self::Dump(Box::new(Dump::scan(Files::find(paths)?, rules)?)),
            #[cfg(feature = "model")]
            Source::Model(model, feeds, run) => {
                Self::Model(Box::new(Activations::new(job, model, feeds, run, rules)?))
            }
        })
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
    pub(crate) fn description(&self) -> &dyn Display {
        match self {
            Self::Dump(dump) => &dump.files,
            #[cfg(feature = "model")]
            Self::Model(model) => &model.feeds,
        }
    }

    pub(crate) fn skipped(&self) -> Skipped {
        match self {
            Self::Dump(dump) => dump.skipped(),
            #[cfg(feature = "model")]
            Self::Model(model) => model.skipped(),
        }
    }

    /// Whether a model computes the tensor in f16.
    #[cfg_attr(not(feature = "model"), allow(unused_variables))]
    pub(crate) fn is_half(&self, name: &str) -> bool {
        match self {
            Self::Dump(_) => false,
            #[cfg(feature = "model")]
            Self::Model(model) => model.halves.contains(name),
        }
    }

    /// The float tensors besides those that were `counted`: any without a finite value, and a
    /// model's constants. Each comes with its extremes, and whether it is f16.
    pub(crate) fn uncounted<'a>(
        &self,
        counted: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<(&str, Range, bool)>> {
        let (catalog, mut others) = match self {
            Self::Dump(dump) => (&dump.catalog, Vec::new()),
            #[cfg(feature = "model")]
            Self::Model(model) => (&model.catalog, model.constants()?),
        };
        let (counted, nothing) = (HashSet::<_>::from_iter(counted), Range::new(0.0, 0.0)?);
        let empty = catalog.float_names().into_iter().filter(|name| !counted.contains(name));
        others.extend(empty.map(|name| (name, nothing, self.is_half(name))));
        Ok(others)
    }

    /// Counts every tensor and hands it to `finish`, which also learns whether its values can be
    /// read again. The results are in the order of the output. Of files, it reads only what it `wants`.
    pub(crate) fn gather<T: Send>(
        &mut self,
        job: Job,
        non_finite: NonFinite,
        wants: impl Fn(&str) -> bool,
        finish: impl Fn(&str, Seen, bool) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let _span = tracing::info_span!("collect and choose").entered();
        let finish = |name: &str, seen, again| {
            job.check_cancelled()?;
            let result = finish(name, seen, again).at(|| format!("tensor {name}"))?;
            Ok((name.to_owned(), result))
        };
        match self {
            Self::Dump(dump) => {
                let mut gatherer = Gatherer::new(job.cpu, non_finite);
                merge_histograms(dump, &mut gatherer)?;
                let finish = |name: &str, seen| {
                    let entry = dump.catalog.used(name);
                    finish(name, seen, entry.is_some_and(|entry| !entry.from_histogram))
                };
                let stage = job.stage("collecting", dump.values);
                let mut done = Vec::new();
                for (group, batches) in dump.groups().enumerate() {
                    let ends_here = |name: &str| dump.ends_in(name, group);
                    let counted = &|values| stage.advance(values);
                    let batches = batches?;
                    done.extend(gatherer.observe(
                        batches.iter().filter(|batch| wants(batch.name())),
                        &dump.catalog,
                        counted,
                        ends_here,
                        finish,
                    )?);
                }
                done.extend(gatherer.finish(finish)?);
                Ok(in_order(done, &dump.catalog))
            }
            #[cfg(feature = "model")]
            Self::Model(model) => {
                let mut gatherer = Gatherer::new(job.cpu, non_finite);
                let finish = |name: &str, seen| finish(name, seen, false);
                model.run(job, |batches, catalog| {
                    gatherer.observe(batches, catalog, &|_| Ok(()), |_| false, finish).map(drop)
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
    dump.catalog.ensure_work(&dump.files)
}

fn in_order<T>(mut named: Vec<(String, T)>, catalog: &Catalog) -> Vec<T> {
    named.sort_by_cached_key(|(name, _)| catalog.used(name).map(|entry| entry.order));
    named.into_iter().map(|(_, result)| result).collect()
}
