//! The ways to give up speed or size for accuracy, the best buy first.

use std::collections::BTreeMap;

use super::draft::{Draft, Job};
use super::weigh::{Effects, Layer, can_be_trusted};
use crate::fidelity::noise_at;
use crate::network::Network;
use crate::plan::{Input, Plan, Precision};
use crate::request::Technique;
use crate::timing::Timing;
use crate::tuning;

/// What a layer can be changed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    /// A scale for each row, in place of a fixed one.
    RowScales,
    /// The same codes, multiplied in float.
    FloatInput,
    /// From 4 bits.
    EightBits,
    /// No codes at all.
    FloatWeights,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Upgrade {
    /// Among the layers of the [`Effects`].
    pub(super) layer: usize,
    pub(super) change: Change,
    noise_saved: f64,
    /// In shares of a run's time. It is negative if the layer is faster so.
    pub(super) price: f64,
    /// As a share of the float weights' size.
    growth: f64,
}

pub(super) struct Ladder {
    pub(super) start: Plan,
    pub(super) steps: Vec<Upgrade>,
    /// The model's predicted noise after each number of steps, from none on.
    pub(super) noise: Vec<f64>,
    /// The share of the time that cheap steps may take. `None` if there are to be none.
    allowance: Option<f64>,
}

impl Change {
    /// How a site takes its input after this.
    pub(super) fn input(self, before: Input) -> Input {
        match (self, before) {
            (Self::RowScales, Input::Fixed | Input::PerRow) => Input::PerRow,
            _ => Input::Float,
        }
    }
}

impl Upgrade {
    fn noise_saved_per_price(&self) -> f64 {
        self.noise_saved / self.price.max(tuning::LEAST_PRICE)
    }
}

impl Ladder {
    pub(super) fn new(job: Job, network: &Network, draft: &Draft, effects: &Effects) -> Self {
        let as_drafted = Self::from_start(job, network, draft, effects, None);
        let Some(floor) = job.request.floor else { return as_drafted };
        // What hardly matters is judged by the noise that will be left, not by that of a layer which
        // must go to float anyway.
        let mut later = as_drafted.noise[as_drafted.cheap_steps()..].iter().copied();
        let noise_left = later.find(|&noise| noise <= noise_at(floor)).unwrap_or(0.0);
        Self::from_start(job, network, draft, effects, Some(noise_left))
    }

    /// Takes the best buy again and again, until none is left. Given `noise_left`, the noise that
    /// the model will end with, it first gives a fixed scale to the tensors that hardly matter.
    fn from_start(
        job: Job,
        network: &Network,
        draft: &Draft,
        effects: &Effects,
        noise_left: Option<f64>,
    ) -> Self {
        let timing = Timing::new(network, &job.request.target);
        let mut start = draft.plan();
        let mut climber = Climber {
            time: timing.of_plan(&start).max(1.0),
            inputs: start.inputs(),
            precisions: effects
                .layers
                .iter()
                .map(|layer| draft.roles[layer.sites[0]].weights)
                .collect(),
            float_budget: (tuning::MOST_FLOAT * coded_weights(network, effects) as f64) as usize,
            layers: &effects.layers,
            network,
            draft,
            timing,
        };
        if let Some(noise_left) = noise_left.filter(|_| can_be_trusted(job, network)) {
            climber.fix_scales_that_hardly_matter(noise_left);
        }
        start.forms.iter_mut().zip(&climber.inputs).for_each(|(form, &input)| form.input = input);

        let layers = 0..effects.layers.len();
        let mut offers = Vec::from_iter(layers.clone().map(|layer| climber.upgrades(layer)));
        let mut noises = Vec::from_iter(layers.map(|layer| climber.noise(layer)));
        let allowance = allowance(job, &climber.timing, &start);
        let mut ladder =
            Self { start, steps: Vec::new(), noise: vec![noises.iter().sum()], allowance };
        loop {
            let affordable = offers.iter().flatten().filter(|upgrade| climber.can_afford(upgrade));
            let best = affordable
                .max_by(|a, b| a.noise_saved_per_price().total_cmp(&b.noise_saved_per_price()));
            let Some(&best) = best else { return ladder };
            let others = ladder.noise[ladder.steps.len()] - noises[best.layer];
            let best = climber.with_troublesome_weights(best, &offers[best.layer], others);
            climber.take(best);
            noises[best.layer] = climber.noise(best.layer);
            ladder.steps.push(best);
            ladder.noise.push(noises.iter().sum());
            let site = &network.sites[effects.layers[best.layer].sites[0]].name;
            tracing::debug!(site, ?best.change, best.price, noise = ladder.noise.last());
            let reach =
                if ladder.steps.len() <= tuning::REPRICED_STEPS { tuning::NEIGHBOURS } else { 0 };
            for layer in best.layer.saturating_sub(reach)..offers.len().min(best.layer + reach + 1)
            {
                offers[layer] = climber.upgrades(layer);
            }
        }
    }

