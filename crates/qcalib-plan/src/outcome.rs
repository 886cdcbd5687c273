//! What planning found.

use crate::fidelity::{decibels, noise_at};
use crate::plan::Plan;

/// A plan, and what is known of its sites.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What to write.
    pub plan: Plan,
    /// What the search measured for it on the held-out runs, in dB, if there was a search.
    pub fidelity: Option<f64>,
    /// Whether those runs had made-up inputs, so that no figure from them says anything of real ones.
    pub is_from_made_up_inputs: bool,
    /// For each site, the strength with which its input was smoothed, from 0 to 1.
    pub smoothing: Vec<f32>,
    /// For each site, the block by which an earlier layer's weights rotate its input, or 0.
    pub folded_rotations: Vec<usize>,
    /// Empty unless the request asked to explain.
    pub curve: Curve,
    /// For each site that had codes before the search, the noise that it adds to its own output.
    pub(crate) own_noise: Vec<Option<f64>>,
    /// Empty unless the sites were weighed.
    pub(crate) weighed: Vec<Option<Effect>>,
}

/// What one site does to the outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effect {
    /// Of the worst output, in dB, with this site alone quantized.
    pub fidelity: f64,
    /// Whether it was measured for this site, and not shared out by predicted noise.
    pub is_measured: bool,
}

/// Fidelity along the search's way from the fastest plan to the float model.
#[derive(Clone, Debug, Default)]
pub struct Curve {
    /// After each step.
    pub predicted: Vec<Point>,
    /// Where a plan was run on the held-out feeds.
    pub measured: Vec<Point>,
    /// The plan that was chosen.
    pub chosen: Option<Point>,
}

/// One plan on a [`Curve`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// The share of the sites' work that has left the precision that was asked for.
    pub share: f64,
    /// In dB.
    pub fidelity: f64,
}

impl Outcome {
    /// Each site's effect, from before the search moved it. If the sites were not weighed, the noise
    /// of a model with this `fidelity` is shared out among them.
    pub fn effects(&self, fidelity: f64) -> Vec<Option<Effect>> {
        if !self.weighed.is_empty() {
            return self.weighed.clone();
        }
        let gain = noise_at(fidelity) / self.own_noise.iter().flatten().sum::<f64>();
        let estimate = |noise: f64| Effect {
            fidelity: decibels(if noise > 0.0 { gain * noise } else { 0.0 }),
            is_measured: false,
        };
        self.own_noise.iter().map(|noise| noise.map(estimate)).collect()
    }
}
