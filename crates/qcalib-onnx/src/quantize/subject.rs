//! A prepared model with its feeds, as the planner sees it.

use std::collections::BTreeMap;

use qcalib_plan::fidelity::Closeness;
use qcalib_plan::{
    Context, Group, Network, Plan, Result, Runnable, Subject, Target, Transform, Watcher,
};

use super::fold_transforms::{folded, paths};
use super::groups::{self, Traced};
use super::prepared::Prepared;
use super::probe::probe;
use super::rescale::rescaled;
use super::survey::Survey;
use crate::check::{Reference, in_plan};
use crate::error::Error;
use crate::model::Model;

/// The runs on which each rewrite is held to the user's model, before anything is rounded.
const HELD_RUNS: usize = 2;
/// The fidelity in dB under which a rewrite has changed what the model computes. Another order of
/// `f32` sums leaves about 100 dB, and some models amplify that a thousandfold.
const SAME_IN_F32: f64 = 40.0;
/// The same where the user's model rounds each of its tensors to `f16`, and ours does not.
const SAME_IN_F16: f64 = 15.0;
/// Smoothing or folding may cost this many dB of what preparing left, or else must leave [`EXACT_ENOUGH`].
const SLACK: f64 = 10.0;
const EXACT_ENOUGH: f64 = 60.0;

/// An ONNX model for the planner.
#[allow(missing_debug_implementations)]
pub struct OnnxSubject<'a> {
    prepared: Prepared,
    target: Target,
    /// `None` if the model is not to be run.
    feeds: Option<Fed<'a>>,
}

struct Fed<'a> {
    reference: &'a Reference<'a>,
    groups: Vec<Traced>,
    /// Of the prepared model, against the user's.
    fidelity: f64,
}

impl Fed<'_> {
    /// Whether a rewrite still computes what the user's model does.
    fn agrees_with(&self, rewritten: &Model) -> Result<bool> {
        Ok(fidelity(rewritten, self.reference)? >= EXACT_ENOUGH.min(self.fidelity - SLACK))
    }
}

impl<'a> OnnxSubject<'a> {
    /// One that is never run.
    pub fn new(prepared: Prepared, target: Target) -> Self {
        Self { prepared, target, feeds: None }
    }

    /// Runs the model a few times, for the sizes of its tensors, and to hold it to the user's.
    ///
    /// # Errors
    /// If a run fails, or preparing has changed what the model computes.
    pub fn with_feeds(
        mut prepared: Prepared,
        target: Target,
        reference: &'a Reference<'a>,
    ) -> Result<Self> {
        let runs = reference.runs();
        let outputs = Vec::from_iter(prepared.layers.iter().map(|layer| &*layer.output));
        let is_eligible = |at: &usize| prepared.network.sites[*at].untouchable.is_none();
        let sought = Vec::from_iter((0..outputs.len()).filter(is_eligible).map(|at| outputs[at]));
        let survey = Survey::take(&prepared.model, runs, &sought)?;
        prepared.describe(survey, runs.idle_inputs());

        let fidelity = fidelity(&prepared.model, reference)?;
        let same = if prepared.was_half { SAME_IN_F16 } else { SAME_IN_F32 };
        if fidelity < same && reference.can_be_measured(&held_runs(reference))? {
            return in_plan(Err(Error::Rewritten { fidelity })).at(|| runs.name_of(runs.model()));
        }
        let groups = groups::trace(&prepared);
        Ok(Self { prepared, target, feeds: Some(Fed { reference, groups, fidelity }) })
    }

    /// The float model, as smoothing and folding have left it.
    pub fn into_prepared(self) -> Prepared {
        self.prepared
    }

    /// The quantized model.
    ///
    /// # Errors
    /// If the plan is not for this subject.
    pub fn write(&self, plan: &Plan) -> Result<Model> {
        in_plan(self.prepared.write(plan, &self.target))
    }

    fn fed(&self) -> Result<&Fed<'a>> {
        in_plan(
            self.feeds
                .as_ref()
                .ok_or_else(|| Error::Invalid("there are no feeds to run the model on".into())),
        )
    }
}

fn held_runs(reference: &Reference) -> Vec<usize> {
    (0..reference.runs().len().min(HELD_RUNS)).collect()
}

fn fidelity(model: &Model, reference: &Reference) -> Result<f64> {
    Ok(Closeness::total(&reference.closeness(model, &held_runs(reference), "verifying")?)
        .fidelity())
}

impl Runnable for OnnxSubject<'_> {
    fn run(&self, plan: &Plan, runs: &[usize]) -> Result<Vec<Closeness>> {
        self.fed()?.reference.closeness(&self.write(plan)?, runs, "scoring")
    }

    fn probe(&self, plan: &Plan, sets: &[Vec<usize>], runs: &[usize]) -> Result<Vec<Closeness>> {
        probe(&self.prepared, self.fed()?.reference, (plan, &self.target), sets, runs)
    }
}

impl Subject for OnnxSubject<'_> {
    fn network(&self) -> &Network {
        &self.prepared.network
    }

    fn observe(&self, doing: &str, runs: &[usize], watchers: Vec<&mut dyn Watcher>) -> Result<()> {
        self.fed()?.reference.runs().observe(&self.prepared.model, doing, runs, watchers)
    }

    fn groups(&self) -> Vec<Group> {
        self.feeds.iter().flat_map(|fed| &fed.groups).map(|traced| traced.group.clone()).collect()
    }

    fn rescale(&mut self, factors: &[(usize, Vec<f32>)]) -> Result<bool> {
        if factors.is_empty() {
            return Ok(true);
        }
        let fed = self.fed()?;
        let groups = Vec::from_iter(
            factors.iter().map(|(group, factors)| (&fed.groups[*group], &factors[..])),
        );
        let smoothed =
            in_plan(rescaled(&self.prepared, &groups, fed.reference.runs().idle_inputs()))?;
        let is_same = fed.agrees_with(&smoothed.model)?;
        if is_same {
            self.prepared = smoothed;
            self.feeds.iter_mut().for_each(|fed| fed.groups.clear());
        }
        Ok(is_same)
    }

    fn foldable_widths(&self) -> BTreeMap<usize, usize> {
        paths(&self.prepared).into_iter().map(|(site, path)| (site, path.head_width)).collect()
    }

    fn fold_transforms(&mut self, transforms: &[(usize, &Transform)]) -> Result<bool> {
        if transforms.is_empty() {
            return Ok(true);
        }
        let fed = self.fed()?;
        let runs = fed.reference.runs();
        let folded =
            folded(runs.supervisor().cpu(), &self.prepared, transforms, runs.idle_inputs())?;
        let is_same = fed.agrees_with(&folded.model)?;
        if is_same {
            self.prepared = folded;
        }
        Ok(is_same)
    }
}
