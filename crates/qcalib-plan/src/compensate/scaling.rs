//! Scales up the weights of strong inputs, so that they get finer steps (AWQ, Lin et al. 2023).

use crate::subject::Group;
use crate::tuning;

/// Factors by which a group's inputs are divided, and the weights that read them multiplied.
#[derive(Clone)]
pub(super) struct Scaling {
    pub(super) strength: f32,
    /// As the subject takes them.
    pub(super) of_group: Vec<f32>,
    /// One for each input.
    pub(super) of_inputs: Vec<f32>,
}

impl Scaling {
    pub(super) fn none(inputs: usize) -> Self {
        Self { strength: 0.0, of_group: Vec::new(), of_inputs: vec![1.0; inputs] }
    }

    /// `powers` has the mean square of each input.
    pub(super) fn new(group: &Group, powers: &[f32], strength: f32) -> Self {
        let channel = |input: usize| group.shared.get(input).copied().unwrap_or(input);
        let mut pooled = vec![0.0; group.channels];
        powers.iter().enumerate().for_each(|(input, power)| pooled[channel(input)] += power);
        let mut sorted = pooled.clone();
        sorted.sort_by(f32::total_cmp);
        let median = sorted[sorted.len() / 2];
        if !median.is_normal() {
            return Self::none(powers.len());
        }
        let factor = |power: &f32| {
            let relative = (power / median + tuning::QUIET_POWER) / (1.0 + tuning::QUIET_POWER);
            libm::powf(relative, strength / 2.0).min(tuning::MOST_SCALING)
        };
        let of_group = Vec::from_iter(pooled.iter().map(factor));
        let of_inputs = (0..powers.len()).map(|input| of_group[channel(input)]).collect();
        Self { strength, of_group, of_inputs }
    }
}
