//! Turns rows of a layer's weights into codes and scales.

use qcalib::layer::{Rounder, Weights};
use qcalib::{Axis, Cpu, Float, Grid};
use qkernels::{QuantParams, Rounding, fp8, int4, reduce};

use super::weights::Format;
use crate::error::{Result, ensure};

/// Packed integers are stored with half of their range added.
const INT8_OFFSET: i32 = 128;
const INT8_REACH: f32 = 127.0;

const NON_FINITE: &str =
    "holds NaN or infinity, which no code stands for: pass over it with --exclude";

/// Encodes a tensor, some rows at a time. Scales are of the type `S`.
pub(super) struct Encoder<S> {
    cpu: Cpu,
    format: Format,
    inputs: usize,
    least_scale: f32,
    codes: Vec<u8>,
    restored: Vec<f32>,
    /// Of all the rows so far.
    pub(super) scales: Vec<S>,
    signal: f64,
    noise: f64,
}

impl<S: Float> Encoder<S> {
    /// `least_scale` is positive in `S`, and normal in `f32`.
    pub(super) fn new(cpu: Cpu, format: Format, inputs: usize, least_scale: f32) -> Self {
        let (codes, restored, scales) = Default::default();
        Self { cpu, format, inputs, least_scale, codes, restored, scales, signal: 0.0, noise: 0.0 }
    }

    /// The codes of the next whole rows.
    pub(super) fn encode(&mut self, x: &[f32]) -> Result<&[u8]> {
        let rows = Axis::new(x.len() / self.inputs, self.inputs, 1)?;
        self.codes.resize(rows.outer() * self.format.row_bytes(self.inputs), 0);
        self.restored.resize(x.len(), 0.0);
        match self.format {
            Format::Int4 { block } => self.in_blocks(x, rows, block)?,
            Format::Int8 | Format::Fp8 => self.by_rows(x, rows)?,
        }
        // The sums of a few rows are accurate enough in f32, and several times faster.
        let squares = |x: &[f32]| {
            let mut sum = [0.0];
            reduce::sum_sqr(self.cpu, x, Axis::new(1, x.len(), 1)?, &mut sum)?;
            Ok::<_, qkernels::Error>(f64::from(sum[0]))
        };
        self.restored.iter_mut().zip(x).for_each(|(restored, x)| *restored -= x);
        self.signal += squares(x)?;
        self.noise += squares(&self.restored)?;
        Ok(&self.codes)
    }

    /// Of all the rows so far, in dB.
    pub(super) fn sqnr(&self) -> f64 {
        if self.noise == 0.0 { f64::INFINITY } else { 10.0 * (self.signal / self.noise).log10() }
    }

    fn by_rows(&mut self, x: &[f32], rows: Axis) -> Result<()> {
        let (cpu, is_int8) = (self.cpu, matches!(self.format, Format::Int8));
        let (mut lows, mut highs) = (vec![0.0; rows.outer()], vec![0.0; rows.outer()]);
        reduce::min(cpu, x, rows, &mut lows)?;
        reduce::max(cpu, x, rows, &mut highs)?;
        let is_finite = lows.iter().chain(&highs).all(|end| end.is_finite());
        ensure!(is_finite, "{NON_FINITE}");
        let reach = if is_int8 { INT8_REACH } else { fp8::Format::E4M3Fn.greatest() };
        let steps = lows.iter().zip(&highs).map(|(low, high)| high.max(-low) / reach);
        let scales = self.store(steps.collect())?;

        let codes = self.codes.chunks_mut(self.format.row_bytes(self.inputs));
        let values = x.chunks(self.inputs).zip(self.restored.chunks_mut(self.inputs));
        for (((x, restored), codes), scale) in values.zip(codes).zip(scales) {
            let codes = &mut codes[..x.len()];
            if is_int8 {
                let params = QuantParams::<u8>::from_scale(scale, INT8_OFFSET)?;
                qkernels::quantize(cpu, x, params.with_rounding(Rounding::Even), codes)?;
                qkernels::dequantize(cpu, codes, params, restored)?;
            } else {
                let params = fp8::Params::from_scale(scale, fp8::Format::E4M3Fn)?;
                fp8::quantize(cpu, x, params, codes)?;
                fp8::dequantize(cpu, codes, params, restored)?;
            }
        }
        Ok(())
    }

    fn in_blocks(&mut self, x: &[f32], rows: Axis, block: usize) -> Result<()> {
        let weights = Weights::new(x, Axis::new(1, rows.outer(), self.inputs)?)?;
        let rounder = Rounder::new(Grid::symmetric(-8, 7)?).block(block).search(true);
        let rounded = rounder.nearest::<i8>(self.cpu, weights);
        ensure!(!matches!(rounded, Err(qcalib::Error::NonFinite { .. })), "{NON_FINITE}");
        let rounded = rounded?;
        // With rows of whole blocks, these are the same bytes as the layout's words.
        let blocks = int4::Blocks::new(int4::Layout::MatMulNBits, rows, block)?;
        int4::pack(self.cpu, rounded.codes(), blocks, &mut self.codes)?;
        let scales = self.store(rounded.scales().into())?;
        Ok(int4::dequantize(self.cpu, &self.codes, &scales, None, blocks, &mut self.restored)?)
    }

    /// Keeps the scales, and returns what they have become in their type. None becomes zero.
    fn store(&mut self, mut scales: Vec<f32>) -> Result<Vec<f32>> {
        let start = self.scales.len();
        scales.iter_mut().for_each(|scale| *scale = scale.max(self.least_scale));
        self.scales.resize(start + scales.len(), S::zeroed());
        qkernels::narrow(self.cpu, &scales, &mut self.scales[start..])?;
        qkernels::widen(self.cpu, &self.scales[start..], &mut scales)?;
        Ok(scales)
    }
}
