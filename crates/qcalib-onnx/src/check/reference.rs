//! The user's float model, as the measure of all others.
//!
//! Its outputs are kept in memory as far as a fixed budget goes, and otherwise computed again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use qcalib_plan::fidelity::{Agreement, Closeness, Lens, View};
use qcalib_plan::{Result, Stage, try_map};

use super::choices::Choices;
use super::loaded::{Loaded, Recorded, flat_proto};
use super::padding::numbers;
use super::runs::Runs;
use super::scores::{Meaning, meaning};
use crate::model::Model;
use crate::runner::Session;
use crate::tensor::Tensor;

/// The float outputs that are kept.
const MOST_KEPT_BYTES: usize = 128 << 20;
/// The parts of an output are found in up to this many runs, as far as they can be kept.
const MOST_SAMPLES: usize = 16;

/// The float model on some feeds.
#[allow(missing_debug_implementations)]
pub struct Reference<'a> {
    runs: &'a Runs<'a>,
    /// Without functions.
    model: Model,
    pub(super) choices: Choices,
    /// The outputs that are tensors, and then the witnesses.
    pub(super) measured: Vec<Measured>,
    kept: Mutex<Kept>,
}

pub(super) struct Measured {
    pub(super) name: String,
    lens: Lens,
    pub(super) meaning: Meaning,
    /// Whether witnesses stand in for it, should it hold no floats.
    has_witness: bool,
}

#[derive(Default)]
struct Kept {
    runs: HashMap<usize, Arc<Recorded>>,
    bytes: usize,
}

impl<'a> Reference<'a> {
    /// Finds the parts of each output in the first of the runs `chosen`.
    ///
    /// # Errors
    /// If the model cannot be loaded, or fails on a feed.
    pub fn new(runs: &'a Runs<'a>, chosen: &[usize]) -> Result<Self> {
        let _span = tracing::info_span!("run in float").entered();
        let model = Model::new(flat_proto(runs, runs.model())?, runs.model().files().into());
        let choices = Choices::of(model.proto().main());
        let outputs = model
            .outputs()
            .iter()
            .enumerate()
            .filter(|(_, port)| !choices.containers.contains(&port.name));
        let has_witness = |output: usize| {
            choices.witnesses.iter().any(|witness| witness.outputs.contains(&output))
        };
        let outputs = outputs.map(|(at, port)| (&port.name, has_witness(at)));
        let witnesses = choices.witnesses.iter().map(|witness| (&witness.tensor, false));
        let measured =
            Vec::from_iter(outputs.chain(witnesses).map(|(name, has_witness)| Measured {
                name: name.clone(),
                lens: Lens::default(),
                meaning: Meaning::Values,
                has_witness,
            }));
        let mut reference = Self { runs, model, choices, measured, kept: Mutex::default() };

        let mut recorder = Recorder::new(&reference);
        let mut samples = recorder.record(&chosen[..1])?;
        let fitting = (MOST_KEPT_BYTES / samples[0].bytes().max(1)).clamp(1, MOST_SAMPLES);
        samples.extend(recorder.record(&chosen[1..chosen.len().min(fitting)])?);
        for (at, measured) in reference.measured.iter_mut().enumerate() {
            let views = samples
                .iter()
                .filter_map(|sample| Some((view(&sample.measured[at])?, &sample.padding)));
            let rows = Vec::from_iter(views.map(|(view, padding)| padding.real_rows(view)));
            let views = Vec::from_iter(rows.iter().map(|rows| rows.view()));
            measured.lens = Lens::of(&views);
            measured.meaning = meaning(reference.model.proto().main(), &measured.name, &views);
        }
        Ok(reference)
    }

    /// The feeds.
    pub fn runs(&self) -> &'a Runs<'a> {
        self.runs
    }

    /// The tensors that are compared.
    pub(crate) fn measured(&self) -> impl Iterator<Item = &str> {
        self.measured.iter().map(|measured| &*measured.name)
    }

    pub(crate) fn is_choice(&self, tensor: &str) -> bool {
        self.choices.tensors.iter().any(|choice| choice == tensor)
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().expect("nothing panics under the lock")
    }

    /// What the float model gives in these runs. They are all held at once.
    pub(crate) fn record(&self, runs: &[usize]) -> Result<Vec<Arc<Recorded>>> {
        Recorder::new(self).record(runs)
    }

    /// Maps what the float model gives in each run, a few at a time.
    pub(super) fn map<T: Send>(
        &self,
        runs: &[usize],
        doing: &str,
        map: impl Fn(&Recorded) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let stage = Stage::start(self.runs.supervisor(), doing, runs.len());
        let (mut recorder, mut found) = (Recorder::new(self), Vec::new());
        for together in runs.chunks(2 * rayon::current_num_threads()) {
            found.extend(try_map(recorder.record(together)?, |recorded| map(&recorded))?);
            stage.advance(together.len())?;
        }
        Ok(found)
    }

    /// Whether the float model agrees with itself. It does not if an output is all NaN, for one.
    ///
    /// # Errors
    /// If it fails on a feed.
    pub fn can_be_measured(&self, runs: &[usize]) -> Result<bool> {
        let with_itself =
            self.map(runs, "verifying", |recorded| Ok(self.compare(recorded, &recorded.measured)))?;
        Ok(Closeness::total(&with_itself).fidelity() > 0.0)
    }

    /// How close a model is in each of these runs, given the float model's choices.
    pub(crate) fn closeness(
        &self,
        model: &Model,
        runs: &[usize],
        doing: &str,
    ) -> Result<Vec<Closeness>> {
        let _span = tracing::info_span!("score", runs = runs.len()).entered();
        let (loaded, free) = (self.load_measured(model, &[])?, self.free_on_demand(model));
        self.map(runs, doing, |recorded| {
            self.compare_forced(recorded, &loaded.run(recorded, Vec::new())?, || free(recorded))
        })
    }

