//! Smoothing (Xiao et al. 2022) and equalization (Nagel et al. 2019), by predicted noise.

use alloc::{vec, vec::Vec};

use gi_intrinsics::Cpu;

use super::moments::{Moments, check_rows, non_finite};
use super::noise::{Source, square};
use super::panel::{Row, WIDTH};
use super::rounder::Rounder;
use super::weights::{Weights, panels};
use crate::{Axis, Error, Grid};

/// A channel that is all but dead in the samples may wake up, so none counts as smaller than this
/// share of the mean.
const LEAST_REACH: f32 = 0.25;
const STRENGTHS: [f32; 6] = [0.25, 0.4, 0.55, 0.7, 0.85, 1.0];

/// How a layer's input is rounded.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum InputScale<'a> {
    /// With one scale, chosen beforehand.
    Fixed(Grid),
    /// With a scale for each row, found at run time. These are some rows; 100 or so will do.
    PerRow(Grid, &'a [f32]),
}

/// What a [`Smoother`] chose.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Smoothing {
    /// Divide each input channel by its factor, and multiply the weights that read it.
    pub factors: Vec<f32>,
    /// The power of a channel's size in its factor: 0 leaves the input alone, and 1 makes all its
    /// channels equally large.
    pub strength: f32,
    /// The predicted noise at the outputs with these factors, over the outputs' power.
    pub noise: f64,
    /// The same with no factors.
    pub noise_before: f64,
}

/// Chooses a factor for each channel that moves range between inputs and the weights that read
/// them, without changing any product.
///
/// Tell it of everything that is rounded and shares the factors: one tensor and its readers, or
/// all the tensors along a network's residual path. It tries several strengths, and keeps the one
/// with the least predicted noise.
///
/// ```
/// use qcalib::layer::{InputScale, Moments, Rounder, Smoother, Weights};
/// use qcalib::{Axis, Cpu, Grid};
///
/// let cpu = Cpu::detect();
/// let mut input = Moments::new(2);
/// input.observe(cpu, &[100.0, 1.0, -100.0, -1.0], Axis::of(&[2, 2], 1)?)?;
/// let weights = Weights::new(&[0.01, 1.0], Axis::of(&[1, 2], 0)?)?;
///
/// let mut smoother = Smoother::new(2);
/// smoother.add_input(&input, InputScale::Fixed(Grid::U8), weights, 1)?;
/// smoother.add_weights(&input, &Rounder::new(Grid::I8_SYMMETRIC), weights, 1)?;
/// let chosen = smoother.choose(cpu);
/// assert!(chosen.factors[0] > chosen.factors[1] && chosen.noise < chosen.noise_before / 10.0);
/// # Ok::<(), qcalib::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Smoother {
    sources: Vec<Source>,
    /// Two measures of each input channel's size: its reach, and its root mean square.
    sizes: [Vec<f32>; 2],
    weight_sizes: Vec<f32>,
}

impl Smoother {
    /// For inputs of this many channels.
    pub fn new(channels: usize) -> Self {
        let zeros = || vec![0.0; channels];
        Self { sources: Vec::new(), sizes: [zeros(), zeros()], weight_sizes: zeros() }
    }

    /// Says that `input` is rounded, and that `weights`, in this many `groups`, read it.
    ///
    /// # Errors
    /// [`Error::Channels`], [`Error::Length`], [`Error::NonFinite`], or [`Error::Parameter`] if the
    /// weights and groups do not fit the channels.
    pub fn add_input(
        &mut self,
        input: &Moments,
        scale: InputScale,
        weights: Weights,
        groups: usize,
    ) -> Result<(), Error> {
        let reader = self.reader(input, weights, groups)?;
        let channels = input.channels();
        let (grid, samples, rows) = match scale {
            InputScale::Fixed(grid) => {
                let mut samples = vec![Row::ZERO; channels];
                let (min, max) = (input.min(), input.max());
                for (row, (min, max)) in samples.iter_mut().zip(min.into_iter().zip(max)) {
                    (row[0], row[1]) = (min.min(0.0), max.max(0.0));
                }
                (grid, samples, 1)
            }
            InputScale::PerRow(grid, x) => {
                let rows = check_rows(x, channels)?;
                if !x.iter().all(|x| x.is_finite()) {
                    return Err(non_finite(x));
                }
                let x = Weights::new(x, Axis::new(1, rows, channels)?)?;
                let mut samples = vec![Row::ZERO; rows.div_ceil(WIDTH) * channels];
                panels(0..rows).zip(samples.chunks_mut(channels)).for_each(|(r, to)| x.load(r, to));
                (grid, samples, rows)
            }
        };
        let coefficient = variance_per_span(grid) / rows as f64 * reader.per_signal;
        let (costs, symmetric) = (reader.powers.clone(), grid.is_symmetric());
        let (joint, block) = (matches!(scale, InputScale::Fixed(_)), channels);
        let source = Source { samples, divided: true, block, symmetric, joint, costs, coefficient };
        self.add(input, &reader, source);
        Ok(())
    }

