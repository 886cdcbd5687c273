//! QuaRot (Ashkboos et al. 2024): chooses for each operand whether to rotate it, and by which block.

use qcalib::layer::Rotation;

use super::draft::{Draft, Job};
use super::predict::{self, Products};
use super::round::round_to_nearest;
use super::sample::Sample;
use super::weigh::{Effects, Layer, can_be_trusted};
use crate::error::Result;
use crate::fidelity::noise_at;
use crate::network::Network;
use crate::plan::{Input, Scale};
use crate::subject::Runnable;
use crate::supervisor::try_map;
use crate::timing::Timing;
use crate::transform::Transform;
use crate::tuning;

/// One way to take an operand.
#[derive(Clone, Copy, Debug)]
struct Offer {
    /// 0 for no rotation.
    block: usize,
    noise: f64,
    /// In shares of a run's time.
    price: f64,
}

/// An operand that was seen in enough rows to choose for it.
struct Choice {
    sites: Vec<usize>,
    /// No rotation, and then those that gain enough, the shortest first.
    offers: Vec<Offer>,
    /// For the trial that weighs it: the shortest rotation, and a fixed scale for that.
    trial: Offer,
    trial_scale: Scale,
}

pub(super) fn rotate(
    job: Job,
    subject: &dyn Runnable,
    sample: &Sample,
    draft: &mut Draft,
) -> Result<()> {
    let _span = tracing::info_span!("rotate").entered();
    let network = subject.network();
    let timing = Timing::new(network, &job.request.target);
    let time = timing.of_inputs(&draft.inputs()).max(1.0);
    let (mut seen_operands, foldable_widths) = (Vec::new(), subject.foldable_widths());
    for (operand, sites) in draft.operands.clone().into_iter().enumerate() {
        let blocks = predict::blocks(job, network, draft, &sites);
        let Some(&shortest) = blocks.first() else { continue };
        // A rotation that will be folded takes no time, so there is nothing to weigh.
        let free = foldable_widths.get(&sites[0]).and_then(|&width| predict::longest_block(width));
        if let Some(block) = free.filter(|&block| block >= shortest) {
            draft.set_transform(&sites, rotated(draft, &sites, block)?);
            continue;
        }
        // What 4-bit weights gain comes from GPTQ, which no prediction here shows.
        let is_integer = sites.iter().any(|&site| draft.roles[site].is_integer());
        match sample.operands.get(&operand).filter(|_| is_integer) {
            Some(seen) if seen.moments.count() >= tuning::ROWS_TO_RULE_OUT_OUTLIERS => {
                seen_operands.push((sites, blocks, seen))
            }
            _ if is_cheap(network, draft, &sites, shortest) => {
                draft.set_transform(&sites, rotated(draft, &sites, shortest)?)
            }
            _ => {}
        }
    }
    let mut choices = try_map(seen_operands, |(sites, blocks, seen)| {
        let products = Products::new(network, &sites, seen);
        let offer = |block: usize| -> Result<Offer> {
            let price = sites.iter().map(|&site| timing.rotation(site, block)).sum::<f64>() / time;
            Ok(Offer {
                block,
                price,
                noise: products.noise(job.cpu, &rotated(draft, &sites, block)?)?,
            })
        };
        let plain = offer(0)?;
        let mut offers = blocks.into_iter().map(offer).collect::<Result<Vec<_>>>()?;
        let trial = offers[0];
        let trial_scale = products.scale(
            job.cpu,
            &rotated(draft, &sites, trial.block)?,
            job.request.target.activations,
        )?;
        offers.retain(|offer| offer.noise < plain.noise * noise_at(tuning::LEAST_ROTATION_GAIN));
        offers.insert(0, plain);
        Ok(Choice { sites, offers, trial, trial_scale })
    })?;
    if !can_be_trusted(job, network) {
        // Each gets the rotation that its own noise asks for.
        let gainers = choices.iter_mut().filter(|choice| choice.offers.len() > 1);
        gainers.for_each(|choice| choice.offers.retain(|offer| offer.block > 0));
    } else if choices.len() > 1 && choices.iter().any(|choice| choice.offers.len() > 1) {
        weigh(job, subject, draft, &mut choices)?;
    }
    for (Choice { sites, offers, .. }, offer) in choices.iter().zip(best_buys(&choices)) {
        tracing::debug!(site = network.sites[sites[0]].name, offer.block, ?offers);
        if offer.block > 0 {
            draft.set_transform(sites, rotated(draft, sites, offer.block)?);
        }
    }
    Ok(())
}

