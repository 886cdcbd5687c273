//! A tensor's scales and zero points, for an integer type that is chosen at run time.

use bytemuck::cast_slice_mut;
use qkernels::{Cpu, QuantParams, Range, Rounding, dequantize, quantize, quantize_per_axis};

use crate::error::Result;
use crate::scheme::{CodeType, Scheme};
use crate::tensors::Block;

/// One set of parameters for each channel.
#[derive(Clone, Debug)]
pub(crate) enum Quantizer {
    I8(Vec<QuantParams<i8>>),
    U8(Vec<QuantParams<u8>>),
}

/// Evaluates one expression for either type.
macro_rules! with_params {
    ($quantizer:expr, |$params:ident| $body:expr) => {
        match $quantizer {
            Quantizer::I8($params) => $body,
            Quantizer::U8($params) => $body,
        }
    };
}

impl Quantizer {
    pub(crate) fn new(ranges: &[Range], scheme: Scheme, rounding: Rounding) -> Result<Self> {
        let mut quantizer = match scheme.code_type {
            CodeType::I8 => Self::I8(Vec::with_capacity(ranges.len())),
            CodeType::U8 => Self::U8(Vec::with_capacity(ranges.len())),
        };
        for &range in ranges {
            with_params!(&mut quantizer, |params| {
                params.push(QuantParams::new(range, scheme.grid())?.with_rounding(rounding));
            });
        }
        Ok(quantizer)
    }

    pub(crate) fn scales(&self) -> Vec<f32> {
        with_params!(self, |params| params.iter().map(|channel| channel.scale()).collect())
    }

    pub(crate) fn zero_points(&self) -> Vec<i32> {
        with_params!(self, |params| params.iter().map(|channel| channel.zero_point()).collect())
    }

    /// Writes the block's codes as bytes.
    pub(crate) fn quantize(&self, cpu: Cpu, x: &[f32], block: Block, out: &mut [u8]) -> Result<()> {
        let channels = block.first_channel..block.first_channel + block.axis.extent();
        Ok(with_params!(self, |params| {
            quantize_per_axis(cpu, x, block.axis, &params[channels], cast_slice_mut(out))
        })?)
    }

    /// Whether an end of a channel's range is infinite once restored.
    pub(crate) fn overflows(&self, cpu: Cpu, ranges: &[Range]) -> Result<bool> {
        let (mut restored, mut overflows) = ([0.0_f32; 2], false);
        with_params!(self, |params| {
            for (range, &channel) in ranges.iter().zip(params) {
                let mut codes = [0; 2];
                quantize(cpu, &[range.low(), range.high()], channel, &mut codes)?;
                dequantize(cpu, &codes, channel, &mut restored)?;
                overflows |= restored.iter().any(|end| end.is_infinite());
            }
        });
        Ok(overflows)
    }
}
