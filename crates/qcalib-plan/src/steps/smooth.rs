//! SmoothQuant (Xiao et al. 2022) and equalization (Nagel et al. 2019): moves a factor for each
//! channel from a tensor into the weights that read it, where that is predicted to pay.

use std::collections::{HashMap, HashSet};

use qcalib::Grid;
use qcalib::layer::{InputScale, Rotation, Rounder, Smoother};

use super::draft::{Draft, Job};
use super::predict::{self, Products};
use super::round::rounder;
use super::sample::Sample;
use crate::error::{Context, Result};
use crate::fidelity::decibels;
use crate::network::Network;
use crate::plan::Precision;
use crate::request::Technique;
use crate::subject::{Subject, Watcher};
use crate::supervisor::try_map;
use crate::transform::Transform;
use crate::tuning;
use crate::watch::{Channels, Rounding, median};

/// Tensors that would share one list of factors.
struct Candidate<'a> {
    /// The subject's group that takes the factors. Without one, the readers' transform does.
    group: Option<usize>,
    is_folded: bool,
    readers: &'a [usize],
    /// At least one.
    members: Vec<&'a Channels>,
    /// The index of each operand that is among the members.
    operands: Vec<usize>,
}

struct Choice {
    factors: Vec<f32>,
    strength: f32,
    /// The dB that the factors are predicted to gain on other rows than they were made of.
    gain: f64,
}

pub(super) fn smooth(
    job: Job,
    subject: &mut dyn Subject,
    sample: &mut Sample,
    draft: &mut Draft,
) -> Result<()> {
    if !job.can_fit(Technique::Smoothing) {
        return Ok(());
    }
    let _span = tracing::info_span!("smooth").entered();
    let (network, operands) = (subject.network(), draft.operands.clone());
    let candidates = candidates(sample, &operands);
    let stage = job.stage("smoothing", candidates.len());
    let choices = try_map(&candidates, |candidate| {
        stage.advance(1)?;
        let name = &network.sites[candidate.readers[0]].name;
        choose(job, network, draft, candidate).at(|| format!("the input of {name}"))
    })?;
    drop(stage);

    let of_groups = candidates.iter().zip(&choices).filter_map(|(candidate, choice)| {
        Some((candidate.group?, choice.as_ref()?.factors.clone()))
    });
    let is_rescaled = subject.rescale(&Vec::from_iter(of_groups))?;
    if !is_rescaled {
        job.supervisor.note("left some smoothing out, since it changed what the model computes");
    }
    let mut folded = Vec::new();
    for (candidate, choice) in candidates.into_iter().zip(choices) {
        let readers = candidate.readers;
        readers.iter().for_each(|&site| draft.roles[site].is_examined = true);
        let Some(Choice { factors, strength, .. }) = choice else { continue };
        let transform = Transform { factors, rotation: None };
        match candidate.group {
            Some(_) if !is_rescaled => continue,
            Some(_) => folded.push((candidate.operands, transform)),
            None => draft.set_transform(readers, transform),
        }
        readers.iter().for_each(|&site| draft.roles[site].smoothing = strength);
    }
    // The sampled rows go on standing for the model's tensors.
    for (operands, transform) in folded {
        for operand in operands {
            let seen = sample.operands.get_mut(&operand).expect("a member was sampled");
            seen.rows = transform.divided(&seen.rows).into_owned();
        }
    }
    Ok(())
}

/// The subject's groups, and each operand that is in none; but only those seen in enough rows.
fn candidates<'a>(sample: &'a Sample, operands: &'a [Vec<usize>]) -> Vec<Candidate<'a>> {
    let sites_of = |&operand: &usize| operands[operand].iter().map(move |&site| (site, operand));
    let operand_of: HashMap<usize, usize> = sample.operands.keys().flat_map(sites_of).collect();
    let mut candidates = Vec::new();
    let mut grouped = HashSet::new();
    for (index, group) in &sample.groups {
        let of_readers = group.readers.iter().filter_map(|site| operand_of.get(site).copied());
        let own = Vec::from_iter(of_readers.filter(|&operand| grouped.insert(operand)));
        let others = group
            .tensors
            .iter()
            .filter_map(|(name, &axis)| sample.tensors.get(&(name.clone(), axis)));
        candidates.push(Candidate {
            group: Some(*index),
            is_folded: group.is_folded,
            readers: &group.readers,
            members: others.chain(own.iter().map(|operand| &sample.operands[operand])).collect(),
            operands: own,
        });
    }
    for (&operand, seen) in sample.operands.iter().filter(|(operand, _)| !grouped.contains(operand))
    {
        candidates.push(Candidate {
            group: None,
            is_folded: false,
            readers: &operands[operand],
            members: vec![seen],
            operands: vec![operand],
        });
    }
    candidates.retain(|candidate| candidate.rows() >= tuning::FEWEST_ROWS);
    candidates
}

impl Candidate<'_> {
    /// The values that were seen of each channel, in the member with the fewest.
    fn rows(&self) -> u64 {
        self.members.iter().map(|seen| seen.moments.count()).min().unwrap_or(0)
    }

    fn gain_by_chance(&self) -> f64 {
        tuning::OPTIMISM / (self.rows() as f64).sqrt()
    }
}

