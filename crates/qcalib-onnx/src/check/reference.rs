//! The user's float model, as the measure of all others.
//!
//! Its outputs are kept in memory as far as a fixed budget goes, and otherwise computed again.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use qcalib_plan::fidelity::{Agreement, Closeness, Lens, View};
use qcalib_plan::{Context, Result, Stage, try_map};

use super::choices::Choices;
use super::padding::{Padding, numbers};
use super::runs::{Runs, in_plan};
use super::scores::{Meaning, meaning};
use crate::element::Element;
use crate::graph::{Elements, Names};
use crate::model::Model;
use crate::passes::inline_functions;
use crate::proto::ValueInfoProto;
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

/// What the float model gave in one run.
pub(crate) struct Recorded {
    pub(super) run: usize,
    pub(super) measured: Vec<Tensor>,
    choices: Vec<Tensor>,
    pub(super) padding: Padding,
}

/// A model that is given the float model's choices.
pub(crate) struct Loaded<'a> {
    runs: &'a Runs<'a>,
    model: Model,
    session: Session,
    /// The float model's choices that this model makes too, by their index.
    choices: Vec<usize>,
    /// For each tensor that was asked for, whether the model has it.
    has: Vec<bool>,
}

impl<'a> Reference<'a> {
    /// Finds the parts of each output in the first of the runs `chosen`.
    ///
    /// # Errors
    /// If the model cannot be loaded, or fails on a feed.
    pub fn new(runs: &'a Runs<'a>, chosen: &[usize]) -> Result<Self> {
        let _span = tracing::info_span!("run in float").entered();
        let model = flattened(runs, runs.model())?;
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
        let loaded = self.load_measured(model, &[])?;
        self.map(runs, doing, |recorded| {
            Ok(self.compare(recorded, &loaded.run(recorded, Vec::new())?))
        })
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

fn flattened(runs: &Runs, model: &Model) -> Result<Model> {
    let mut proto = model.proto().clone();
    let outcome = inline_functions(&mut proto).and_then(|()| proto.main_mut().sort());
    in_plan(outcome).at(|| runs.name_of(model))?;
    Ok(Model::new(proto, model.files().into()))
}

impl Recorded {
    fn bytes(&self) -> usize {
        self.measured.iter().chain(&self.choices).map(Tensor::byte_len).sum()
    }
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

impl<'a> Loaded<'a> {
    /// The model takes the `given` tensors after its own inputs, and then those `choices` that it has.
    pub(super) fn new(
        runs: &'a Runs<'a>,
        model: &Model,
        choices: &[String],
        given: &[String],
        wanted: &[String],
    ) -> Result<Self> {
        let mut proto = flattened(runs, model)?.proto().clone();
        let graph = proto.main_mut();
        let computed: HashSet<_> = graph.node.iter().flat_map(|node| node.outputs()).collect();
        let own_choices =
            Vec::from_iter((0..choices.len()).filter(|&at| computed.contains(&*choices[at])));
        let defined: HashSet<_> = graph.defined().collect();
        let has = Vec::from_iter(wanted.iter().map(|name| defined.contains(&**name)));

        let elements = Elements::of(graph);
        let of_choices = own_choices
            .iter()
            .map(|&at| (&choices[at], elements.get(&choices[at]).unwrap_or(Element::I64)));
        let taken = Vec::from_iter(given.iter().map(|name| (name, Element::F32)).chain(of_choices));
        let (mut names, is_taken) =
            (Names::of(graph), HashSet::<&String>::from_iter(taken.iter().map(|(name, _)| *name)));
        // A tensor that is taken becomes an input. Its node writes to a fresh name that none reads.
        let outputs = graph.node.iter_mut().flat_map(|node| &mut node.output);
        outputs
            .filter(|name| is_taken.contains(&**name))
            .for_each(|name| *name = names.fresh(name));
        graph.value_info.retain(|info| !is_taken.contains(&info.name().to_owned()));
        graph.input.extend(
            taken.iter().map(|(name, element)| ValueInfoProto::tensor(name, element.code(), None)),
        );

        let model = Model::new(proto, model.files().into());
        let present =
            Vec::from_iter(wanted.iter().zip(&has).filter(|(_, has)| **has).map(|(name, _)| name));
        Ok(Self {
            session: runs.session(&model, &present)?,
            runs,
            model,
            choices: own_choices,
            has,
        })
    }

    /// The wanted tensors. Those that the model lacks are undefined.
    pub(crate) fn run(&self, recorded: &Recorded, given: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let mut inputs = self.runs.inputs_for(&self.model, &self.runs.feed(recorded.run)?);
        inputs.extend(
            given.into_iter().chain(self.choices.iter().map(|&at| recorded.choices[at].clone())),
        );
        let mut tensors =
            self.runs.blame(recorded.run, &self.model, self.session.run(&inputs))?.into_iter();
        let next =
            |&has: &bool| has.then(|| tensors.next()).flatten().unwrap_or_else(Tensor::undefined);
        Ok(self.has.iter().map(next).collect())
    }
}