/// Turns the offers' noise into that at the model's outputs. In a transformer the outputs feel the
/// feed-forward layers a hundred times as much as the queries and keys, so this decides more than
/// the outliers do. Each operand is probed in a trial form, with its weights rounded to nearest.
fn weigh(job: Job, subject: &dyn Runnable, draft: &Draft, choices: &mut [Choice]) -> Result<()> {
    let mut trial = draft.clone();
    for choice in choices.iter() {
        trial.set_transform(&choice.sites, rotated(draft, &choice.sites, choice.trial.block)?);
        for &site in &choice.sites {
            let role = &mut trial.roles[site];
            role.form.scale = choice.trial_scale;
            if role.can_scale_rows {
                role.form.input = Input::PerRow;
            }
        }
    }
    let sites = choices.iter().flat_map(|choice| choice.sites.clone());
    round_to_nearest(job, subject.network(), &mut trial, sites.collect())?;
    let layers = choices.iter().map(|choice| Layer::new(choice.sites.clone(), choice.trial.noise));
    let mut effects = Effects { layers: layers.collect(), runs: 0 };
    effects.measure(job, subject, &trial.plan(), tuning::ROTATION_EFFORT)?;
    for (choice, layer) in choices.iter_mut().zip(&effects.layers) {
        choice.offers.iter_mut().for_each(|offer| offer.noise *= layer.gain);
    }
    Ok(())
}

/// The operand's transform, with a rotation by this block.
fn rotated(draft: &Draft, sites: &[usize], block: usize) -> Result<Transform> {
    let rotation = (block > 0).then(|| Rotation::new(block)).transpose()?;
    Ok(Transform { factors: draft.roles[sites[0]].transform.factors.clone(), rotation })
}

/// Whether a rotation is worth having as insurance against outliers that were not seen.
fn is_cheap(network: &Network, draft: &Draft, sites: &[usize], block: usize) -> bool {
    let outputs: usize = sites.iter().map(|&site| network.sites[site].outputs()).sum();
    let products = (network.sites[sites[0]].inputs() * block) as f64;
    outputs >= tuning::OUTPUTS_PER_BLOCK * block
        || products <= tuning::FREE_ROTATION * draft.weights as f64
}

/// The offers with the least sum of the noise's logarithm and their fair price. From the first
/// rotation of each, one operand at a time chooses anew, since each choice moves the others' share.
fn best_buys(choices: &[Choice]) -> Vec<Offer> {
    let first_rotation = |Choice { offers, .. }: &Choice| {
        *offers.iter().find(|offer| offer.block > 0).unwrap_or(&offers[0])
    };
    let mut chosen = Vec::from_iter(choices.iter().map(first_rotation));
    let mut noise: f64 = chosen.iter().map(|offer| offer.noise).sum();
    for _ in 0..tuning::MOST_SWEEPS {
        for (choice, own) in choices.iter().zip(&mut chosen) {
            let others = (noise - own.noise).max(f64::MIN_POSITIVE);
            let cost =
                |offer: &Offer| libm::log(others + offer.noise) + tuning::FAIR_RATE * offer.price;
            *own = choice
                .offers
                .iter()
                .copied()
                .min_by(|a, b| cost(a).total_cmp(&cost(b)))
                .unwrap_or(*own);
            noise = others + own.noise;
        }
    }
    chosen
}