    /// The price of the steps after the first `taken` that bring the noise down to `aim`; infinite if
    /// none do.
    pub(super) fn price_of(&self, taken: usize, aim: f64) -> f64 {
        let enough = self.noise[taken..].iter().position(|&noise| noise <= aim);
        let steps = enough.map(|count| &self.steps[taken..][..count]);
        steps.map_or(f64::INFINITY, |steps| steps.iter().map(|step| step.price).sum())
    }

    /// How many steps are worth their price even with no floor to reach. They are judged together,
    /// since a step that saves little may open the way to one that saves much.
    pub(super) fn cheap_steps(&self) -> usize {
        let Some(allowance) = self.allowance else { return 0 };
        let (mut spent, mut growth) = (0.0, 0.0);
        let (mut best, mut best_profit) = (0, 0.0);
        for (index, step) in self.steps.iter().enumerate() {
            spent += step.price.max(tuning::LEAST_CHEAP_PRICE);
            growth += step.growth;
            if spent > allowance || growth > tuning::MOST_CHEAP_GROWTH {
                break;
            }
            let saved = libm::log(self.noise[0] / self.noise[index + 1]);
            let profit = saved - tuning::FAIR_RATE * spent;
            if profit > best_profit {
                (best, best_profit) = (index + 1, profit);
            }
        }
        best
    }
}

/// The share of a run's time that cheap steps may take: what rotations have left of `MOST_SPENT`,
/// and at most `MOST_OF_GAIN` of the speed-up.
fn allowance(job: Job, timing: &Timing, start: &Plan) -> Option<f64> {
    let time = timing.of_plan(start).max(1.0);
    let forms = start.forms.iter().enumerate();
    let rotations: f64 = forms.map(|(site, form)| timing.rotation(site, form.rotation())).sum();
    let left = tuning::MOST_SPENT - rotations / time;
    let of_gain = tuning::MOST_OF_GAIN * (timing.in_float() / time - 1.0);
    let takes_cheap_steps = job.request.uses(Technique::CheapSteps) && !job.split.is_made_up;
    takes_cheap_steps.then_some(left.min(of_gain).max(tuning::LEAST_ALLOWANCE))
}

fn coded_weights(network: &Network, effects: &Effects) -> usize {
    effects.layers.iter().map(|layer| network.sites[layer.sites[0]].axis.elements()).sum()
}

/// The state of all layers, part of the way up.
struct Climber<'a> {
    network: &'a Network,
    draft: &'a Draft,
    layers: &'a [Layer],
    timing: Timing<'a>,
    /// Of a run at the start.
    time: f64,
    /// For each site.
    inputs: Vec<Input>,
    /// For each layer.
    precisions: Vec<Precision>,
    /// The weights that may yet go to float.
    float_budget: usize,
}

