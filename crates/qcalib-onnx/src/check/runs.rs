//! Runs a model on feeds, so that neither their order nor the threads show in any result.

use std::collections::{HashMap, HashSet};

use qcalib_plan::fidelity::View;
use qcalib_plan::{Context, Result, Seen, Stage, Supervisor, Watcher, try_map};
use xxhash_rust::xxh3::Xxh3Default;

use super::experiments::{mask_value_of_real_positions, session_of_outputs};
use super::padding::{Padding, mask_extents, numbers};
use super::taps::Taps;
use crate::model::Model;
use crate::runner::{RunOptions, Session};
use crate::tensor::Tensor;

/// The tensors of runs that are under way together may take this much, or those of one.
const BYTES_UNDER_WAY: usize = 128 << 20;

/// The inputs of each run of a model, which are read when they are asked for.
pub trait Feeds: Sync {
    /// How many runs there are: at least one.
    fn count(&self) -> usize;

    /// The inputs of one, in the model's order.
    ///
    /// # Errors
    /// If they cannot be read.
    fn inputs(&self, index: usize) -> Result<Vec<Tensor>>;

    /// Where one comes from, as the start of a message.
    fn origin(&self, index: usize) -> String;

    /// A number that related feeds share, as the steps of one text do. They become neighbouring
    /// runs, so that those which are held out come from other families than those which are fitted.
    fn family(&self, _index: usize) -> usize {
        0
    }
}

/// Distinct feeds, numbered in an order that depends only on their values.
#[allow(missing_debug_implementations)]
pub struct Runs<'a> {
    supervisor: &'a dyn Supervisor,
    feeds: &'a dyn Feeds,
    /// The model that the user gave.
    model: Model,
    options: RunOptions,
    /// By the run's number.
    summaries: Vec<Summary>,
    idle_inputs: Vec<String>,
    mask: Option<Mask>,
}

/// What reading a feed once has shown.
struct Summary {
    index: usize,
    digest: u128,
    shapes_digest: u128,
    /// For each input, whether it has floats and they are all zero.
    is_zero: Vec<bool>,
    /// The inputs that could be masks, each with the two values that it takes.
    two_valued: Vec<(usize, [f32; 2])>,
}

#[derive(Clone, Copy)]
struct Mask {
    input: usize,
    /// Its value at the real positions.
    real: f32,
}

/// One run's inputs.
pub(crate) struct Feed {
    pub(crate) inputs: Vec<Tensor>,
    pub(crate) padding: Padding,
}

/// This crate's error, on its way through the planner.
pub(crate) fn in_plan<T>(outcome: crate::error::Result<T>) -> Result<T> {
    outcome.map_err(qcalib_plan::Error::outside)
}

impl<'a> Runs<'a> {
    /// Reads each feed once. Those that repeat count once.
    ///
    /// # Errors
    /// If a feed cannot be read, or the model cannot be loaded.
    pub fn open(
        supervisor: &'a dyn Supervisor,
        feeds: &'a dyn Feeds,
        model: &Model,
        options: &RunOptions,
    ) -> Result<Self> {
        let stage = Stage::start(supervisor, "reading", feeds.count());
        let mut summaries = try_map(0..feeds.count(), |index| {
            stage.advance(1)?;
            Ok(Summary::of(index, &feeds.inputs(index)?))
        })?;
        drop(stage);
        summaries.sort_by_key(|summary| (summary.digest, feeds.family(summary.index)));
        summaries.dedup_by_key(|summary| summary.digest);
        summaries.sort_by_key(|summary| feeds.family(summary.index));
        let ports = model.inputs().iter().enumerate();
        let idle =
            ports.filter(|(input, _)| summaries.iter().all(|summary| summary.is_zero[*input]));
        let idle_inputs = idle.map(|(_, port)| port.name.clone()).collect();
        // Threads go to whole runs: those inside one could change the order of its sums.
        let mut options = options.clone();
        options.threads = 1;
        let mut runs = Self {
            supervisor,
            feeds,
            model: model.clone(),
            options,
            summaries,
            idle_inputs,
            mask: None,
        };
        runs.mask = runs.find_mask()?;
        Ok(runs)
    }