    /// Runs `model` with its own choices. Few jobs come to that, so the first call loads it.
    pub(crate) fn free_on_demand(
        &self,
        model: &Model,
    ) -> impl Fn(&Recorded) -> Result<Vec<Tensor>> {
        let loaded = OnceLock::new();
        move |recorded| {
            let loaded = match loaded.get() {
                Some(loaded) => loaded,
                None => {
                    let fresh = self.load_free(model)?;
                    loaded.get_or_init(|| fresh)
                }
            };
            loaded.run(recorded, Vec::new())
        }
    }

    /// A choice that is forced on a model may not fit the values beside it, as a spline's bin that
    /// the input has left, and give NaN. Such a tensor is judged as the model computes it when
    /// `free`, or left out of this run if it has another shape then.
    pub(crate) fn compare_forced(
        &self,
        recorded: &Recorded,
        forced: &[Tensor],
        free: impl FnOnce() -> Result<Vec<Tensor>>,
    ) -> Result<Closeness> {
        let has_nan = |tensor: &Tensor| {
            view(tensor).is_some_and(|view| view.values.iter().any(|x| x.is_nan()))
        };
        let mut closeness = self.compare(recorded, forced);
        if self.choices.tensors.is_empty() || !forced.iter().any(has_nan) {
            return Ok(closeness);
        }
        let free = free()?;
        let Closeness(when_free) = self.compare(recorded, &free);
        for (at, agreement) in when_free.into_iter().enumerate() {
            if has_nan(&forced[at]) && !has_nan(&free[at]) {
                let is_comparable = agreement.reshaped_runs() == 0;
                closeness.0[at] = if is_comparable { agreement } else { Agreement::default() };
            }
        }
        Ok(closeness)
    }

    /// For the measured tensors, with the model's own choices.
    pub(super) fn load_free(&self, model: &Model) -> Result<Loaded<'a>> {
        Loaded::new(self.runs, model, &[], &[], &Vec::from_iter(self.measured().map(String::from)))
    }

    /// For the measured tensors. `given` are more tensors that it takes and does not compute.
    pub(crate) fn load_measured(&self, model: &Model, given: &[String]) -> Result<Loaded<'a>> {
        self.load(model, given, &Vec::from_iter(self.measured().map(String::from)))
    }

    pub(crate) fn load(
        &self,
        model: &Model,
        given: &[String],
        wanted: &[String],
    ) -> Result<Loaded<'a>> {
        Loaded::new(self.runs, model, &self.choices.tensors, given, wanted)
    }

    /// `got` are another model's measured tensors in the same run.
    pub(crate) fn compare(&self, recorded: &Recorded, got: &[Tensor]) -> Closeness {
        let cpu = self.runs.supervisor().cpu();
        let compare = |(measured, (wanted, got)): (&Measured, (&Tensor, &Tensor))| match (
            view(wanted),
            view(got),
        ) {
            (Some(wanted), Some(got)) if wanted.shape != got.shape => Agreement::reshaped(),
            (Some(wanted), Some(got)) => {
                let [wanted, got] = [wanted, got].map(|view| recorded.padding.real_rows(view));
                measured.lens.compare(cpu, wanted.view(), got.view())
            }
            (Some(_), None) => Agreement::failed("the other model lacks it"),
            (None, _) if measured.has_witness => Agreement::default(),
            (None, _) if !wanted.element().is_integer() => Agreement::failed("it holds no numbers"),
            (None, _) if wanted == got => Agreement::of(cpu, &numbers(wanted), &numbers(got)),
            (None, _) => Agreement::failed("its integers differ"),
        };
        Closeness(
            self.measured.iter().zip(recorded.measured.iter().zip(got)).map(compare).collect(),
        )
    }
}

/// `None` unless it holds floats.
pub(super) fn view(tensor: &Tensor) -> Option<View<'_>> {
    let values = tensor.as_floats().filter(|_| tensor.element().is_float())?;
    Some(View { shape: tensor.shape(), values })
}

/// Runs the float model where its outputs were not kept. It is loaded only then.
struct Recorder<'a> {
    reference: &'a Reference<'a>,
    session: Option<Session>,
}

impl<'a> Recorder<'a> {
    fn new(reference: &'a Reference<'a>) -> Self {
        Self { reference, session: None }
    }

    fn record(&mut self, runs: &[usize]) -> Result<Vec<Arc<Recorded>>> {
        let reference = self.reference;
        if self.session.is_none() && runs.iter().any(|run| !reference.kept().runs.contains_key(run))
        {
            let choices = reference.choices.tensors.iter().map(String::as_str);
            let wanted = Vec::from_iter(reference.measured().chain(choices));
            self.session = Some(reference.runs.session(&reference.model, &wanted)?);
        }
        try_map(runs, |&run| {
            if let Some(recorded) = reference.kept().runs.get(&run) {
                return Ok(recorded.clone());
            }
            let feed = reference.runs.feed(run)?;
            let outcome =
                self.session.as_ref().expect("it was loaded for this run").run(&feed.inputs);
            let mut measured = reference.runs.blame(run, &reference.model, outcome)?;
            reference.runs.refuse_non_finite(run, &feed, &measured)?;
            let choices = measured.split_off(reference.measured.len());
            let recorded = Arc::new(Recorded { run, measured, choices, padding: feed.padding });
            let mut kept = reference.kept();
            if kept.bytes + recorded.bytes() <= MOST_KEPT_BYTES {
                kept.bytes += recorded.bytes();
                kept.runs.insert(run, recorded.clone());
            }
            Ok(recorded)
        })
    }
}
