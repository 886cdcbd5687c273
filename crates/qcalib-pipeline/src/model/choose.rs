//! Settles the plan, and checks the model that it gives.

use qcalib_onnx::Model;
use qcalib_onnx::quantize::{Input, Plan};

use super::agreement::decibels;
use super::effects::Effects;
use super::fit::{Fitted, Fitter};
use super::reference::Reference;
use super::report::Curve;
use super::result::{LayerResult, OutputFigures, Precision, worst};
use super::runs::Runs;
use super::search::Search;
use crate::error::Result;

/// The most runs that are kept from the Hessians, to score on.
pub(super) const MOST_HELD_OUT: usize = 32;
/// The search aims this many dB above the floor, since other feeds give other figures.
const MARGIN: f64 = 0.3;

pub(super) struct Outcome {
    plan: Plan,
    pub(super) model: Model,
    pub(super) outputs: Vec<OutputFigures>,
    effects: Option<Effects>,
    pub(super) curve: Curve,
}

/// Searches on the first of `judges`, and checks on the last.
pub(super) fn choose(
    fitter: &Fitter,
    fitted: &Fitted,
    judges: &[(&Runs, Reference)],
    held_out: &[usize],
) -> Result<Outcome> {
    let Fitter { network, options, .. } = *fitter;
    let check = |plan: &Plan| match judges.last() {
        Some((runs, reference)) => reference.check(runs, &network.write(plan)?),
        None => Ok(Vec::new()),
    };
    let is_asked = options.data.is_some() || options.min_sqnr.is_some();
    let floor = options.floor().filter(|_| is_asked && !options.fast);
    let (mut found, mut effects, mut curve) = (None, None, Curve::default());
    if let Some((runs, reference)) =
        judges.first().filter(|_| floor.is_some() || options.report.is_some())
    {
        let some = Vec::from_iter(0..runs.len().min(MOST_HELD_OUT));
        let scoring = if held_out.is_empty() { &some } else { held_out };
        let mut search = Search::new(fitter, fitted, (runs, reference), scoring)?;
        let (mut aim, mut taken) = (floor.map(|floor| floor + MARGIN), None);
        // The check has the last word: if it finds less than the search did, the search aims higher.
        while let Some((floor, aimed)) = floor.zip(aim.take()) {
            let steps = search.reach(aimed)?;
            let plan = search.plan(steps)?;
            let outputs =
                if judges.len() == 1 { search.figures(steps, &runs.all())? } else { check(&plan)? };
            let (shortfall, score) = (floor - worst(&outputs), search.score(steps)?);
            if shortfall > 0.0
                && score >= aimed
                && steps < search.ladder.steps.len()
                && score.is_finite()
            {
                aim = Some(score + shortfall + MARGIN);
            }
            (found, taken) = (Some((plan, outputs)), Some(steps));
        }
        if options.report.is_some() {
            curve = Curve::of(network, &mut search, taken)?;
        }
        effects = Some(search.effects).filter(|effects| effects.runs > 0);
    }
    let (plan, outputs) = match found {
        Some(found) => found,
        None => (fitted.plan.clone(), check(&fitted.plan)?),
    };
    let effects =
        effects.or_else(|| judges.first().map(|_| Effects::estimate(fitted, worst(&outputs))));
    Ok(Outcome { model: network.write(&plan)?, plan, outputs, effects, curve })
}

impl Outcome {
    pub(super) fn layers(&self, fitter: &Fitter, fitted: &Fitted) -> Vec<LayerResult> {
        let Fitter { network, roles, .. } = *fitter;
        let result = |index: usize| {
            let (layer, role, plan) =
                (&network.layers[index], &roles[index], &self.plan.layers[index]);
            let weights = match plan.weights.as_ref().map(|codes| codes.bits) {
                None => Precision::Float,
                Some(4) => Precision::Int4,
                Some(_) => Precision::Int8,
            };
            let is_float = plan.input == Input::Float;
            let effects =
                self.effects.as_ref().filter(|_| fitted.plan.layers[index].weights.is_some());
            let was_moved = weights != role.weights || is_float != (role.input == Input::Float);
            LayerResult {
                name: layer.name.clone(),
                operator: layer.operator.clone(),
                weights,
                activations: if is_float { Precision::Float } else { Precision::Int8 },
                per_row: matches!(plan.input, Input::PerRow(_)),
                smoothing: role.smoothing,
                float_channels: plan.weights.as_ref().map_or(0, |codes| codes.aside.len()),
                sqnr: effects.map(|effects| decibels(effects.noise[index])),
                measured: effects.is_some_and(|effects| effects.runs > 0),
                reason: if was_moved {
                    Some("it costs the outputs too much accuracy".into())
                } else {
                    role.reason.clone()
                },
            }
        };
        (0..roles.len()).map(result).collect()
    }
}
