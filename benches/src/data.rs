//! The inputs of the jobs, all derived from one signal: Gaussian noise, or the sample's tensors.

use std::collections::HashMap;

use bytemuck::Pod;
use qkernels::{Cpu, bf16, f16, fp8};
use testkit::Rng;

use crate::case::Input;

/// The size that fits the second-level cache.
pub const SMALL: usize = 1 << 15;
/// The size that, as `f32`, comes from memory.
pub const LARGE: usize = 1 << 24;

/// A kind of input.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Data {
    /// The signal, as `f32`.
    Floats,
    /// The signal, as `f16`.
    F16,
    /// The signal, as `bf16`.
    Bf16,
    /// A noisy copy of the signal.
    OtherFloats,
    /// The signal without its negative half.
    Relu,
    /// Positive `f32` that sum to 1.
    Weights,
    /// Weights near those.
    OtherWeights,
    /// `i8` codes. They are off centre and seldom saturate, so that a wrong mean or maximum shows.
    Codes,
    /// Codes of the noisy copy.
    OtherCodes,
    /// The codes plus 128, as `u8`.
    UnsignedCodes,
    /// `i8` codes of the noise that fill their range, as weights with a scale for each channel do.
    WeightCodes,
    /// The signal, as E4M3FN.
    Fp8,
    /// `i32` accumulators, 4096 to a unit of the signal.
    Accumulators,
}

/// A signal, and the inputs derived from it so far.
#[derive(Debug)]
pub struct Source {
    signal: Vec<f32>,
    derived: HashMap<Data, Input>,
}

impl Source {
    /// The given signal.
    pub fn of(signal: Vec<f32>) -> Self {
        Self { signal, derived: HashMap::new() }
    }

    /// The length of the signal and of every input.
    pub fn elements(&self) -> usize {
        self.signal.len()
    }

    /// An input of the given kind.
    pub fn input(&mut self, data: Data) -> Input {
        self.derived.entry(data).or_insert_with(|| derive(&self.signal, data)).clone()
    }
}

/// Seeded Gaussian signals, each made at first use.
#[derive(Debug, Default)]
pub struct Gaussians(HashMap<usize, Source>);

impl Gaussians {
    /// The signal of `len` values.
    pub fn of(&mut self, len: usize) -> &mut Source {
        self.0.entry(len).or_insert_with(|| Source::of(Rng::new(1).vec(len, Rng::gaussian)))
    }
}

fn derive(signal: &[f32], data: Data) -> Input {
    let plain = signal.iter().copied();
    let noise = plain.clone().cycle().skip(signal.len() / 3);
    let noisy = plain.clone().zip(noise.clone()).map(|(x, noise)| 0.8 * x + 0.6 * noise);
    let code = |x: f32| (x * 20.0 + 10.0).round() as i8;
    match data {
        Data::Floats => Input::new(signal),
        Data::F16 => gather(plain.map(|x| f16::from_f32(x).clamp(f16::MIN, f16::MAX))),
        Data::Bf16 => gather(plain.map(|x| bf16::from_f32(x).clamp(bf16::MIN, bf16::MAX))),
        Data::OtherFloats => gather(noisy.map(|x| x.clamp(f32::MIN, f32::MAX))),
        Data::Relu => gather(plain.map(|x| x.max(0.0))),
        Data::Weights => weights(plain),
        Data::OtherWeights => weights(noisy),
        Data::Codes => gather(plain.map(code)),
        Data::OtherCodes => gather(noisy.map(code)),
        Data::UnsignedCodes => gather(plain.map(|x| code(x) as u8 ^ 0x80)),
        Data::WeightCodes => gather(noise.take(signal.len()).map(|x| (x * 40.0).round() as i8)),
        Data::Fp8 => {
            let (mut codes, unit) =
                (vec![0; signal.len()], fp8::Params::from_scale(1.0, fp8::Format::E4M3Fn));
            unit.and_then(|unit| fp8::quantize(Cpu::detect(), signal, unit, &mut codes))
                .expect("valid arguments");
            Input::new(&codes)
        }
        Data::Accumulators => gather(plain.map(|x| (x * 4096.0) as i32)),
    }
}

fn gather<T: Pod>(values: impl Iterator<Item = T>) -> Input {
    Input::new(&values.collect::<Vec<T>>())
}

fn weights(signal: impl Iterator<Item = f32> + Clone) -> Input {
    let weights = signal.map(|x| f64::from(x.abs().min(100.0)) + 0.5);
    let sum: f64 = weights.clone().sum();
    gather(weights.map(|weight| (weight / sum) as f32))
}