    /// Tries each input that takes two values, on the first run in which it does.
    fn find_mask(&self) -> Result<Option<Mask>> {
        let (mut tried, mut session) = (HashSet::new(), None);
        for (run, summary) in self.summaries.iter().enumerate() {
            for &(input, values) in
                summary.two_valued.iter().filter(|(input, _)| tried.insert(*input))
            {
                let session = match &session {
                    Some(session) => session,
                    None => session.insert(
                        in_plan(session_of_outputs(&self.model, &self.options))
                            .at(|| self.name_of(&self.model))?,
                    ),
                };
                if let Some(real) =
                    mask_value_of_real_positions(session, &self.feed(run)?.inputs, input, values)
                {
                    return Ok(Some(Mask { input, real }));
                }
            }
        }
        Ok(None)
    }

    /// Leaves out the feeds that `others` have too.
    pub fn exclude(&mut self, others: &Runs) {
        let known: HashSet<_> = others.summaries.iter().map(|summary| summary.digest).collect();
        self.summaries.retain(|summary| !known.contains(&summary.digest));
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.summaries.len()
    }

    /// Whether all were left out.
    pub fn is_empty(&self) -> bool {
        self.summaries.is_empty()
    }

    pub(crate) fn supervisor(&self) -> &'a dyn Supervisor {
        self.supervisor
    }

    pub(crate) fn model(&self) -> &Model {
        &self.model
    }

    /// The float inputs that are zero in every feed.
    pub(crate) fn idle_inputs(&self) -> &[String] {
        &self.idle_inputs
    }

    pub(crate) fn differ_in_shape(&self) -> bool {
        self.summaries
            .iter()
            .any(|summary| summary.shapes_digest != self.summaries[0].shapes_digest)
    }

    /// A model that was made here, and has no file, goes by the name of the user's.
    pub(crate) fn name_of(&self, model: &Model) -> String {
        let file = model.files().first().or(self.model.files().first());
        file.map_or("the model".into(), |path| path.display().to_string())
    }

    pub(crate) fn session(&self, model: &Model, wanted: &[impl AsRef<str>]) -> Result<Session> {
        in_plan(Session::new(model, wanted, &self.options)).at(|| self.name_of(model))
    }

    pub(crate) fn feed(&self, run: usize) -> Result<Feed> {
        let inputs = self.feeds.inputs(self.summaries[run].index)?;
        let padding = self.mask.map(|mask| Padding::of(&inputs[mask.input], mask.real));
        Ok(Feed { inputs, padding: padding.unwrap_or_default() })
    }

    /// A feed's tensors in the order of another model with the same inputs.
    pub(crate) fn inputs_for(&self, model: &Model, feed: &Feed) -> Vec<Tensor> {
        let place = |name: &str| self.model.inputs().iter().position(|port| port.name == name);
        model
            .inputs()
            .iter()
            .filter_map(|port| Some(feed.inputs[place(&port.name)?].clone()))
            .collect()
    }

    /// Names the feed and the model in an error from a run.
    pub(crate) fn blame<T>(
        &self,
        run: usize,
        model: &Model,
        outcome: crate::error::Result<T>,
    ) -> Result<T> {
        let origin = || self.feeds.origin(self.summaries[run].index);
        in_plan(outcome).at(|| format!("{}: {} failed on this feed", origin(), self.name_of(model)))
    }

    /// A model may take NaN for a missing value, and −∞ in a mask. But if it gives NaN for them, the
    /// feed is at fault.
    pub(crate) fn refuse_non_finite(
        &self,
        run: usize,
        feed: &Feed,
        outputs: &[Tensor],
    ) -> Result<()> {
        let has = |tensor: &Tensor, is: fn(f32) -> bool| {
            tensor.as_floats().is_some_and(|values| values.iter().any(|&x| is(x)))
        };
        let mut inputs = self.model.inputs().iter().zip(&feed.inputs);
        match inputs.find(|(_, input)| has(input, |x| x.is_nan() || x == f32::INFINITY)) {
            Some((port, _)) if outputs.iter().any(|output| has(output, f32::is_nan)) => {
                let origin = self.feeds.origin(self.summaries[run].index);
                Err(qcalib_plan::Error::NonFinite).at(|| format!("{origin}: tensor {}", port.name))
            }
            _ => Ok(()),
        }
    }

    /// Shows each watcher its tensors in each of `runs`, at whatever depth they are.
    pub(crate) fn observe(
        &self,
        model: &Model,
        doing: &str,
        runs: &[usize],
        mut watchers: Vec<&mut dyn Watcher>,
    ) -> Result<()> {
        let _span = tracing::info_span!("observe", runs = runs.len()).entered();
        let mut names =
            Vec::from_iter(watchers.iter().flat_map(|watcher| watcher.tensors().to_vec()));
        names.sort_unstable();
        names.dedup();
        let defined: HashSet<_> = model.proto().main().defined().collect();
        let (in_main, nested): (Vec<_>, Vec<_>) =
            names.iter().map(String::as_str).partition(|name| defined.contains(name));
        let taps = Taps::of_values(model, &nested);
        let session = self
            .session(&taps.model, &Vec::from_iter(in_main.iter().copied().chain(taps.streams())))?;

        let stage = Stage::start(self.supervisor, doing, runs.len());
        let (mut left, mut at_once) = (runs, 1);
        while !left.is_empty() {
            let together;
            (together, left) = left.split_at(at_once.min(left.len()));
            let observed = try_map(together, |&run| {
                let Feed { inputs, padding } = self.feed(run)?;
                let mut tensors = self.blame(run, model, session.run(&inputs))?;
                let nested = taps.visits(&tensors.split_off(in_main.len()));
                let in_main =
                    in_main.iter().copied().zip(tensors.into_iter().map(|tensor| vec![tensor]));
                Ok(Observed { run, visits: in_main.chain(nested).collect(), padding })
            })?;
            let bytes: usize = observed[0].visits.values().flatten().map(Tensor::byte_len).sum();
            at_once = (BYTES_UNDER_WAY / bytes.max(1)).clamp(1, rayon::current_num_threads());
            try_map(&mut watchers, |watcher| {
                observed.iter().try_for_each(|run| self.show(run, &mut **watcher))
            })?;
            stage.advance(together.len())?;
        }
        Ok(())
    }

    fn show(
        &self,
        Observed { run, visits, padding }: &Observed,
        watcher: &mut dyn Watcher,
    ) -> Result<()> {
        for name in watcher.tensors().to_vec() {
            for tensor in visits.get(&*name).into_iter().flatten() {
                let whole =
                    View { shape: tensor.shape(), values: tensor.as_floats().unwrap_or_default() };
                let seen = Seen { run: *run, whole, rows: &padding.real_rows(whole).values };
                let origin = || self.feeds.origin(self.summaries[*run].index);
                let place = || format!("{}: tensor {}", origin(), self.users_name(&name));
                watcher.see(self.supervisor.cpu(), seen).at(place)?;
            }
        }
        Ok(())
    }

    /// The tensor of the user's model that one of ours was made from. Ours have its name, and more.
    fn users_name<'n>(&self, name: &'n str) -> &'n str {
        let graphs = self.model.proto().main().graphs();
        let known: HashSet<_> = graphs.iter().flat_map(|graph| graph.defined()).collect();
        let mut shorter = std::iter::successors(Some(name), |name| Some(name.rsplit_once('_')?.0));
        shorter.find(|name| known.contains(name)).unwrap_or(name)
    }
}