    /// Says that `weights`, in this many `groups`, read `input` and are rounded by `rounder`.
    ///
    /// # Errors
    /// Those of [`add_input`](Self::add_input).
    pub fn add_weights(
        &mut self,
        input: &Moments,
        rounder: &Rounder,
        weights: Weights,
        groups: usize,
    ) -> Result<(), Error> {
        /// Two weights that must share the codes' range need about this much more of it, squared.
        const PAIRS: f64 = 1.7;
        let reader = self.reader(input, weights, groups)?;
        let mut costs = input.mean_square();
        if rounder.centred {
            let variance = |(cost, mean): (&mut f32, f32)| *cost = (*cost - mean * mean).max(0.0);
            costs.iter_mut().zip(input.mean()).for_each(variance);
        }
        let coefficient = variance_per_span(rounder.grid) * reader.per_signal;
        let source = Source {
            samples: reader.samples.clone(),
            divided: false,
            block: (rounder.block / reader.positions).clamp(1, input.channels() / groups),
            symmetric: rounder.grid.is_symmetric(),
            joint: false,
            costs,
            coefficient: coefficient
                * reader.positions as f64
                * rounder.positions.map_or(1.0, |_| PAIRS),
        };
        self.add(input, &reader, source);
        Ok(())
    }

    /// The predicted noise at the outputs with these `factors`, over the outputs' power.
    ///
    /// # Errors
    /// [`Error::Length`].
    pub fn noise(&self, cpu: Cpu, factors: &[f32]) -> Result<f64, Error> {
        Error::check_length(self.weight_sizes.len(), factors.len())?;
        Ok(self.total(cpu, factors))
    }

    /// The factors with the least predicted noise; all ones if none help.
    pub fn choose(&self, cpu: Cpu) -> Smoothing {
        let factors = vec![1.0; self.weight_sizes.len()];
        let noise = self.total(cpu, &factors);
        let mut best = Smoothing { factors, strength: 0.0, noise, noise_before: noise };
        let logs = |sizes: &[f32]| {
            let logs = relative(sizes).into_iter().map(|size| libm::logf(size.max(LEAST_REACH)));
            logs.collect::<Vec<_>>()
        };
        let of_weights = logs(&self.weight_sizes);
        for of_input in self.sizes.each_ref().map(|sizes| logs(sizes)) {
            for strength in STRENGTHS {
                for counter in [0.0, 0.25, 0.5] {
                    let factor = |(x, w): (&f32, &f32)| libm::expf(strength * x - counter * w);
                    let factors: Vec<f32> = of_input.iter().zip(&of_weights).map(factor).collect();
                    let noise = self.total(cpu, &factors);
                    if noise < best.noise {
                        best = Smoothing { factors, strength, noise, ..best };
                    }
                }
            }
        }
        best
    }

    fn total(&self, cpu: Cpu, factors: &[f32]) -> f64 {
        self.sources.iter().map(|source| source.noise(cpu, factors)).sum()
    }

    fn add(&mut self, input: &Moments, reader: &Reader, source: Source) {
        let reach = input.min().into_iter().zip(input.max()).map(|(min, max)| max.max(-min));
        let roots = |powers: &[f32]| powers.iter().map(|&x| libm::sqrtf(x)).collect();
        let sizes: [Vec<f32>; 3] =
            [reach.collect(), roots(&input.mean_square()), roots(&reader.powers)];
        let [first, second] = &mut self.sizes;
        for (totals, sizes) in [first, second, &mut self.weight_sizes].into_iter().zip(sizes) {
            totals.iter_mut().zip(relative(&sizes)).for_each(|(total, size)| *total += size);
        }
        self.sources.push(source);
    }

    fn reader(&self, input: &Moments, weights: Weights, groups: usize) -> Result<Reader, Error> {
        let channels = self.weight_sizes.len();
        if input.channels() != channels {
            return Err(Error::Channels { expected: channels, found: input.channels() });
        }
        let (group_len, width) = (weights.group_len(groups)?, channels / groups.max(1));
        let fits =
            width > 0 && width * groups == channels && weights.inputs().is_multiple_of(width);
        let allowed = "a divisor of the channels, whose share divides the weights' inputs";
        Error::check_parameter("the groups", allowed, groups as f64, fits)?;

        let (positions, sampled) = (weights.inputs() / width, group_len.min(WIDTH));
        let (mut samples, mut powers) = (vec![Row::ZERO; channels], vec![0.0_f32; channels]);
        for group in 0..groups {
            for lane in 0..sampled {
                let output = group * group_len + lane * group_len / sampled;
                for (input, weight) in weights.of_output(output).enumerate() {
                    let channel = group * width + input / positions;
                    powers[channel] += weight * weight;
                    if weight.abs() > samples[channel][lane].abs() {
                        samples[channel][lane] = weight;
                    }
                }
            }
        }
        if !powers.iter().all(|power| power.is_finite()) {
            return Err(non_finite(&powers));
        }
        let parts = powers.iter().zip(input.mean_square());
        let signal: f64 = parts.map(|(&w, x)| f64::from(w) * f64::from(x)).sum();
        let per_signal = if signal > 0.0 { signal.recip() } else { 0.0 };
        Ok(Reader { samples, powers, positions, per_signal })
    }
}

/// Up to 64 outputs of each group, which stand for them all.
struct Reader {
    /// The largest weight of each channel, with a lane for each output.
    samples: Vec<Row>,
    /// The sum of each channel's squared weights.
    powers: Vec<f32>,
    positions: usize,
    /// One over the outputs' power, were the inputs independent.
    per_signal: f64,
}

fn variance_per_span(grid: Grid) -> f64 {
    (12.0 * square(grid.greatest().abs_diff(grid.least()) as f32)).recip()
}

/// Each size over their mean; zeros if that is zero or not finite.
fn relative(sizes: &[f32]) -> Vec<f32> {
    let mean = sizes.iter().map(|&size| f64::from(size)).sum::<f64>() / sizes.len() as f64;
    let share = |&size: &f32| if mean.is_normal() { (f64::from(size) / mean) as f32 } else { 0.0 };
    sizes.iter().map(share).collect()
}