impl Climber<'_> {
    /// Where the outputs hardly feel a tensor, one scale does for it.
    fn fix_scales_that_hardly_matter(&mut self, total_noise: f64) {
        let mut readers = BTreeMap::<_, Vec<_>>::new();
        for layer in self.layers {
            for &site in layer.sites.iter().filter(|&&site| self.inputs[site] == Input::PerRow) {
                readers
                    .entry(&self.network.sites[site].input)
                    .or_default()
                    .push((site, layer.gain));
            }
        }
        for sites in readers.into_values() {
            let (mut noise_added, mut time_saved) = (0.0, 0.0);
            for &(site, gain) in &sites {
                let noise = self.draft.roles[site].noise;
                noise_added += gain * (noise.fixed - noise.per_row);
                time_saved +=
                    self.timing.site(site, Input::PerRow) - self.timing.site(site, Input::Fixed);
            }
            // At half the rate of the way up, so that no step is taken both ways.
            let is_fair =
                noise_added / total_noise < tuning::FAIR_RATE / 2.0 * time_saved / self.time;
            if is_fair && sites.iter().all(|&(site, _)| self.draft.roles[site].can_fix_scale) {
                sites.iter().for_each(|&(site, _)| self.inputs[site] = Input::Fixed);
            }
        }
    }

    fn weights(&self, layer: usize) -> usize {
        self.network.sites[self.layers[layer].sites[0]].axis.elements()
    }

    fn can_afford(&self, upgrade: &Upgrade) -> bool {
        upgrade.change != Change::FloatWeights || self.weights(upgrade.layer) <= self.float_budget
    }

    /// Turns a step to a float input into one to float weights, if the codes would still cause far
    /// more noise than all `others`. Once the input is in float, that costs no more time.
    fn with_troublesome_weights(
        &self,
        upgrade: Upgrade,
        offers: &[Upgrade],
        others: f64,
    ) -> Upgrade {
        let left = self.noise(upgrade.layer) - upgrade.noise_saved;
        let gives_up_speed = upgrade.change == Change::FloatInput && upgrade.price > 0.0;
        let in_float = offers
            .iter()
            .find(|offer| offer.change == Change::FloatWeights && self.can_afford(offer));
        in_float
            .copied()
            .filter(|_| gives_up_speed && left > tuning::TROUBLESOME_WEIGHTS * others)
            .unwrap_or(upgrade)
    }

    fn take(&mut self, Upgrade { layer, change, .. }: Upgrade) {
        for &site in &self.layers[layer].sites {
            self.inputs[site] = change.input(self.inputs[site]);
        }
        self.precisions[layer] = self.precision_after(layer, change);
        if change == Change::FloatWeights {
            self.float_budget -= self.weights(layer);
        }
    }

    fn precision_after(&self, layer: usize, change: Change) -> Precision {
        match change {
            Change::RowScales | Change::FloatInput => self.precisions[layer],
            Change::EightBits => Precision::Int8,
            Change::FloatWeights => Precision::Float,
        }
    }

    /// What a layer adds to the outputs now.
    fn noise(&self, layer: usize) -> f64 {
        self.noise_with(layer, self.precisions[layer], |input| input)
    }

    fn noise_with(&self, layer: usize, weights: Precision, input: impl Fn(Input) -> Input) -> f64 {
        let Layer { sites, gain, .. } = &self.layers[layer];
        let own = |&site: &usize| self.draft.roles[site].noise.with(input(self.inputs[site]));
        let share = match (self.draft.roles[sites[0]].weights, weights) {
            (_, Precision::Float) => 0.0,
            (Precision::Int4, Precision::Int8) => tuning::EIGHT_BIT_NOISE,
            _ => 1.0,
        };
        gain * share * sites.iter().map(own).sum::<f64>()
    }

    /// What a layer can still be changed to. The way to float is always open, whatever was measured.
    fn upgrades(&self, layer: usize) -> Vec<Upgrade> {
        let (sites, precision) = (&self.layers[layer].sites, self.precisions[layer]);
        let integers = || sites.iter().filter(|&&site| self.inputs[site] != Input::Float);
        let could_scale_rows = integers().all(|&site| self.draft.roles[site].can_scale_rows);
        let changes = [
            (
                Change::RowScales,
                could_scale_rows && integers().any(|&site| self.inputs[site] == Input::Fixed),
            ),
            (Change::FloatInput, integers().next().is_some()),
            (Change::EightBits, precision == Precision::Int4),
            (Change::FloatWeights, precision != Precision::Float),
        ];
        let upgrade = |change: Change| {
            let after = self.precision_after(layer, change);
            let noise = self.noise_with(layer, after, |input| change.input(input));
            let widening =
                f64::from(after.bits() - precision.bits()) / f64::from(Precision::Float.bits());
            let growth = widening * self.weights(layer) as f64 / self.draft.weights as f64;
            let price = self.slowdown(sites, change) + tuning::SIZE_PRICE * growth;
            Upgrade { layer, change, noise_saved: self.noise(layer) - noise, price, growth }
        };
        let open =
            changes.into_iter().filter(|(_, is_open)| *is_open).map(|(change, _)| upgrade(change));
        open.filter(|upgrade| upgrade.noise_saved > 0.0 || upgrade.change == Change::FloatWeights)
            .collect()
    }

    /// In shares of a run's time.
    fn slowdown(&self, sites: &[usize], change: Change) -> f64 {
        let own = |&site: &usize| {
            let before = self.inputs[site];
            self.timing.site(site, change.input(before)) - self.timing.site(site, before)
        };
        let mut added: f64 = sites.iter().map(own).sum();
        let is_linked = |&site: &usize| {
            self.inputs[site] == Input::Fixed && !self.network.sites[site].is_product()
        };
        if sites.iter().any(is_linked) {
            let mut changed = self.inputs.clone();
            sites.iter().for_each(|&site| changed[site] = change.input(changed[site]));
            added += self.timing.conversions(&changed) - self.timing.conversions(&self.inputs);
        }
        added / self.time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is its price, its growth and the noise after it, from a noise of 1.
    fn cheap_steps(steps: &[(f64, f64, f64)]) -> usize {
        let upgrade = |&(price, growth, _): &(f64, f64, f64)| Upgrade {
            layer: 0,
            change: Change::FloatInput,
            noise_saved: 0.0,
            price,
            growth,
        };
        let ladder = Ladder {
            start: Plan::default(),
            steps: steps.iter().map(upgrade).collect(),
            noise: [1.0].into_iter().chain(steps.iter().map(|&(.., noise)| noise)).collect(),
            allowance: Some(0.1),
        };
        ladder.cheap_steps()
    }

    #[test]
    fn a_step_that_saves_little_does_not_hide_a_bargain_behind_it() {
        let (little, bargain, dear) = ((-0.001, 0.0, 0.999), (0.01, 0.0, 0.5), (0.05, 0.0, 0.49));
        assert_eq!(cheap_steps(&[little, bargain, dear]), 2);
        assert_eq!(cheap_steps(&[little]), 0);
    }

    #[test]
    fn no_bargain_takes_more_time_or_space_than_is_allowed() {
        assert_eq!(cheap_steps(&[(0.06, 0.0, 0.1), (0.06, 0.0, 0.01)]), 1);
        assert_eq!(cheap_steps(&[(0.02, 0.006, 0.1), (0.02, 0.006, 0.01)]), 1);
    }
}
