//! The job that tells how far one model's outputs are from another's, and where they part.

use std::path::PathBuf;

use qcalib_io::Sink;
use qcalib_onnx::quantize::{Reference, Runs, parting};
use qcalib_onnx::{Model, RunOptions};
use serde::Serialize;

use super::result::{OutputFigures, by_name, decibels};
use super::verdict::under_the_floor;
use crate::error::{Error, Result, bail};
use crate::feeds::{FeedOptions, Feeds};
use crate::job::Job;
use crate::json::{self, Members, VERSION};
use crate::output::{Destination, Render};
use crate::running::{model_name, stored_bytes};
use crate::text::listed;

/// What [`compare_models`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompareModelsOptions {
    /// The float model.
    pub reference: Model,
    /// The model to judge, from any tool. It has the same inputs and outputs.
    pub other: Model,
    /// The feeds to run both on.
    pub data: FeedOptions,
    /// Who runs them, and within which limits.
    pub run: RunOptions,
    /// What to write to `output`: by default [`ModelComparison::write_json`].
    pub format: Render<ModelComparison>,
    /// Where to write the result, besides returning it.
    pub output: Option<Destination>,
}

impl CompareModelsOptions {
    /// Uses the built-in runner, and writes nothing.
    pub fn new(reference: Model, other: Model, data: FeedOptions) -> Self {
        let (run, format) = (RunOptions::default(), ModelComparison::write_json);
        Self { reference, other, data, run, format, output: None }
    }
}

/// What [`compare_models`] found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelComparison {
    /// The size of the reference, with its external data.
    pub bytes_before: u64,
    /// The size of the other model.
    pub bytes_after: u64,
    /// How many runs of each model were made.
    pub runs: usize,
    /// How close each output is.
    pub outputs: Vec<OutputFigures>,
    /// Of the tensors that both models name alike, in order: the first that differs, and each that
    /// is 3 dB worse than all before it, with its SQNR.
    pub parting: Vec<(String, f64)>,
    /// The outputs that are poor.
    pub warnings: Vec<String>,
}

impl ModelComparison {
    /// Writes it as JSON.
    pub fn write_json(&self, sink: &mut Sink) -> std::result::Result<(), Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            version: u32,
            bytes_before: u64,
            bytes_after: u64,
            runs: usize,
            outputs: Members<'a, &'a OutputFigures>,
            parting: Members<'a, Parting>,
            warnings: &'a [String],
        }
        #[derive(Serialize)]
        struct Parting {
            #[serde(serialize_with = "decibels")]
            sqnr: f64,
        }
        let &Self { bytes_before, bytes_after, runs, ref warnings, .. } = self;
        let parting = Members(
            self.parting.iter().map(|(name, sqnr)| (&**name, Parting { sqnr: *sqnr })).collect(),
        );
        let outputs = by_name(&self.outputs);
        json::write(
            sink,
            &Document {
                version: VERSION,
                bytes_before,
                bytes_after,
                runs,
                outputs,
                parting,
                warnings,
            },
        )
    }
}

/// Runs two models on the same feeds, with exact integer kernels, and compares their outputs.
pub fn compare_models(job: Job, options: &CompareModelsOptions) -> Result<ModelComparison> {
    let CompareModelsOptions { reference, other, .. } = options;
    check_interface(reference, other)?;
    let feeds = Feeds::open(job, &options.data, reference, &options.run)?;
    job.tell("skipped", feeds.skipped());
    let files = reference.files().iter().chain(other.files()).map(PathBuf::as_path);
    let inputs = Vec::from_iter(files.chain(feeds.paths()));
    let sink = options.output.as_ref().map(|output| output.open(&inputs)).transpose()?;

    let runs = Runs::open(&job, &feeds, reference, &options.run)?;
    let all = Vec::from_iter(0..runs.len());
    let figures = Reference::new(&runs, &all)?.figures(other, &all)?;
    let outputs = Vec::from_iter(figures.into_iter().map(OutputFigures::from));
    let advice =
        "see where the models part, and keep those nodes in float with `quantize --keep-float`";
    let comparison = ModelComparison {
        bytes_before: stored_bytes(reference)?,
        bytes_after: stored_bytes(other)?,
        runs: runs.len(),
        warnings: under_the_floor(&outputs, advice).into_iter().collect(),
        outputs,
        parting: parting(&runs, other)?,
    };
    if let Some(mut sink) = sink {
        (options.format)(&comparison, &mut sink)?;
        sink.commit()?;
    }
    job.progress.warn(&comparison.warnings);
    Ok(comparison)
}

fn check_interface(reference: &Model, other: &Model) -> Result<()> {
    let names =
        |ports: &[qcalib_onnx::Port]| Vec::from_iter(ports.iter().map(|port| port.name.clone()));
    let lists = |model: &Model| [names(model.inputs()), names(model.outputs())];
    for (kind, (wanted, found)) in
        ["input", "output"].into_iter().zip(lists(reference).into_iter().zip(lists(other)))
    {
        let has_extra = kind == "input" && found.len() > wanted.len();
        if has_extra || wanted.iter().any(|name| !found.contains(name)) {
            let (name, other_name) = (model_name(reference), model_name(other));
            bail!(
                "{other_name}: expected the {kind}s of {name}, {}; found {}",
                listed(wanted),
                listed(found)
            );
        }
    }
    Ok(())
}
