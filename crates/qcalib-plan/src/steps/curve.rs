//! Fidelity against the share of the work in float, along the ladder.

use super::draft::Job;
use super::ladder::Change;
use super::search::Search;
use crate::error::Result;
use crate::fidelity::decibels;
use crate::network::Network;
use crate::outcome::{Curve, Point};
use crate::plan::{Form, Input, Precision};
use crate::timing::Timing;
use crate::tuning;

/// Runs a few more plans. `chosen` is the number of steps that the written one has.
pub(super) fn draw(
    job: Job,
    network: &Network,
    search: &mut Search,
    chosen: usize,
) -> Result<Curve> {
    let shares = shares(job, network, search);
    let (first, last) = (shares[0], shares[shares.len() - 1]);
    for point in 0..tuning::CURVE_POINTS {
        let wanted = first + (last - first) * point as f64 / tuning::CURVE_POINTS as f64;
        search.score(shares.partition_point(|&share| share < wanted).min(shares.len() - 1))?;
    }
    // The predictions are shifted to pass through the chosen plan's score.
    let offset = search.score(chosen)?.fidelity - decibels(search.ladder.noise[chosen]);
    let point = |taken: usize, fidelity: f64| {
        fidelity.is_finite().then(|| Point { share: shares[taken], fidelity })
    };
    let predicted = |taken: usize| point(taken, decibels(search.ladder.noise[taken]) + offset);
    Ok(Curve {
        predicted: (0..shares.len()).filter_map(predicted).collect(),
        measured: search
            .scores
            .iter()
            .filter_map(|(&taken, score)| point(taken, score.fidelity))
            .collect(),
        chosen: predicted(chosen),
    })
}

/// After each number of steps, the share of the sites' work that has left the precision asked for.
fn shares(job: Job, network: &Network, search: &Search) -> Vec<f64> {
    let timing = Timing::new(network, &job.request.target);
    let work = Vec::from_iter((0..network.sites.len()).map(|site| timing.site(site, Input::Float)));
    let all = work.iter().sum::<f64>().max(1.0);
    let has_left = |form: &Form| match job.request.int4_block {
        Some(_) => form.weights() != Precision::Int4,
        None => form.input == Input::Float,
    };
    let mut has_left = Vec::from_iter(search.ladder.start.forms.iter().map(has_left));
    let share = |has_left: &[bool]| {
        work.iter().zip(has_left).map(|(work, &has_left)| work * f64::from(has_left)).sum::<f64>()
            / all
    };
    let mut shares = vec![share(&has_left)];
    for step in &search.ladder.steps {
        for &site in &search.effects.layers[step.layer].sites {
            has_left[site] |= step.change != Change::RowScales;
        }
        shares.push(share(&has_left));
    }
    shares
}
