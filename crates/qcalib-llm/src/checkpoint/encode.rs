//! Turns rows of a layer's weights into codes and scales.

use std::borrow::Cow;

use qcalib::layer::{Compensation, Lattice, Rounder, Weights};
use qcalib::{Axis, Cpu, Grid, Levels, Step, f16};
use qcalib_io::Element;
use qkernels::{QuantParams, Rounding, fp8, int4, reduce};

use super::layers::Layer;
use super::weights::Format;
use crate::error::{Result, ensure};
use crate::floats::round_to;

/// Packed integers are stored with half of their range added.
const INT8_OFFSET: i32 = 128;
const INT8_REACH: f32 = 127.0;
const INT8: Levels = Levels::Integers { least: -127, greatest: 127 };
const INT4: Levels = Levels::Integers { least: -8, greatest: 7 };

/// The scales that a row of FP8 tries. What that gains falls with the root of the row's length, so
/// long rows are spared the time.
const FP8_SCALES: usize = 8;
const LONGEST_SEARCHED_ROW: usize = 1024;

const NON_FINITE: &str =
    "holds NaN or infinity, which no code stands for: pass over it with --exclude";

/// Encodes a layer, some rows at a time.
pub(super) struct Encoder<'a> {
    cpu: Cpu,
    format: Format,
    layer: &'a Layer<'a>,
    compensation: Option<&'a Compensation>,
    /// These three are of the last rows.
    pub(super) codes: Vec<u8>,
    pub(super) scales: Vec<f32>,
    pub(super) restored: Vec<f32>,
}

impl<'a> Encoder<'a> {
    /// Weights are rounded to nearest unless there is a `compensation`.
    pub(super) fn new(
        cpu: Cpu,
        format: Format,
        layer: &'a Layer,
        compensation: Option<&'a Compensation>,
    ) -> Self {
        let (codes, scales, restored) = Default::default();
        Self { cpu, format, layer, compensation, codes, scales, restored }
    }

    /// Takes whole rows.
    pub(super) fn encode(&mut self, x: &[f32]) -> Result<()> {
        let inputs = self.layer.inputs;
        let rows = Axis::new(x.len() / inputs, inputs, 1)?;
        self.codes.resize(rows.outer() * self.format.row_bytes(inputs), 0);
        self.restored.resize(x.len(), 0.0);
        match self.format {
            Format::Int4 { block } => self.in_blocks(x, rows, block),
            Format::Int8 | Format::Fp8 => self.by_rows(x, rows),
        }
    }

