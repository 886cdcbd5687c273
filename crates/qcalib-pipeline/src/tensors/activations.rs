//! Runs a model on each feed, and lends out its activations.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use qcalib::Range;
use qcalib_io::Array;
use qcalib_onnx::{Element, Model, RunOptions, Session, Tensor};

use super::catalog::{Catalog, Rules};
use crate::error::{Context, Result};
use crate::feeds::{FeedOptions, Feeds};
use crate::job::{Job, Skipped};
use crate::running::{failed_on, model_name};
use crate::text::listed;

pub(crate) struct Activations {
    model: Model,
    session: Session,
    /// The selected inputs and node outputs, in the order of the graph.
    wanted: Vec<String>,
    /// Those that have turned out to be f16.
    pub(crate) halves: HashSet<String>,
    pub(crate) feeds: Feeds,
    pub(crate) catalog: Catalog,
}

impl Activations {
    pub(crate) fn new(
        job: Job,
        model: &Model,
        feeds: &FeedOptions,
        run: &RunOptions,
        rules: Rules,
    ) -> Result<Self> {
        let names = model.inputs().iter().map(|port| port.name.as_str()).chain(model.tensors());
        let wanted: Vec<String> =
            names.filter(|name| rules.selection.takes(name)).map(Into::into).collect();
        let mut run = run.clone();
        run.threads = rayon::current_num_threads();
        let session = Session::new(model, &wanted, &run).at(|| model_name(model))?;
        let feeds = Feeds::open(job, feeds, model, &run)?;

        if model.is_quantized() {
            job.note(format_args!(
                "{} is already quantized, so these are the ranges of rounded values: calibrate \
                 the float model instead",
                model_name(model)
            ));
        }
        let mut nested =
            model.nested_tensors().filter(|name| rules.selection.takes(name)).peekable();
        if nested.peek().is_some() {
            let names = listed(nested);
            job.note(format_args!("skipped what is computed inside If, Loop and Scan: {names}"));
        }
        let (halves, catalog) = (HashSet::new(), Catalog::new(rules));
        Ok(Self { model: model.clone(), session, wanted, halves, feeds, catalog })
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.feeds.paths().chain(self.model.files().iter().map(AsRef::as_ref))
    }

    pub(crate) fn skipped(&self) -> Skipped {
        let left_out = self.feeds.skipped().clone().into_iter();
        let left_out = left_out.filter(|(name, _)| self.catalog.used(name).is_none());
        left_out.chain(self.catalog.skipped()).collect()
    }

    /// The selected float outputs of `Constant` nodes, their finite extremes, and which are f16.
    pub(crate) fn constants(&self) -> Result<Vec<(&str, Range, bool)>> {
        let mut constants = Vec::new();
        for constant in self.model.float_constants() {
            let (name, value) = constant.at(|| model_name(&self.model))?;
            if self.catalog.selects(name) {
                let finite = || value.as_floats().into_iter().flatten().filter(|x| x.is_finite());
                let ends = [f32::min, f32::max].map(|end| finite().copied().fold(0.0, end));
                constants.push((
                    name,
                    Range::new(ends[0], ends[1])?,
                    value.element() == Element::F16,
                ));
            }
        }
        Ok(constants)
    }

    /// Shows `visit` the wanted float tensors of one run of the model at a time.
    pub(crate) fn run(
        &mut self,
        job: Job,
        mut visit: impl FnMut(&[Array], &Catalog) -> Result<()>,
    ) -> Result<()> {
        let stage = job.stage("running", self.feeds.len() as u64);
        for index in 0..self.feeds.len() {
            let (inputs, feed) = (self.feeds.get(index)?, self.feeds.origin(index));
            let values = tracing::debug_span!("run the model", ?feed)
                .in_scope(|| self.session.run(&inputs))
                .at(|| failed_on(&self.model, &feed))?;
            drop(inputs);
            let batches = self.admit(&feed, values)?;
            visit(&batches, &self.catalog)?;
            stage.advance(1)?;
        }
        self.catalog.ensure_work(&self.feeds)
    }

    fn admit(&mut self, feed: &Arc<Path>, values: Vec<Tensor>) -> Result<Vec<Array>> {
        let mut batches = Vec::new();
        for (name, value) in self.wanted.iter().zip(values) {
            let (element, shape) = (value.element(), value.shape().to_vec());
            let Some(floats) = value.into_floats().filter(|_| element.is_float()) else {
                let reason = match element {
                    Element::Undefined => "is a sequence".into(),
                    _ if element.is_integer() => "holds integers".into(),
                    _ => format!("holds {element} values"),
                };
                self.catalog.add_skipped(feed, name, &reason)?;
                continue;
            };
            if element == Element::F16 && !self.halves.contains(name) {
                self.halves.insert(name.clone());
            }
            let batch = Array::from_floats(feed, name, shape, floats)?;
            if self.catalog.add(&batch)? {
                batches.push(batch);
            }
        }
        Ok(batches)
    }
}
