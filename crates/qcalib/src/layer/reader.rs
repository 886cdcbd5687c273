//! A sample of the weights that read a tensor.

use alloc::{vec, vec::Vec};

use super::moments::{Moments, non_finite};
use super::noise::square;
use super::panel::{Row, WIDTH};
use super::weights::{Weights, panels};
use crate::Error;

/// Some outputs of each group, which stand for them all.
pub(super) struct Reader {
    /// Panels of each channel's largest weight, with a lane for each output; and how many outputs
    /// a lane stands for.
    pub(super) samples: Vec<(Vec<Row>, f32)>,
    /// The sum of each channel's squared weights.
    pub(super) powers: Vec<f32>,
    /// The weights that an output has for each channel.
    pub(super) positions: usize,
    /// One over the outputs' power, were the inputs independent.
    pub(super) per_signal: f64,
}

impl Reader {
    pub(super) fn new(input: &Moments, weights: Weights, groups: usize) -> Result<Self, Error> {
        let channels = input.channels();
        let (group_len, width) = (weights.group_len(groups)?, channels / groups);
        let fits =
            width > 0 && width * groups == channels && weights.inputs().is_multiple_of(width);
        let allowed = "a divisor of the channels, whose share divides the weights' inputs";
        Error::check_parameter("the groups", allowed, groups as f64, fits)?;

        // One huge weight can make most of a layer's noise, so such outputs are never left to chance.
        let (peaks, certain) = (peaks(weights), group_len.min(WIDTH));
        let mut order: Vec<usize> = (0..weights.outputs()).collect();
        order
            .chunks_mut(group_len)
            .for_each(|group| group.sort_by(|&a, &b| peaks[b].total_cmp(&peaks[a])));
        let (positions, mut powers) = (weights.inputs() / width, vec![0.0_f32; channels]);
        let mut samples = Vec::new();
        for ranks in [0..certain, certain..group_len].into_iter().filter(|ranks| !ranks.is_empty())
        {
            let (mut panel, lanes) = (vec![Row::ZERO; channels], ranks.len().min(WIDTH));
            let share = ranks.len() as f32 / lanes as f32;
            for (group, order) in order.chunks(group_len).enumerate() {
                for lane in 0..lanes {
                    let mut own =
                        weights.of_output(order[ranks.start + lane * ranks.len() / lanes]);
                    for channel in group * width..(group + 1) * width {
                        for weight in own.by_ref().take(positions) {
                            powers[channel] += share * weight * weight;
                            if weight.abs() > panel[channel][lane].abs() {
                                panel[channel][lane] = weight;
                            }
                        }
                    }
                }
            }
            samples.push((panel, share));
        }
        if !powers.iter().all(|power| power.is_finite()) {
            return Err(non_finite(&powers));
        }
        let parts = powers.iter().zip(input.mean_square());
        let signal: f64 = parts.map(|(&w, x)| f64::from(w) * f64::from(x)).sum();
        let per_signal = if signal > 0.0 { signal.recip() } else { 0.0 };
        Ok(Self { samples, powers, positions, per_signal })
    }

    /// About the power of the outputs for one row of a product's input.
    pub(super) fn output_power(&self, row: &[f32]) -> f64 {
        let of_panel = |(panel, share): &(Vec<Row>, f32)| {
            let mut sums = Row::ZERO;
            for (weights, x) in panel.iter().zip(row) {
                sums.iter_mut().zip(weights.iter()).for_each(|(sum, weight)| *sum += weight * x);
            }
            f64::from(*share) * sums.iter().map(|&sum| square(sum)).sum::<f64>()
        };
        self.samples.iter().map(of_panel).sum()
    }
}

/// The greatest magnitude among each output's weights.
fn peaks(weights: Weights) -> Vec<f32> {
    let (mut panel, mut peaks) = (vec![Row::ZERO; weights.inputs()], Vec::new());
    for outputs in panels(0..weights.outputs()) {
        weights.load(outputs.clone(), &mut panel);
        let mut most = Row::ZERO;
        for row in &panel {
            most.iter_mut().zip(row.iter()).for_each(|(most, w)| *most = most.max(w.abs()));
        }
        peaks.extend_from_slice(&most[..outputs.len()]);
    }
    peaks
}
