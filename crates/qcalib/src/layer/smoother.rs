//! Smoothing (Xiao et al. 2022) and equalization (Nagel et al. 2019), by predicted noise.

use alloc::{vec, vec::Vec};

use gi_intrinsics::Cpu;

use super::moments::{Moments, check_rows, non_finite};
use super::noise::{Source, square};
use super::panel::{Row, WIDTH};
use super::reader::Reader;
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
    /// With one scale, chosen beforehand, and this doubt in the channels' extremes. On other data
    /// a quiet channel may be loud, and clip if it was scaled up. At 0 the extremes are trusted,
    /// down to a quarter of their mean, and at 1 any channel may reach as far as the furthest.
    Fixed(Grid, f32),
    /// With a scale for each row, found at run time. These are some rows; 100 or so will do.
    PerRow(Grid, &'a [f32]),
}

/// What a [`Smoother`] chose.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Smoothing {
    /// Divide each input channel by its factor, and multiply the weights that read it.
    pub factors: Vec<f32>,
    /// The channels to leave out of the rounded product, in order. Their factors mean nothing.
    pub aside: Vec<usize>,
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
/// smoother.add_input(&input, InputScale::Fixed(Grid::U8, 0.0), weights, 1)?;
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
        let mut reach = reach(input);
        let (grid, samples, rows) = match scale {
            InputScale::Fixed(grid, doubt) => {
                let is_share = (0.0..=1.0).contains(&doubt);
                Error::check_parameter("the doubt", "from 0 to 1", doubt.into(), is_share)?;
                let mut samples = vec![Row::ZERO; channels];
                let (min, max) = (input.min(), input.max());
                for (lane, sign, ends) in [(0, -1.0, min), (1, 1.0, max)] {
                    let sizes = ends.iter().map(|end| (sign * end).max(0.0));
                    let furthest = sizes.clone().fold(0.0, f32::max);
                    let least = LEAST_REACH * sizes.clone().sum::<f32>() / channels as f32;
                    for ((row, reach), size) in samples.iter_mut().zip(&mut reach).zip(sizes) {
                        let size =
                            libm::powf(size.max(least), 1.0 - doubt) * libm::powf(furthest, doubt);
                        (row[lane], *reach) = (sign * size, reach.max(size));
                    }
                }
                (grid, samples, 2)
            }
            InputScale::PerRow(grid, x) => {
                let rows = check_rows(x, channels)?;
                if !x.iter().all(|x| x.is_finite()) {
                    return Err(non_finite(x));
                }
                let x = evened(x, channels, &reader);
                let x = Weights::new(&x, Axis::new(1, rows, channels)?)?;
                let mut samples = vec![Row::ZERO; rows.div_ceil(WIDTH) * channels];
                panels(0..rows).zip(samples.chunks_mut(channels)).for_each(|(r, to)| x.load(r, to));
                (grid, samples, rows)
            }
        };
        let coefficient = variance_per_span(grid) / rows as f64 * reader.per_signal;
        let (costs, symmetric) = (reader.powers.clone(), grid.is_symmetric());
        let (joint, block) = (matches!(scale, InputScale::Fixed(..)), channels);
        let source = Source { samples, divided: true, block, symmetric, joint, costs, coefficient };
        self.sources.push(source);
        self.add_sizes(input, reach, &reader);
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
        let pairs = rounder.positions.map_or(1.0, |_| PAIRS);
        let coefficient =
            variance_per_span(rounder.grid) * reader.per_signal * reader.positions as f64 * pairs;
        self.add_sizes(input, reach(input), &reader);
        self.sources.extend(reader.samples.into_iter().map(|(samples, share)| Source {
            samples,
            divided: false,
            block: (rounder.block / reader.positions).clamp(1, input.channels() / groups),
            symmetric: rounder.grid.is_symmetric(),
            joint: false,
            costs: costs.clone(),
            coefficient: coefficient * f64::from(share),
        }));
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
        let mut best =
            Smoothing { factors, aside: Vec::new(), strength: 0.0, noise, noise_before: noise };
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

    /// Improves on what [`choose`](Self::choose) gave, for an engine that can multiply a few channels
    /// apart, in float (Dettmers et al. 2022). Up to `most` are set aside, if they each cause much of
    /// the noise, and the factors of the rest are chosen anew.
    ///
    /// # Errors
    /// [`Error::Length`] if `chosen` is for other channels.
    pub fn set_aside(&self, cpu: Cpu, chosen: &Smoothing, most: usize) -> Result<Smoothing, Error> {
        /// A channel is set aside if it is to blame for this share of the noise, and for this many
        /// times the mean share.
        const BLAME: (f64, f64) = (0.02, 8.0);
        let (mut rest, mut best) = (self.clone(), chosen.clone());
        let (mut aside, mut noise) = (Vec::new(), self.noise(cpu, &best.factors)?);
        while aside.len() < most {
            let mut blames = vec![0.0; best.factors.len()];
            rest.sources.iter().for_each(|source| source.blame(cpu, &best.factors, &mut blames));
            let least = noise * BLAME.0.max(BLAME.1 / blames.len() as f64);
            let worst = blames.into_iter().enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            let Some((channel, _)) = worst.filter(|&(_, blame)| blame > least) else { break };
            rest.sources.iter_mut().for_each(|source| source.leave_out(channel));
            rest.sizes
                .iter_mut()
                .chain([&mut rest.weight_sizes])
                .for_each(|sizes| sizes[channel] = 0.0);
            aside.push(channel);
            noise = rest.total(cpu, &best.factors);
        }
        if !aside.is_empty() {
            aside.sort_unstable();
            best = Smoothing { aside, noise_before: best.noise_before, ..rest.choose(cpu) };
        }
        Ok(best)
    }

    fn total(&self, cpu: Cpu, factors: &[f32]) -> f64 {
        self.sources.iter().map(|source| source.noise(cpu, factors)).sum()
    }

    fn add_sizes(&mut self, input: &Moments, reach: Vec<f32>, reader: &Reader) {
        let roots = |powers: &[f32]| powers.iter().map(|&x| libm::sqrtf(x)).collect();
        let sizes: [Vec<f32>; 3] = [reach, roots(&input.mean_square()), roots(&reader.powers)];
        let [first, second] = &mut self.sizes;
        for (totals, sizes) in [first, second, &mut self.weight_sizes].into_iter().zip(sizes) {
            totals.iter_mut().zip(relative(&sizes)).for_each(|(total, size)| *total += size);
        }
    }

    fn reader(&self, input: &Moments, weights: Weights, groups: usize) -> Result<Reader, Error> {
        let (expected, found) = (self.weight_sizes.len(), input.channels());
        if expected == found {
            Reader::new(input, weights, groups)
        } else {
            Err(Error::Channels { expected, found })
        }
    }
}

/// Rows scaled so that their outputs are about equally strong. A normalisation downstream does the
/// same, and attention spreads the weak outputs of a few tokens over all the others.
fn evened(x: &[f32], channels: usize, reader: &Reader) -> Vec<f32> {
    const MOST_GAIN: f64 = 4.0;
    let powers: Vec<f64> = x.chunks(channels).map(|row| reader.output_power(row)).collect();
    let mut sorted = powers.clone();
    sorted.sort_by(f64::total_cmp);
    let even = |(row, power): (&[f32], f64)| {
        let gain = libm::sqrt(sorted[sorted.len() / 2] / power);
        let gain = if gain.is_normal() { gain.min(MOST_GAIN) as f32 } else { 1.0 };
        row.iter().map(|x| x * gain).collect::<Vec<_>>()
    };
    x.chunks(channels).zip(powers).flat_map(even).collect()
}

fn reach(input: &Moments) -> Vec<f32> {
    input.min().into_iter().zip(input.max()).map(|(min, max)| max.max(-min)).collect()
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
