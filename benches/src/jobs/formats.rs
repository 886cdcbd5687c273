//! Jobs for blocks, 8-bit floats and 16-bit codes.

use anyhow::Result;
use qkernels::{Cpu, Rounding, bf16, f16, fp8, ggml, int4, int16};

use super::job::{Job, Layout, axis};
use crate::call::{BoxedCall, buffer, updating, writing};
use crate::case::Case;
use crate::data::Data::{Bf16, Floats, Fp8};
use crate::results::Tolerance;

const BLOCK: usize = 32;

pub(super) fn jobs() -> Vec<Job> {
    use fp8::Format::{E4M3Fn, E5M2};
    use ggml::Format::{Mxfp4, Q4_0, Q8_0};
    // ggml's vector code for Q8_0 is not its reference code, and its MXFP4 has other ties.
    let near = |_: &_| Tolerance::WITHIN_ONE;
    vec![
        Job::new("q8_0", &[Floats], |cpu, case| blocks(cpu, case, Q8_0)).within(near).raced(),
        Job::new("q4_0", &[Floats], |cpu, case| blocks(cpu, case, Q4_0)).raced(),
        Job::new("mxfp4", &[Floats], |cpu, case| blocks(cpu, case, Mxfp4)).within(near).raced(),
        Job::new("q4_0/decode", &[Floats], |cpu, case| {
            let x = case.input::<f32>(0);
            let mut bytes = vec![0; Q4_0.bytes_for(x.len() / BLOCK * BLOCK)?];
            ggml::quantize(cpu, &x[..x.len() / BLOCK * BLOCK], Q4_0, &mut bytes)?;
            Ok(writing::<f32>(x.len() / BLOCK * BLOCK, move |out| {
                Ok(ggml::dequantize(cpu, &bytes, Q4_0, out)?)
            }))
        })
        .copying()
        .raced(),
        Job::new("int4_blocks", &[Floats], int4_blocks).laid_out(Layout::Columns(512)).raced(),
        Job::new("int4_blocks/rows", &[Floats], int4_blocks).laid_out(Layout::Rows(512)),
        Job::new("fp8_e4m3", &[Floats], |cpu, case| to_fp8(cpu, case, E4M3Fn)).raced(),
        Job::new("fp8_e5m2", &[Floats], |cpu, case| to_fp8(cpu, case, E5M2)).raced(),
        Job::new("fp8_e4m3/scaled_bf16", &[Bf16], |cpu, case| {
            let (x, params) =
                (case.input::<bf16>(0), fp8::Params::from_scale(case.problem.out.scale, E4M3Fn)?);
            Ok(writing(x.len(), move |out| Ok(fp8::quantize(cpu, x, params, out)?)))
        }),
        Job::new("fp8_decode", &[Fp8], |cpu, case| {
            let (x, params) = (case.input(0), fp8::Params::from_scale(1.0, E4M3Fn)?);
            Ok(writing(x.len(), move |out| Ok(fp8::dequantize(cpu, x, params, out)?)))
        })
        .copying()
        .raced(),
        Job::new("quantize_i16", &[Floats], |cpu, case| {
            let (x, to) = (case.input::<f32>(0), case.problem.out);
            let params = int16::Params::<i16>::from_scale(to.scale / 256.0, to.zero_point)?;
            let params = params.with_rounding(Rounding::Even);
            Ok(writing(x.len(), move |out| Ok(int16::quantize(cpu, x, params, out)?)))
        })
        .raced(),
        Job::new("narrow/f16", &[Floats], |cpu, case| {
            let x = case.input(0);
            let run = move |out: &mut [u16]| {
                Ok(qkernels::narrow::<f16>(cpu, x, bytemuck::cast_slice_mut(out))?)
            };
            Ok(writing(x.len(), run))
        })
        .raced(),
    ]
}

/// The output is the bytes as `i8`. For MXFP4 it is each scale, then each code with its sign.
fn blocks(cpu: Cpu, case: &Case, format: ggml::Format) -> Result<BoxedCall<'_>> {
    let x = case.input::<f32>(0).as_chunks::<BLOCK>().0.as_flattened();
    let signed = |code: u8| f32::from(code & 7) * if code & 8 == 0 { 1.0 } else { -1.0 };
    Ok(updating(
        buffer(format.bytes_for(x.len())?, 0),
        move |out| Ok(ggml::quantize(cpu, x, format, out)?),
        move |out| {
            if format != ggml::Format::Mxfp4 {
                return Ok(out.iter().map(|&byte| f32::from(byte as i8)).collect());
            }
            let blocks = out.chunks(format.bytes_for(BLOCK)?);
            let codes = blocks
                .clone()
                .flat_map(|block| &block[1..])
                .flat_map(|byte| [byte & 15, byte >> 4]);
            // Doubled, so that a scale that is one off does not pass.
            Ok(blocks.map(|block| 2.0 * f32::from(block[0])).chain(codes.map(signed)).collect())
        },
    ))
}

/// With zero points, for `MatMulNBits`. The output is the codes' bytes, the zero points', and the scales.
fn int4_blocks(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, blocks) =
        (case.input(0), int4::Blocks::new(int4::Layout::MatMulNBits, axis(case)?, BLOCK)?);
    Ok(updating(
        (
            buffer(blocks.code_bytes(), 0),
            buffer(blocks.zero_point_bytes(), 0),
            buffer(blocks.count(), 0f32),
        ),
        move |(codes, zeros, scales)| {
            Ok(int4::quantize(cpu, x, blocks, codes, scales, Some(zeros))?)
        },
        |(codes, zeros, scales)| {
            Ok(codes
                .iter()
                .chain(zeros.iter())
                .map(|&byte| f32::from(byte))
                .chain(scales.iter().copied())
                .collect())
        },
    ))
}

fn to_fp8(cpu: Cpu, case: &Case, format: fp8::Format) -> Result<BoxedCall<'_>> {
    let (x, params) = (case.input::<f32>(0), fp8::Params::from_scale(1.0, format)?);
    Ok(writing(x.len(), move |out| Ok(fp8::quantize(cpu, x, params, out)?)))
}
