//! Climbs the ladder no further than a floor asks, scoring plans on the held-out runs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::draft::{Draft, Job};
use super::ladder::{Change, Ladder};
use super::round::round_tie;
use super::weigh::Effects;
use crate::error::Result;
use crate::fidelity::{Closeness, decibels, noise_at};
use crate::plan::{Codes, Plan, Precision, Reason};
use crate::subject::Runnable;
use crate::tuning;

pub(super) struct Search<'a> {
    job: Job<'a>,
    subject: &'a dyn Runnable,
    draft: &'a Draft,
    pub(super) effects: Effects,
    pub(super) ladder: Ladder,
    /// By the number of steps.
    pub(super) scores: BTreeMap<usize, Score>,
    /// The 8-bit codes of layers that had 4, by the layer.
    widened: HashMap<usize, Arc<Codes>>,
}

/// In dB.
#[derive(Clone, Copy, Debug)]
pub(super) struct Score {
    /// On the held-out runs.
    pub(super) fidelity: f64,
    /// What other feeds are likely to reach too.
    assured: f64,
}

impl<'a> Search<'a> {
    pub(super) fn new(job: Job<'a>, subject: &'a dyn Runnable, draft: &'a Draft) -> Result<Self> {
        let mut effects = Effects::predicted(subject.network(), draft);
        // Made-up inputs only have to show that nothing is ruined, which seldom takes weighing.
        if !job.split.is_made_up {
            effects.measure(job, subject, &draft.plan(), tuning::FIRST_EFFORT)?;
        }
        let ladder = Ladder::new(job, subject.network(), draft, &effects);
        let (scores, widened) = Default::default();
        Ok(Self { job, subject, draft, effects, ladder, scores, widened })
    }

    /// The fewest steps that reach `floor` with a margin, or else those that come closest.
    pub(super) fn reach(&mut self, floor: f64) -> Result<usize> {
        let _span = tracing::info_span!("search").entered();
        if self.score(self.ladder.cheap_steps())?.assured >= floor {
            return Ok(self.ladder.cheap_steps());
        }
        let effort =
            if self.job.split.is_made_up { tuning::FIRST_EFFORT } else { tuning::SECOND_EFFORT };
        if !self.effects.has_a_culprit()
            && !self.is_near(floor)?
            && self.effects.measure(self.job, self.subject, &self.draft.plan(), effort)?
        {
            self.ladder = Ladder::new(self.job, self.subject.network(), self.draft, &self.effects);
            self.scores.clear();
        }
        if let Some(passed) = self.climb(floor)? {
            return Ok(passed);
        }
        // No plan has the margin. Take the fewest steps that reach the bare floor, or else the best
        // score; in reverse, so that a tie goes to the fewer steps.
        let mut scores = self.scores.iter();
        let without_margin = scores.clone().find(|(_, score)| score.fidelity >= floor);
        let best = scores.by_ref().rev().max_by(|a, b| a.1.fidelity.total_cmp(&b.1.fidelity));
        Ok(without_margin.or(best).map_or(0, |(&taken, _)| taken))
    }

    /// Whether the floor is predicted to cost so little that a better order could not save much.
    fn is_near(&mut self, floor: f64) -> Result<bool> {
        let cheap = self.ladder.cheap_steps();
        let lacking = floor - self.score(cheap)?.assured;
        let price = self.ladder.price_of(cheap, self.ladder.noise[cheap] * noise_at(lacking));
        Ok(self.effects.runs > 0 && price < tuning::NEAR_PRICE)
    }

    /// Closes in on the floor from both sides. Each try is where the predictions say that it lies,
    /// once they are shifted to agree with the latest score.
    fn climb(&mut self, floor: f64) -> Result<Option<usize>> {
        let (mut latest, mut passed) = (self.ladder.cheap_steps(), None);
        // The steps that are still in question.
        let mut open = latest..self.ladder.steps.len() + 1;
        let (mut misses, mut refinements) = (0, 0);
        loop {
            let assured = self.score(latest)?.assured;
            if assured >= floor {
                (passed, open.end) = (Some(latest), latest);
            } else {
                open.start = latest + 1;
            }
            match passed {
                Some(_) => refinements += 1,
                None => misses += 1,
            }
            let is_close = (floor..floor + tuning::CLOSE_ENOUGH).contains(&assured);
            if open.is_empty() || is_close || refinements > tuning::MOST_REFINEMENTS {
                return Ok(passed);
            }
            let offset = assured - decibels(self.ladder.noise[latest]);
            let overshoot =
                tuning::OVERSHOOT * 2_f64.powi(if passed.is_none() { misses } else { 0 });
            let aim = noise_at(floor + overshoot - offset);
            latest = match open.clone().find(|&taken| self.ladder.noise[taken] <= aim) {
                Some(predicted) if offset.is_finite() => predicted,
                // A ruined or an exact plan says nothing of how far off the floor is.
                _ if !offset.is_finite() => open.start + (open.len() - 1) / 2,
                _ => open.end - 1,
            };
        }
    }

