//! The order of the steps.

use super::draft::{Draft, Job};
use super::range::Spreads;
use super::round::{self, Batch};
use super::sample::Sample;
use super::search::Search;
use super::{assign, balance, curve, fold_transforms, rotate, smooth};
use crate::error::Result;
use crate::outcome::{Curve, Outcome};
use crate::request::{Request, Split};
use crate::subject::Runnable;
use crate::supervisor::Supervisor;

/// Decides what each of the subject's sites becomes. Smoothing and rotation may change its weights.
///
/// If the request's floor is out of reach, the plan is the closest that was found.
///
/// # Errors
/// If the subject fails, or weights or inputs are not finite.
pub fn plan(
    subject: &mut dyn Runnable,
    request: &Request,
    split: &Split,
    supervisor: &dyn Supervisor,
) -> Result<Outcome> {
    let job = Job { request, split, supervisor, cpu: supervisor.cpu() };
    let mut draft = assign::assign(job, subject.network())?;
    let mut sample = Sample::take(job, subject, &draft)?;
    smooth::smooth(job, subject, &mut sample, &mut draft)?;
    balance::balance(subject.network(), &mut draft);
    rotate::rotate(job, subject, &sample, &mut draft)?;
    drop(sample);
    fold_transforms::fold_transforms(subject, &mut draft)?;
    calibrate(job, subject, &mut draft)?;
    search(job, subject, &draft)
}

/// Chooses ranges, and rounds the weights. The ranges and the first Hessians share a pass.
fn calibrate(job: Job, subject: &dyn Runnable, draft: &mut Draft) -> Result<()> {
    let network = subject.network();
    let mut spreads = Some(Spreads::new(job, network, draft));
    for sets in round::passes(job, network, draft) {
        let mut batch = Batch::new(job, network, draft, sets);
        let watchers = batch.watchers().chain(spreads.iter_mut().flat_map(Spreads::watchers));
        let watchers = Vec::from_iter(watchers);
        if !watchers.is_empty() {
            subject.observe("calibrating", &job.split.fitting, watchers)?;
        }
        if let Some(spreads) = spreads.take() {
            spreads.settle(job, network, draft)?;
        }
        batch.round(job, network, draft)?;
    }
    round::round_to_nearest(job, network, draft, (0..network.sites.len()).collect())
}

fn search(job: Job, subject: &dyn Runnable, draft: &Draft) -> Result<Outcome> {
    let roles = draft.roles.iter();
    let mut outcome = Outcome {
        plan: draft.plan(),
        fidelity: None,
        is_from_made_up_inputs: job.split.is_made_up,
        smoothing: roles.clone().map(|role| role.smoothing).collect(),
        folded_rotations: roles.clone().map(|role| role.folded_rotation).collect(),
        curve: Curve::default(),
        own_noise: roles.map(|role| role.form.codes.as_ref().map(|_| role.noise())).collect(),
        weighed: Vec::new(),
    };
    let explains = job.request.explain && !job.split.is_made_up;
    if job.split.held_out.is_empty() || job.request.floor.is_none() && !explains {
        return Ok(outcome);
    }
    let mut search = Search::new(job, subject, draft)?;
    let mut taken = 0;
    if let Some(floor) = job.request.floor {
        taken = search.reach(floor)?;
        outcome.plan = search.plan(taken)?;
        outcome.fidelity = Some(search.score(taken)?.fidelity);
    }
    if explains {
        outcome.curve = curve::draw(job, subject.network(), &mut search, taken)?;
    }
    outcome.weighed = search.effects.of_sites(subject.network());
    Ok(outcome)
}