/// The factors, if they gain enough to pay for what they cost.
fn choose(
    job: Job,
    network: &Network,
    draft: &Draft,
    candidate: &Candidate,
) -> Result<Option<Choice>> {
    let is_lone_operand = candidate.members.len() == 1 && candidate.operands.len() == 1;
    let is_integer = candidate.readers.iter().any(|&site| draft.roles[site].is_integer());
    let (choice, unfolded_gain) = if is_lone_operand && is_integer {
        let products = Products::new(network, candidate.readers, candidate.members[0]);
        let block = predict::blocks(job, network, draft, candidate.readers).first().copied();
        let mut choice = by_powers(job, products, block)?;
        // A fixed scale clips a channel that was quiet by chance, which no prediction shows.
        if !candidate.readers.iter().all(|&site| draft.roles[site].can_scale_rows) {
            choice.gain -= candidate.gain_by_chance();
        }
        (choice, tuning::LEAST_GAIN_IN_INTEGERS)
    } else {
        let gain = if is_lone_operand {
            tuning::LEAST_GAIN_IN_FLOAT
        } else {
            tuning::LEAST_GAIN_CONVOLVED
        };
        (by_extremes(job, network, draft, candidate)?, gain)
    };
    let least_gain = if candidate.is_folded { tuning::LEAST_GAIN_FOLDED } else { unfolded_gain };
    tracing::debug!(tensors = ?candidate.members[0].tensors(), choice.strength, choice.gain);
    Ok((choice.gain > least_gain).then_some(choice))
}

/// For products in integers. Their input may be rotated by `block` next, which leaves every channel
/// of a block the same size: so extremes no longer count, but powers.
fn by_powers(job: Job, mut products: Products, block: Option<usize>) -> Result<Choice> {
    let weights = relative_sizes(&products.weight_powers, tuning::MOST_LIFT.recip());
    let factors = |input_powers: &[f32], (strength, counter): (f32, f32)| {
        let inputs = relative_sizes(input_powers, tuning::LEAST_CHANNEL_SIZE);
        let factor = |(x, w): (&f32, &f32)| libm::powf(*x, strength) / libm::powf(*w, counter);
        Vec::from_iter(inputs.iter().zip(&weights).map(factor))
    };
    let trial_powers = products.set_half_aside();
    let mut transform =
        Transform { factors: Vec::new(), rotation: block.map(Rotation::new).transpose()? };
    let before = products.noise(job.cpu, &transform)?;
    let mut best = Choice { factors: Vec::new(), strength: 0.0, gain: 0.0 };
    for powers @ (strength, counter) in tuning::STRENGTHS {
        transform.factors = factors(&trial_powers, powers);
        let gain = decibels(products.noise(job.cpu, &transform)? / before);
        if gain > best.gain {
            best = Choice {
                factors: factors(&products.input_powers, powers),
                strength: strength.max(counter),
                gain,
            };
        }
    }
    Ok(best)
}

/// Each channel's root mean square over the median one's, and no less than `least`.
fn relative_sizes(powers: &[f32], least: f32) -> Vec<f32> {
    let usual =
        median(powers.iter().filter(|&&power| power > 0.0).map(|&power| power.into())) as f32;
    let relative = |power: &f32| match (power / usual).sqrt() {
        size if size.is_finite() => size.max(least),
        _ => 1.0,
    };
    powers.iter().map(relative).collect()
}

/// For convolutions, for tensors along a residual path, and for weights alone.
fn by_extremes(
    job: Job,
    network: &Network,
    draft: &Draft,
    candidate: &Candidate,
) -> Result<Choice> {
    let mut smoother = Smoother::new(candidate.members[0].moments.channels());
    for seen in &candidate.members {
        let scale = match seen.rounding {
            Rounding::PerRow => InputScale::PerRow(Grid::U8, &seen.rows),
            _ => InputScale::Fixed(job.request.target.activations, seen.uncertainty()),
        };
        let reads_it = |&&site: &&usize| seen.tensors().contains(&network.sites[site].input);
        let own = Vec::from_iter(candidate.readers.iter().filter(reads_it));
        if own.is_empty() {
            // Its noise goes down the residual path, where any reader stands for the rest.
            let site = &network.sites[candidate.readers[candidate.readers.len() - 1]];
            smoother.add_input(&seen.moments, scale, site.matrix()?, site.groups)?;
        }
        for &index in own {
            let (site, role) = (&network.sites[index], &draft.roles[index]);
            if role.is_integer() {
                smoother.add_input(&seen.moments, scale, site.matrix()?, site.groups)?;
            }
            let rounder = match role.weights {
                Precision::Float => continue,
                Precision::Int4 => rounder(job, site, role)?,
                Precision::Int8 => {
                    let grid = Grid::symmetric(-tuning::GPTQ_REACH, tuning::GPTQ_REACH)?;
                    Rounder::new(grid).bound_pairs(1)
                }
            };
            let rounder = rounder.centred(site.takes_bias);
            smoother.add_weights(&seen.moments, &rounder, site.matrix()?, site.groups)?;
        }
    }
    let best = smoother.choose(job.cpu);
    let gain = decibels(best.noise / best.noise_before) - candidate.gain_by_chance();
    Ok(Choice { factors: best.factors, strength: best.strength, gain })
}