/// The watched tensors of one run, each in every visit.
struct Observed<'a> {
    run: usize,
    visits: HashMap<&'a str, Vec<Tensor>>,
    padding: Padding,
}

/// A hash of one feed's shapes and values.
pub fn digest(inputs: &[Tensor]) -> u128 {
    Summary::of(0, inputs).digest
}

impl Summary {
    fn of(index: usize, inputs: &[Tensor]) -> Self {
        let mut hasher = Xxh3Default::new();
        for input in inputs {
            let numbers = [input.shape().len()].into_iter().chain(input.shape().iter().copied());
            numbers.for_each(|number| hasher.update(&(number as u64).to_le_bytes()));
        }
        let shapes_digest = hasher.digest128();
        for input in inputs {
            match input.as_floats() {
                Some(values) => hasher.update(bytemuck::cast_slice(values)),
                None => {
                    hasher.update(bytemuck::cast_slice(&input.to_integers().unwrap_or_default()))
                }
            }
        }
        let is_zero = |input: &Tensor| {
            input.as_floats().is_some_and(|x| !x.is_empty() && x.iter().all(|&x| x == 0.0))
        };
        let two_valued =
            inputs.iter().enumerate().filter_map(|(at, input)| Some((at, two_values(input)?)));
        Self {
            index,
            digest: hasher.digest128(),
            shapes_digest,
            is_zero: inputs.iter().map(is_zero).collect(),
            two_valued: two_valued.filter(|_| inputs.len() > 1).collect(),
        }
    }
}

/// The larger first, if a tensor has a mask's shape and just two values.
fn two_values(tensor: &Tensor) -> Option<[f32; 2]> {
    mask_extents(tensor.shape())?;
    let values = numbers(tensor);
    let (first, second) = (values[0], *values.iter().find(|&&value| value != values[0])?);
    let has_no_third = values.iter().all(|&value| value == first || value == second);
    has_no_third.then_some([first.max(second), first.min(second)])
}
