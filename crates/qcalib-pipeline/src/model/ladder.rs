//! The ways to give up speed or size for accuracy, the best buy first.

use std::collections::BTreeMap;

use qcalib_onnx::quantize::{Input, LayerPlan, Layout, Network, Plan};

use super::effects::Effects;
use super::fit::Fitted;
use crate::error::Result;

/// What a share of the float model's size counts for, against the same share of a run's time.
const SIZE_PRICE: f64 = 2.0;
/// The share of the noise that one share of time is worth, where no floor asks for more.
const FAIR_RATE: f64 = 8.0;
/// The most time that is given up at that rate.
const MOST_SPENT: f64 = 0.03;
/// The noise of 8-bit weights that are rounded to nearest, over that of 4-bit ones in blocks.
const EIGHT_BIT_NOISE: f64 = 0.02;
/// A model with more of its weights in float than this is no longer a quantized one.
const MOST_FLOAT: f64 = 0.5;

/// What a layer can be changed to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Change {
    /// The same codes, with this input.
    Input(Input),
    /// From 4 bits.
    EightBits,
    Float,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) layer: usize,
    pub(super) change: Change,
    /// In shares of a run's time.
    price: f64,
    /// The predicted noise of the model once this and all earlier steps are taken.
    pub(super) noise: f64,
}

pub(super) struct Ladder {
    /// Where it starts.
    pub(super) plan: Plan,
    pub(super) noise: f64,
    pub(super) steps: Vec<Step>,
}

/// A state of one layer: the change that leads to it, its effect, its price and its float weights.
#[derive(Clone, Copy)]
struct Rung(Change, f64, f64, usize);

impl Ladder {
    pub(super) fn new(network: &Network, fitted: &Fitted, effects: &Effects) -> Self {
        let (layout, mut plan) = (Layout::of(network), fitted.plan.clone());
        let mut inputs = Vec::from_iter(plan.layers.iter().map(|layer| layer.input));
        let gain = |layer: usize| match fitted.noise[layer].with(fitted.plan.layers[layer].input) {
            own if own > 0.0 => effects.noise[layer] / own,
            _ => 0.0,
        };
        let effect = |layer: usize, input: Input| gain(layer) * fitted.noise[layer].with(input);
        let (time, all_noise) = (layout.time(&inputs).max(1.0), effects.noise.iter().sum::<f64>());
        let slowdown = |inputs: &[Input], layers: &[usize], input: Input| {
            let mut changed = inputs.to_vec();
            layers.iter().for_each(|&layer| changed[layer] = input);
            (layout.time(&changed) - layout.time(inputs)) / time
        };

        // Where the outputs hardly feel a tensor, one scale does for it.
        let mut by_rows = BTreeMap::<_, Vec<usize>>::new();
        for layer in (0..inputs.len()).filter(|&layer| matches!(inputs[layer], Input::PerRow(_))) {
            by_rows.entry(&network.layers[layer].input).or_default().push(layer);
        }
        for layers in by_rows.values() {
            let added: f64 =
                layers.iter().map(|&at| effect(at, Input::Fixed) - effects.noise[at]).sum();
            if added < FAIR_RATE / 2.0 * all_noise * -slowdown(&inputs, layers, Input::Fixed) {
                layers.iter().for_each(|&at| {
                    (inputs[at], plan.layers[at].input) = (Input::Fixed, Input::Fixed)
                });
            }
        }

        let weights: usize = network.layers.iter().map(|layer| layer.axis.elements()).sum();
        let rungs = |layer: usize| {
            let Some(codes) = &plan.layers[layer].weights else { return Vec::new() };
            let (own, count) = (inputs[layer], network.layers[layer].axis.elements());
            let growth = |bits: u32| {
                SIZE_PRICE * f64::from(bits - codes.bits) / 32.0 * count as f64 / weights as f64
            };
            let with = |input| {
                Rung(
                    Change::Input(input),
                    effect(layer, input),
                    slowdown(&inputs, &[layer], input),
                    0,
                )
            };
            let per_row =
                fitted.noise[layer].per_row.map(|(zero_point, _)| Input::PerRow(zero_point));
            let mut rungs = Vec::from_iter(
                [Some(own), per_row, Some(Input::Float)].into_iter().flatten().map(with),
            );
            let Rung(_, weights_alone, slower, _) = with(Input::Float);
            if codes.bits == 4 {
                rungs.push(Rung(Change::EightBits, weights_alone * EIGHT_BIT_NOISE, growth(8), 0));
            }
            rungs.push(Rung(Change::Float, 0.0, slower + growth(32), count));
            rungs
        };
        let mut rungs = Vec::from_iter((0..inputs.len()).map(rungs));
        let total =
            |rungs: &[Vec<Rung>]| rungs.iter().filter_map(|rungs| Some(rungs.first()?.1)).sum();
        let (noise, mut steps) = (total(&rungs), Vec::new());
        let mut room = (MOST_FLOAT * weights as f64) as usize;
        loop {
            let offers = rungs.iter().enumerate().flat_map(|(layer, rungs)| {
                let better = rungs.iter().filter(|rung| rung.1 < rungs[0].1 && rung.3 <= room);
                better.map(move |&rung| {
                    (layer, rung, rungs[0].1 - rung.1, (rung.2 - rungs[0].2).max(1e-5))
                })
            });
            let Some((layer, rung, _, price)) =
                offers.max_by(|a, b| (a.2 / a.3).total_cmp(&(b.2 / b.3)))
            else {
                return Self { plan, noise, steps };
            };
            (rungs[layer][0], room) = (rung, room - rung.3);
            steps.push(Step { layer, change: rung.0, price, noise: total(&rungs) });
        }
    }

    /// How many steps are worth their price even with no floor to reach.
    pub(super) fn bargains(&self) -> usize {
        let mut spent = 0.0;
        let is_bargain = |(taken, step): &(usize, &Step)| {
            spent += step.price;
            let before = self.noise_after(*taken);
            spent < MOST_SPENT && (before - step.noise) / before > FAIR_RATE * step.price.max(0.002)
        };
        self.steps.iter().enumerate().take_while(is_bargain).count()
    }

    pub(super) fn noise_after(&self, taken: usize) -> f64 {
        taken.checked_sub(1).map_or(self.noise, |last| self.steps[last].noise)
    }

    /// The plan after that many steps. `widen` gives a layer 8-bit weights.
    pub(super) fn plan_after(
        &self,
        taken: usize,
        mut widen: impl FnMut(usize) -> Result<LayerPlan>,
    ) -> Result<Plan> {
        let mut plan = self.plan.clone();
        for &Step { layer, change, .. } in &self.steps[..taken] {
            match change {
                Change::Input(input) => plan.layers[layer].input = input,
                Change::EightBits => plan.layers[layer] = widen(layer)?,
                Change::Float => plan.layers[layer] = LayerPlan::default(),
            }
        }
        Ok(plan)
    }
}
