//! 16-bit codes and floats, 8-bit floats and blocks.

use alloc::vec::Vec;

use anyhow::{Result, anyhow, bail};
use qkernels::{Cpu, Rounding, bf16, f16, fp8, ggml, int4, int16};

use super::fields::{Affine, Outcome, View, written};
use crate::case::{Case, Failure};
use crate::expected::Output;

pub(super) fn narrow(cpu: Cpu, case: Case) -> Outcome {
    let x = case.array("x")?;
    with_type!(case.types("f32")?.1, F in [f16, bf16], {
        written::<u16, _>(x.len(), |out| qkernels::narrow::<F>(cpu, &x, bytemuck::cast_slice_mut(out)))
    })
}

pub(super) fn quantize_16(cpu: Cpu, case: Case) -> Outcome {
    let (x, Affine(scale, zero_point)) = (case.array::<f32>("x")?, Affine::read(case, "out")?);
    with_type!(case.types("f32")?.1, Q in [i16, u16], {
        let params = int16::Params::<Q>::from_scale(scale, zero_point.try_into()?)?;
        written(x.len(), |out| int16::quantize(cpu, &x, params.with_rounding(Rounding::Even), out))
    })
}

pub(super) fn dequantize_16(cpu: Cpu, case: Case) -> Outcome {
    let Affine(scale, zero_point) = Affine::read(case, "in")?;
    with_type!(case.types("i16")?.0, Q in [i16, u16], {
        let x: Vec<Q> = case.array("x")?;
        let params = int16::Params::from_scale(scale, zero_point.try_into()?)?;
        written(x.len(), |out| int16::dequantize(cpu, &x, params, out))
    })
}

fn fp8_params(case: Case) -> Result<fp8::Params, Failure> {
    let format = match case.text("format")? {
        "e4m3fn" => fp8::Format::E4M3Fn,
        "e5m2" => fp8::Format::E5M2,
        other => return Err(anyhow!("unknown format `{other}`").into()),
    };
    let (scale, saturates) = (case.number("scale")?, case.flag("saturate")?);
    Ok(fp8::Params::from_scale(scale, format)?.with_saturation(saturates))
}

pub(super) fn fp8_quantize(cpu: Cpu, case: Case) -> Outcome {
    let (x, params) = (case.array::<f32>("x")?, fp8_params(case)?);
    written(x.len(), |out| fp8::quantize(cpu, &x, params, out))
}

pub(super) fn fp8_dequantize(cpu: Cpu, case: Case) -> Outcome {
    let (x, params) = (case.array("x")?, fp8_params(case)?);
    written(x.len(), |out| fp8::dequantize(cpu, &x, params, out))
}

fn ggml_format(case: Case) -> Result<ggml::Format> {
    Ok(match case.text("format")? {
        "q8_0" => ggml::Format::Q8_0,
        "q4_0" => ggml::Format::Q4_0,
        "mxfp4" => ggml::Format::Mxfp4,
        other => bail!("unknown format `{other}`"),
    })
}

pub(super) fn ggml_quantize(cpu: Cpu, case: Case) -> Outcome {
    let (x, format) = (case.array::<f32>("x")?, ggml_format(case)?);
    written(format.bytes_for(x.len())?, |out| ggml::quantize(cpu, &x, format, out))
}

pub(super) fn ggml_dequantize(cpu: Cpu, case: Case) -> Outcome {
    let (x, format) = (case.array("x")?, ggml_format(case)?);
    written::<f32, _>(x.len() / format.bytes_for(32)? * 32, |out| {
        ggml::dequantize(cpu, &x, format, out)
    })
}

fn int4_blocks(case: Case) -> Result<(int4::Blocks, usize), Failure> {
    let layout = match case.text("layout")? {
        "MatMulNBits" => int4::Layout::MatMulNBits,
        "DequantizeLinear" => int4::Layout::DequantizeLinear,
        other => return Err(anyhow!("unknown layout `{other}`").into()),
    };
    let (len, axis) = (case.number("block")?, View::read(case)?.axis()?);
    Ok((int4::Blocks::new(layout, axis, len)?, axis.elements()))
}

pub(super) fn int4_quantize(cpu: Cpu, case: Case) -> Outcome {
    let (x, symmetric, (blocks, _)) =
        (case.array::<f32>("x")?, case.flag("symmetric")?, int4_blocks(case)?);
    let (mut codes, mut scales) = (vec![0x5a; blocks.code_bytes()], vec![0.0; blocks.count()]);
    let mut zeros = vec![0x5a; blocks.zero_point_bytes()];
    int4::quantize(cpu, &x, blocks, &mut codes, &mut scales, (!symmetric).then_some(&mut zeros))?;
    Ok(Output::Fields(vec![
        ("codes", codes.into()),
        ("scales", scales.into()),
        ("zero_points", zeros.into()),
    ]))
}

pub(super) fn int4_dequantize(cpu: Cpu, case: Case) -> Outcome {
    let (codes, scales) = (case.array("codes")?, case.array::<f32>("scales")?);
    let (zeros, (blocks, len)) = (case.optional("zero_points", Case::array)?, int4_blocks(case)?);
    written(len, |out| int4::dequantize(cpu, &codes, &scales, zeros.as_deref(), blocks, out))
}
