//! Predicts the noise of an operand's products under a transform, from samples of both factors.

use qcalib::{Cpu, Grid, Range};

use super::draft::{Draft, Job, Role};
use crate::error::Result;
use crate::network::Network;
use crate::plan::{Precision, Scale};
use crate::request::Technique;
use crate::transform::Transform;
use crate::tuning;
use crate::watch::{Channels, Rounding, RowSteps, median, squares};

/// The blocks that an operand's rotation may have, the shortest first. None if it must not have one.
pub(super) fn blocks(job: Job, network: &Network, draft: &Draft, sites: &[usize]) -> Vec<usize> {
    // Rounded to nearest, 4-bit blocks gain nothing. With GPTQ, SmolLM2 gains 2.7 dB and MiniLM 1.3.
    let gains = |role: &Role| {
        role.is_integer() || role.weights == Precision::Int4 && job.can_fit(Technique::Gptq)
    };
    let is_of_use = sites.iter().any(|&site| gains(&draft.roles[site]));
    if !is_of_use || !job.request.uses(Technique::Rotation) {
        return Vec::new();
    }
    let width = network.sites[sites[0]].inputs();
    let divisor = |most| divisor(width, most);
    let mut blocks = Vec::from_iter(tuning::BLOCKS.into_iter().filter_map(divisor));
    blocks.dedup();
    blocks.retain(|block| block * block * tuning::WEIGHTS_PER_ENTRY <= draft.weights);
    blocks
}

/// The longest block that divides this many channels.
pub(super) fn longest_block(channels: usize) -> Option<usize> {
    divisor(channels, tuning::BLOCKS[tuning::BLOCKS.len() - 1])
}

fn divisor(channels: usize, most: usize) -> Option<usize> {
    (tuning::SHORTEST_BLOCK..=most).rfind(|&block| channels.is_multiple_of(block))
}

/// Rows of an operand's input and of its weights. The weights are scaled so that each product's
/// output has a power of 1, and so noise comes out relative to that.
pub(super) struct Products {
    width: usize,
    rounding: Rounding,
    rows: Vec<f32>,
    /// Some outputs of each site.
    weights: Vec<f32>,
    /// For each channel, the mean square of the input.
    pub(super) input_powers: Vec<f32>,
    /// For each channel, the sum of the squares of its weights.
    pub(super) weight_powers: Vec<f32>,
}

impl Products {
    /// `seen` has at least one row.
    pub(super) fn new(network: &Network, sites: &[usize], seen: &Channels) -> Self {
        let width = seen.moments.channels();
        let input_powers = column_powers(&seen.rows, width, (seen.rows.len() / width) as f32);
        let mut weights = Vec::new();
        for &site in sites {
            let sample =
                network.sites[site].sample_outputs(tuning::SAMPLED_OUTPUTS / sites.len().min(4));
            let signal = dot(&column_powers(&sample, width, 1.0), &input_powers);
            let gain = if signal.is_normal() { signal.sqrt().recip() as f32 } else { 0.0 };
            weights.extend(sample.iter().map(|weight| weight * gain));
        }
        let weight_powers = column_powers(&weights, width, 1.0);
        let rows = match seen.rounding {
            Rounding::PerRow => evened(&seen.rows, &weight_powers),
            _ => seen.rows.clone(),
        };
        Self { width, rounding: seen.rounding, rows, weights, input_powers, weight_powers }
    }

    /// Leaves only the later half of the rows to predict on, and returns each channel's mean square
    /// in the earlier half. Factors that are made of that cannot fit the rest by chance.
    pub(super) fn set_half_aside(&mut self) -> Vec<f32> {
        let count = self.rows.len() / self.width / 2;
        let earlier = Vec::from_iter(self.rows.drain(..count * self.width));
        column_powers(&earlier, self.width, count as f32)
    }

    /// A fixed scale that holds the sampled rows after a transform.
    pub(super) fn scale(&self, cpu: Cpu, transform: &Transform, grid: Grid) -> Result<Scale> {
        let rows = transform.rows(cpu, &self.rows)?;
        let [low, high] = [f32::min, f32::max].map(|end| rows.iter().copied().fold(0.0, end));
        let (step, zero_point) = qkernels::choose_params(Range::new(low, high)?, grid);
        Ok(Scale { step, zero_point })
    }

    /// The noise of rounding both factors, summed over the products.
    pub(super) fn noise(&self, cpu: Cpu, transform: &Transform) -> Result<f64> {
        let rows = transform.rows(cpu, &self.rows)?;
        let outputs = qcalib::Axis::new(1, self.weights.len() / self.width, self.width)?;
        let weights = transform.weights(cpu, &self.weights, outputs)?;

        // One scale for all is a scale for each row, where all are one row.
        let row_len = if self.rounding == Rounding::PerRow { self.width } else { rows.len() };
        let mut steps = RowSteps::default();
        steps.observe(cpu, &rows, row_len)?;
        let non_zero = rows.iter().filter(|&&x| x != 0.0).count() as f64 / rows.len() as f64;
        let input_variance = steps.best(|_| true).map_or(0.0, |grid| grid.variance) * non_zero;

        let reach =
            |output: &[f32]| f64::from(output.iter().fold(0.0, |most, w| w.abs().max(most)));
        let step = |output| reach(output) / f64::from(tuning::GPTQ_REACH);
        let squared_steps: f64 =
            weights.chunks(self.width).map(|output| step(output).powi(2)).sum();
        // Rounding to a step has a variance of a twelfth of its square.
        let weight_variance = squared_steps / 12.0 * tuning::PAIR_NOISE;
        let row_power = squares(&rows) / (rows.len() / self.width) as f64;
        Ok(input_variance * squares(&weights) + weight_variance * row_power)
    }
}

/// The sum of each column's squares, over `divisor`.
pub(super) fn column_powers(rows: &[f32], width: usize, divisor: f32) -> Vec<f32> {
    let mut powers = vec![0.0; width];
    for row in rows.chunks(width) {
        powers.iter_mut().zip(row).for_each(|(power, x)| *power += x * x / divisor);
    }
    powers
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// Rows scaled so that their outputs are about equally strong. A normalisation downstream does the
/// same, and attention spreads the weak outputs of a few tokens over all the others.
fn evened(rows: &[f32], weight_powers: &[f32]) -> Vec<f32> {
    let width = weight_powers.len();
    let power = |row: &[f32]| dot(&column_powers(row, width, 1.0), weight_powers);
    let powers = Vec::from_iter(rows.chunks(width).map(power));
    let usual = median(powers.iter().copied());
    let mut evened = rows.to_vec();
    for (row, power) in evened.chunks_mut(width).zip(powers) {
        let gain = (usual / power).sqrt();
        if gain.is_normal() {
            row.iter_mut().for_each(|x| *x *= gain.min(tuning::MOST_ROW_GAIN) as f32);
        }
    }
    evened
}
