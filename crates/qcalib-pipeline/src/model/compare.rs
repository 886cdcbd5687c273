//! The job that tells how far one model's outputs are from another's, and where they part.

use std::collections::HashSet;
use std::path::PathBuf;

use qcalib_io::Sink;
use qcalib_onnx::{Model, RunOptions, Tensor};
use serde::Serialize;

use super::advice;
use super::agreement::Agreement;
use super::options::DEFAULT_FLOOR;
use super::reference::{Reference, totals};
use super::result::{OutputFigures, by_name};
use super::runs::Runs;
use crate::error::{Context, Error, Result, bail};
use crate::feeds::FeedOptions;
use crate::job::Job;
use crate::json::{self, Members, VERSION};
use crate::output::{Destination, Render};
use crate::running::{model_name, stored_bytes};
use crate::text::listed;
use crate::threads::try_map;

/// The runs in which the tensors inside the models are compared.
const TRACED_RUNS: usize = 8;
/// Tensors that agree to this many dB differ only by the order of their sums.
const SAME: f64 = 90.0;
/// A tensor is named if it is this many dB below all before it.
const DROP: f64 = 3.0;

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
    let runs = Runs::open(job, &options.data, reference, &options.run)?;
    let files = reference.files().iter().chain(other.files()).map(PathBuf::as_path);
    let inputs = Vec::from_iter(files.chain(runs.feeds.paths()));
    let sink = options.output.as_ref().map(|output| output.open(&inputs)).transpose()?;

    let wanted = Reference::record(&runs)?;
    let outputs = wanted.check(&runs, other)?;
    let advice = |_: &OutputFigures| {
        "see where the models part, and keep those nodes in float with `quantize --keep-float`"
            .into()
    };
    let comparison = ModelComparison {
        bytes_before: stored_bytes(reference)?,
        bytes_after: stored_bytes(other)?,
        runs: runs.len(),
        warnings: advice::poor(&outputs, Some(DEFAULT_FLOOR), false, advice),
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

fn parting(runs: &Runs, other: &Model) -> Result<Vec<(String, f64)>> {
    let theirs: HashSet<_> = other.tensors().collect();
    let names = Vec::from_iter(runs.original.tensors().filter(|name| theirs.contains(name)));
    let (first, second) = (runs.session(&runs.original, &names)?, runs.session(other, &names)?);
    let traced = runs.len().min(TRACED_RUNS);
    let stage = runs.job.stage("tracing", traced as u64);
    let of_runs = try_map((0..traced).collect(), |run| {
        let feed = runs.feed(run)?;
        let (wanted, mut found) =
            (runs.blame(run, first.run(&feed.inputs))?, vec![Agreement::default(); names.len()]);
        let compare = |index: usize, got: Tensor| {
            if let (Some(a), Some(b)) = (wanted[index].as_floats(), got.as_floats())
                && wanted[index].shape() == got.shape()
            {
                found[index] = Agreement::of_values(
                    &feed.padding.real(got.shape(), a),
                    &feed.padding.real(got.shape(), b),
                );
            }
        };
        second.run_each(&runs.inputs_for(other, &feed), compare).at(|| model_name(other))?;
        stage.advance(1).map(|()| found)
    })?;
    let mut bar = SAME;
    let is_new_low = |(name, total): (&str, Agreement)| {
        let sqnr = total.sqnr().filter(|&sqnr| sqnr < bar)?;
        bar = sqnr - DROP;
        Some((name.to_owned(), sqnr))
    };
    Ok(names.iter().copied().zip(totals(of_runs)).filter_map(is_new_low).collect())
}
