//! The float model's outputs, kept on disk so that memory does not grow with the feeds.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Mutex;

use qcalib_onnx::{Model, Tensor};

use super::agreement::Agreement;
use super::padding::{Padding, numbers};
use super::result::OutputFigures;
use super::runs::{Runs, Seen, Watcher, each};
use crate::error::{Context, Result};
use crate::job::Job;
use crate::threads::try_map;

pub(super) struct Reference {
    pub(super) outputs: Vec<Recording>,
    /// Whether the first output is taken for logits, however short its rows.
    pub(super) has_logits: bool,
}

/// One output in every run.
pub(super) struct Recording {
    name: String,
    file: Mutex<File>,
    /// For each run: the shape, and where in the file its real values start, and how many.
    places: HashMap<usize, (Vec<usize>, u64, usize)>,
}

impl Watcher for Recording {
    fn tensor(&self) -> &str {
        &self.name
    }

    fn see(&mut self, _: Job, seen: &Seen) -> Result<()> {
        let file = self.file.get_mut().expect("nothing panics under the lock");
        let place = (seen.tensor.shape().into(), file.seek(SeekFrom::End(0))?, seen.values.len());
        self.places.insert(seen.run, place);
        file.write_all(bytemuck::cast_slice(&seen.values)).at(|| "cannot write a temporary file")
    }
}

impl Reference {
    /// One that has yet to watch the model.
    pub(super) fn new(model: &Model) -> Result<Self> {
        let recording = |name: &str| {
            let file = tempfile::tempfile().at(|| "cannot make a temporary file (see TMPDIR)")?;
            Ok(Recording { name: name.into(), file: file.into(), places: HashMap::new() })
        };
        let outputs = model.outputs().iter().map(|port| recording(&port.name));
        Ok(Self { outputs: outputs.collect::<Result<_>>()?, has_logits: false })
    }

    /// Runs the user's model.
    pub(super) fn record(runs: &Runs) -> Result<Self> {
        let mut reference = Self::new(&runs.original)?;
        let stage = runs.job.stage("running in float", runs.len() as u64);
        runs.watch(&runs.original, &runs.all(), each(&mut reference.outputs).collect(), &stage)?;
        Ok(reference)
    }

    /// Runs `model` on all feeds, and says how close each output is.
    pub(super) fn check(&self, runs: &Runs, model: &Model) -> Result<Vec<OutputFigures>> {
        Ok(self.figures(self.agreements(runs, model, &runs.all(), "checking")?))
    }

    /// How each output of `model` agrees in each of `chosen`.
    pub(super) fn agreements(
        &self,
        runs: &Runs,
        model: &Model,
        chosen: &[usize],
        doing: &str,
    ) -> Result<Vec<Vec<Agreement>>> {
        let _span = tracing::info_span!("check", runs = chosen.len()).entered();
        let stage = runs.job.stage(doing, chosen.len() as u64);
        let session =
            runs.session(model, &Vec::from_iter(self.outputs.iter().map(|output| &output.name)))?;
        try_map(chosen.into(), |run| {
            let feed = runs.feed(run)?;
            let outputs = runs.blame(run, session.run(&runs.inputs_for(model, &feed)))?;
            stage.advance(1)?;
            self.compare(run, &outputs, &feed.padding, true)
        })
    }

    pub(super) fn figures(
        &self,
        of_runs: impl IntoIterator<Item = Vec<Agreement>>,
    ) -> Vec<OutputFigures> {
        let totals = self.outputs.iter().zip(totals(of_runs));
        totals.map(|(output, total)| total.figures(&output.name)).collect()
    }

    /// How each of one run's outputs agrees; as scores too, if asked.
    pub(super) fn compare(
        &self,
        run: usize,
        outputs: &[Tensor],
        padding: &Padding,
        as_scores: bool,
    ) -> Result<Vec<Agreement>> {
        let compare = |(index, (recording, got)): (usize, (&Recording, &Tensor))| {
            let (shape, start, len) = &recording.places[&run];
            if shape != got.shape() {
                return Ok(Agreement::RESHAPED);
            }
            let mut wanted = vec![0.0_f32; *len];
            let mut file = recording.file.lock().expect("nothing panics under the lock");
            file.seek(SeekFrom::Start(*start))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut wanted))?;
            drop(file);
            let (all, width) = (numbers(got), shape.last().copied().unwrap_or(1));
            let real = padding.real(shape, &all);
            Ok(match got.element().is_float() {
                false => Agreement::of_integers(&wanted, &real),
                true if !as_scores => Agreement::of_values(&wanted, &real),
                true => Agreement::of_scores(&wanted, &real, width, self.has_logits && index == 0),
            })
        };
        self.outputs.iter().zip(outputs).enumerate().map(compare).collect()
    }

    /// The values of the smallest output in one run.
    pub(super) fn fewest_values(&self) -> usize {
        let of_first = self.outputs.iter().filter_map(|output| Some(output.places.get(&0)?.2));
        of_first.filter(|&len| len > 0).min().unwrap_or(1)
    }
}

/// Adds up runs, in their order.
pub(super) fn totals(of_runs: impl IntoIterator<Item = Vec<Agreement>>) -> Vec<Agreement> {
    let add =
        |sums: Vec<Agreement>, run| sums.into_iter().zip(run).map(|(a, b)| a.plus(b)).collect();
    of_runs.into_iter().reduce(add).unwrap_or_default()
}
