//! Climbs the ladder no further than a floor asks.

use std::collections::{BTreeMap, HashMap};

use qcalib_onnx::quantize::{LayerPlan, Plan};

use super::agreement::{Agreement, decibels, noise_at};
use super::effects::Effects;
use super::fit::{Fitted, Fitter};
use super::ladder::Ladder;
use super::reference::Reference;
use super::result::{OutputFigures, Precision, worst};
use super::runs::Runs;
use crate::error::Result;

/// The float multiply-adds that go to weighing the layers: at first, and if the floor is missed.
const EFFORTS: [f64; 2] = [3e10, 4e11];
/// The most runs that layers are weighed on.
const MOST_PROBED: usize = 8;
/// Weighing takes time in the square of the layers. More than this are ranked by their own noise.
const MOST_LAYERS: usize = 2000;
/// Fewer values than this give too loose a figure to go by alone.
const FEWEST_VALUES: usize = 1024;
/// A model this many dB above the floor is close enough to it.
const CLOSE: f64 = 0.4;

pub(super) struct Search<'a> {
    fitter: &'a Fitter<'a>,
    fitted: &'a Fitted,
    runs: &'a Runs<'a>,
    reference: &'a Reference,
    /// The runs that no Hessian saw, if there were enough to spare any.
    held_out: &'a [usize],
    pub(super) effects: Effects,
    pub(super) ladder: Ladder,
    /// The SQNR that was measured after each number of steps.
    pub(super) scores: BTreeMap<usize, f64>,
    /// By the number of steps, and the run.
    seen: HashMap<(usize, usize), Vec<Agreement>>,
    widened: HashMap<usize, LayerPlan>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        fitter: &'a Fitter<'a>,
        fitted: &'a Fitted,
        (runs, reference): (&'a Runs<'a>, &'a Reference),
        held_out: &'a [usize],
    ) -> Result<Self> {
        let effects = Effects::estimate(fitted, 0.0);
        let ladder = Ladder::new(fitter.network, fitted, &effects);
        let (scores, seen, widened) = Default::default();
        let mut search = Self {
            fitter,
            fitted,
            runs,
            reference,
            held_out,
            effects,
            ladder,
            scores,
            seen,
            widened,
        };
        search.weigh(EFFORTS[0])?;
        Ok(search)
    }

    /// The fewest steps that reach `floor`, or else those that come closest.
    pub(super) fn reach(&mut self, floor: f64) -> Result<usize> {
        let mut failed = self.ladder.bargains();
        if self.score(failed)? >= floor {
            return Ok(failed);
        }
        if self.weigh(EFFORTS[1])? {
            return self.reach(floor);
        }
        let (last, mut latest) = (self.ladder.steps.len(), failed);
        let mut passed = None;
        for attempt in 0.. {
            let most = passed.map_or(last, |passed: usize| passed - 1);
            if failed >= most
                || passed.is_some_and(|at| attempt > 4 || self.scores[&at] < floor + CLOSE)
            {
                break;
            }
            // Predictions are scaled to the latest measurement, and aim higher after each miss.
            let offset = self.scores[&latest] - decibels(self.ladder.noise_after(latest));
            let extra = if passed.is_none() { 0.1 * f64::from(1 << attempt.min(12)) } else { 0.1 };
            let aim = noise_at(floor + extra - offset);
            latest = (failed + 1..most)
                .find(|&taken| self.ladder.noise_after(taken) <= aim)
                .unwrap_or(most);
            match self.score(latest)? >= floor {
                true => passed = Some(latest),
                false => failed = latest,
            }
        }
        let best = self.scores.iter().rev().max_by(|a, b| a.1.total_cmp(b.1));
        Ok(passed.or(best.map(|(&taken, _)| taken)).unwrap_or(last))
    }

    pub(super) fn plan(&mut self, taken: usize) -> Result<Plan> {
        self.ladder.plan_after(taken, |layer| {
            if !self.widened.contains_key(&layer) {
                let mut roles = self.fitter.roles.to_vec();
                roles[layer].weights = Precision::Int8;
                let codes =
                    Fitter { roles: &roles, ..*self.fitter }.round(layer, &HashMap::new(), &[])?;
                self.widened.insert(
                    layer,
                    LayerPlan { weights: codes.map(|(codes, _)| codes), ..LayerPlan::default() },
                );
            }
            Ok(self.widened[&layer].clone())
        })
    }

    /// The worst output's SQNR after that many steps.
    pub(super) fn score(&mut self, taken: usize) -> Result<f64> {
        if let Some(&score) = self.scores.get(&taken) {
            return Ok(score);
        }
        let mut score = worst(&self.figures(taken, self.held_out)?);
        if self.held_out.len() * self.reference.fewest_values() < FEWEST_VALUES {
            let more = Vec::from_iter(0..self.runs.len().min(FEWEST_VALUES / 16));
            score = score.min(worst(&self.figures(taken, &more)?));
        }
        tracing::info!(taken, score, predicted = decibels(self.ladder.noise_after(taken)));
        self.scores.insert(taken, score);
        Ok(score)
    }

    /// The outputs' figures in `chosen` after that many steps. No run is made twice.
    pub(super) fn figures(&mut self, taken: usize, chosen: &[usize]) -> Result<Vec<OutputFigures>> {
        let new = Vec::from_iter(
            chosen.iter().copied().filter(|&run| !self.seen.contains_key(&(taken, run))),
        );
        if !new.is_empty() {
            let model = self.fitter.network.write(&self.plan(taken)?)?;
            let found = self.reference.agreements(self.runs, &model, &new, "checking")?;
            self.seen.extend(new.into_iter().map(|run| (taken, run)).zip(found));
        }
        Ok(self.reference.figures(chosen.iter().map(|&run| self.seen[&(taken, run)].clone())))
    }

    /// Measures the layers' effects, and builds the ladder anew, if the effort buys more runs.
    fn weigh(&mut self, effort: f64) -> Result<bool> {
        let (network, plan) = (self.fitter.network, &self.fitted.plan);
        let count = Effects::affordable(network, plan, self.reference, effort)
            .min(MOST_PROBED)
            .min(self.held_out.len());
        if count <= self.effects.runs || plan.layers.len() > MOST_LAYERS {
            return Ok(false);
        }
        self.effects =
            Effects::measure(self.runs, &self.held_out[..count], network, plan, self.reference)?;
        self.ladder = Ladder::new(network, self.fitted, &self.effects);
        self.scores.clear();
        self.seen.clear();
        Ok(true)
    }
}