    /// The plan after that many steps.
    pub(super) fn plan(&mut self, taken: usize) -> Result<Plan> {
        let (mut plan, cheap) = (self.ladder.start.clone(), self.ladder.cheap_steps());
        for index in 0..taken {
            let step = self.ladder.steps[index];
            let sites = self.effects.layers[step.layer].sites.clone();
            let codes = match step.change {
                Change::RowScales | Change::FloatInput => plan.forms[sites[0]].codes.clone(),
                Change::EightBits => Some(self.widen(step.layer)?),
                Change::FloatWeights => None,
            };
            let reason = match step.change {
                Change::RowScales => None,
                Change::FloatInput if step.price < 0.0 => Some(Reason::Slower),
                _ if index < cheap => Some(Reason::Cheap),
                _ => Some(Reason::Floor),
            };
            for site in sites {
                let form = &mut plan.forms[site];
                let input = step.change.input(form.input);
                // A table that is tied to a product keeps its own reason, until its weights change.
                if input != form.input || step.change != Change::FloatInput {
                    form.reason = reason.clone().or(form.reason.take());
                }
                (form.input, form.codes) = (input, codes.clone());
            }
        }
        Ok(plan)
    }

    fn widen(&mut self, layer: usize) -> Result<Arc<Codes>> {
        if let Some(codes) = self.widened.get(&layer) {
            return Ok(codes.clone());
        }
        let (sites, mut roles) =
            (self.effects.layers[layer].sites.clone(), self.draft.roles.clone());
        sites.iter().for_each(|&site| roles[site].weights = Precision::Int8);
        let tie = round_tie(self.job, self.subject.network(), &roles, sites, &[], &[])?;
        Ok(self.widened.entry(layer).or_insert(tie.codes).clone())
    }

    /// Runs the plan after that many steps, unless that was done before.
    pub(super) fn score(&mut self, taken: usize) -> Result<Score> {
        if let Some(&score) = self.scores.get(&taken) {
            return Ok(score);
        }
        let (plan, split) = (self.plan(taken)?, self.job.split);
        let mut runs = split.held_out.clone();
        if runs.len() * self.subject.network().smallest_output < tuning::FEWEST_SCORED_VALUES {
            runs.extend(
                split.fitting.iter().take(tuning::MOST_SCORED_RUNS.saturating_sub(runs.len())),
            );
        }
        let of_runs = self.subject.run(&plan, &runs)?;
        let held_out = &of_runs[..split.held_out.len()];
        let fidelity = Closeness::total(held_out).fidelity();
        let margin = if split.is_made_up { tuning::MOST_MARGIN } else { margin(held_out) };
        let assured = fidelity.min(Closeness::total(&of_runs).fidelity()) - margin;
        tracing::info!(taken, fidelity, assured, predicted = decibels(self.ladder.noise[taken]));
        Ok(*self.scores.entry(taken).or_insert(Score { fidelity, assured }))
    }
}

/// How much lower other feeds may score, by the jackknife's standard error over these runs.
fn margin(runs: &[Closeness]) -> f64 {
    let count = runs.len() as f64;
    let without = |left_out: usize| {
        Closeness::total(runs[..left_out].iter().chain(&runs[left_out + 1..])).fidelity()
    };
    let figures = Vec::from_iter((0..runs.len()).map(without));
    let mean = figures.iter().sum::<f64>() / count;
    let variance =
        figures.iter().map(|figure| (figure - mean).powi(2)).sum::<f64>() * (count - 1.0) / count;
    // NaN, as from a lone run, gives way to the other operand.
    (tuning::LEAST_MARGIN + tuning::STANDARD_ERRORS * variance.sqrt()).min(tuning::MOST_MARGIN)
}