    fn by_rows(&mut self, x: &[f32], rows: Axis) -> Result<()> {
        let (cpu, inputs, is_int8) =
            (self.cpu, self.layer.inputs, matches!(self.format, Format::Int8));
        let (mut lows, mut highs) = (vec![0.0; rows.outer()], vec![0.0; rows.outer()]);
        reduce::min(cpu, x, rows, &mut lows)?;
        reduce::max(cpu, x, rows, &mut highs)?;
        let is_finite = lows.iter().chain(&highs).all(|end| end.is_finite());
        ensure!(is_finite, "{NON_FINITE}");
        let reach = if is_int8 { INT8_REACH } else { fp8::Format::E4M3Fn.greatest() };
        self.set_scales(lows.iter().zip(&highs).map(|(low, high)| high.max(-low) / reach))?;
        if !is_int8 && inputs <= LONGEST_SEARCHED_ROW {
            self.search_fp8_scales(x)?;
        }
        let x = self.compensated(x, if is_int8 { INT8 } else { Levels::E4m3 }, inputs)?;

        let codes = self.codes.chunks_mut(self.format.row_bytes(inputs));
        let values = x.chunks(inputs).zip(self.restored.chunks_mut(inputs));
        for (((x, restored), codes), &scale) in values.zip(codes).zip(&self.scales) {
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

    /// A float's error depends on where in its binade it falls, and a larger scale moves that
    /// without clipping. So each row takes the best of some scales up to twice its own.
    fn search_fp8_scales(&mut self, x: &[f32]) -> Result<()> {
        let (cpu, inputs, least) = (self.cpu, self.layer.inputs, self.scales.clone());
        let (mut best, mut least_noise) = (least.clone(), vec![f32::INFINITY; least.len()]);
        let (mut codes, mut noise) = (vec![0; inputs], vec![0.0; least.len()]);
        for tried in 0..FP8_SCALES {
            let growth = libm::exp2f(tried as f32 / FP8_SCALES as f32);
            self.set_scales(least.iter().map(|scale| scale * growth))?;
            let rows = x.chunks(inputs).zip(self.restored.chunks_mut(inputs));
            for ((x, errors), &scale) in rows.zip(&self.scales) {
                let params = fp8::Params::from_scale(scale, fp8::Format::E4M3Fn)?;
                fp8::quantize(cpu, x, params, &mut codes)?;
                fp8::dequantize(cpu, &codes, params, errors)?;
                errors.iter_mut().zip(x).for_each(|(restored, x)| *restored -= x);
            }
            // On one back end, so that the order of the sums is the same whichever the job has.
            let rows = Axis::new(least.len(), inputs, 1)?;
            reduce::sum_sqr(Cpu::detect(), &self.restored, rows, &mut noise)?;
            for (row, &noise) in noise.iter().enumerate() {
                if noise < least_noise[row] {
                    (best[row], least_noise[row]) = (self.scales[row], noise);
                }
            }
        }
        self.scales = best;
        Ok(())
    }

    fn in_blocks(&mut self, x: &[f32], rows: Axis, block: usize) -> Result<()> {
        let weights = Weights::new(x, Axis::new(1, rows.outer(), self.layer.inputs)?)?;
        let importance = self.compensation.map_or_else(Vec::new, Compensation::importance);
        let rounder = Rounder::new(Grid::symmetric(-8, 7)?).block(block).search(true);
        let rounded = rounder.importance(importance).nearest::<i8>(self.cpu, weights);
        ensure!(!matches!(rounded, Err(qcalib::Error::NonFinite { .. })), "{NON_FINITE}");
        let rounded = rounded?;
        self.set_scales(rounded.scales().iter().copied())?;
        let mut codes = Cow::from(rounded.codes());
        if self.compensation.is_some() {
            let values = self.compensated(x, INT4, block)?;
            let blocks = codes.to_mut().chunks_mut(block).zip(values.chunks(block));
            for ((codes, values), &scale) in blocks.zip(&self.scales) {
                qkernels::quantize(self.cpu, values, QuantParams::from_scale(scale, 0)?, codes)?;
            }
        }
        // With rows of whole blocks, these are the same bytes as the layout's words.
        let blocks = int4::Blocks::new(int4::Layout::MatMulNBits, rows, block)?;
        int4::pack(self.cpu, &codes, blocks, &mut self.codes)?;
        Ok(int4::dequantize(self.cpu, &self.codes, &self.scales, None, blocks, &mut self.restored)?)
    }

    /// The values whose nearest codes are to be written, under the scales that are set.
    fn compensated<'x>(
        &self,
        x: &'x [f32],
        levels: Levels,
        group: usize,
    ) -> Result<Cow<'x, [f32]>> {
        let Some(compensation) = self.compensation else { return Ok(x.into()) };
        let steps = &Vec::from_iter(self.scales.iter().map(|&scale| Step { scale, offset: 0.0 }));
        Ok(compensation.round(self.cpu, x, Lattice { levels, group, steps })?.into())
    }

    /// Keeps what the scales become in their type. None becomes zero.
    fn set_scales(&mut self, scales: impl Iterator<Item = f32>) -> Result<()> {
        let element = self.layer.scale_element();
        let least = if element == Element::F16 {
            f16::MIN_POSITIVE_SUBNORMAL.to_f32()
        } else {
            f32::MIN_POSITIVE
        };
        self.scales = scales.map(|scale| scale.max(least)).collect();
        round_to(self.cpu, element, &mut self.scales)
    }
}
