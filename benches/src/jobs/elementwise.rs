//! Jobs that map each element to one result.

use anyhow::Result;
use qkernels::{AccRequantizer, Adder, Cpu, Float, Multiplier, QuantParams, Range, Requantizer};
use qkernels::{bf16, f16, ranged};

use super::job::{Job, Layout, axis, params};
use crate::call::{BoxedCall, returning, writing};
use crate::case::Case;
use crate::data::Data::{Accumulators, Bf16, Codes, F16, Floats, OtherCodes, OtherFloats};
use crate::results::Tolerance;

/// The scale of inputs and weights whose product is that of the accumulators.
const FACTOR_SCALE: f32 = 1.0 / 64.0;

pub(super) fn jobs() -> Vec<Job> {
    let compared = |job: Job| job.within(|_| Tolerance::WITHIN_ONE).raced();
    let light = [
        compared(Job::new("quantize", &[Floats], quantize::<f32>)),
        compared(Job::new("requantize", &[Codes], requantize).copying()),
        compared(Job::new("add", &[Codes, OtherCodes], add).copying()),
        Job::new("quantize/f16", &[F16], quantize::<f16>),
        Job::new("quantize/bf16", &[Bf16], quantize::<bf16>),
        Job::new("dequantize", &[Codes], dequantize).copying().raced(),
        Job::new("widen/f16", &[F16], widen::<f16>).copying().raced(),
        Job::new("widen/bf16", &[Bf16], widen::<bf16>).copying().raced(),
        Job::new("multiply", &[Accumulators], multiply).copying(),
        Job::new("requantize_acc/fixed", &[Accumulators], |cpu, case| {
            let out = params(case.problem.out)?;
            Ok(requantize_acc(cpu, case, AccRequantizer::fixed(FACTOR_SCALE, FACTOR_SCALE, out)?))
        }),
        Job::new("requantize_acc/float", &[Accumulators], |cpu, case| {
            let out = params(case.problem.out)?;
            Ok(requantize_acc(cpu, case, AccRequantizer::float(FACTOR_SCALE, FACTOR_SCALE, out)?))
        }),
        Job::new("add_plain/i8", &[Codes, OtherCodes], |cpu, case| {
            let (a, b) = (case.input::<i8>(0), case.input(1));
            Ok(writing::<i8>(a.len(), move |out| Ok(qkernels::add_plain(cpu, a, b, out)?)))
        })
        .copying()
        .raced(),
        Job::new("add_plain/f32", &[Floats, OtherFloats], |cpu, case| {
            let (a, b) = (case.input::<f32>(0), case.input(1));
            Ok(writing::<f32>(a.len(), move |out| Ok(qkernels::add_plain(cpu, a, b, out)?)))
        })
        .copying()
        .raced(),
        Job::new("to_float", &[Codes], to_float).copying(),
        Job::new("from_float", &[Floats], from_float),
        Job::new("used_range", &[Accumulators], used_range),
        Job::new("requantize_range", &[Accumulators], requantize_range),
    ];
    // The channels are last, so that the parameters change with every element.
    let per_axis = [
        compared(Job::new("quantize_per_axis", &[Floats], quantize_per_axis)),
        Job::new("dequantize_per_axis", &[Codes], dequantize_per_axis).copying().raced(),
        Job::new("requantize_acc_per_axis", &[Accumulators], requantize_acc_per_axis),
    ];
    let light = light.into_iter().map(|job| Job { is_light: true, ..job });
    light.chain(per_axis.map(|job| job.laid_out(Layout::Rows(256)))).collect()
}

fn quantize<F: Float>(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, params) = (case.input::<F>(0), params(case.problem.out)?);
    Ok(writing(x.len(), move |out| Ok(qkernels::quantize(cpu, x, params, out)?)))
}

fn dequantize(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, params) = (case.input(0), params(case.problem.a)?);
    Ok(writing(x.len(), move |out| Ok(qkernels::dequantize(cpu, x, params, out)?)))
}

fn widen<F: Float>(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let x = case.input::<F>(0);
    Ok(writing(x.len(), move |out| Ok(qkernels::widen(cpu, x, out)?)))
}

fn requantize(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let x = case.input(0);
    let requantizer = Requantizer::new(params(case.problem.a)?, params(case.problem.out)?)?;
    Ok(writing(x.len(), move |out| Ok(qkernels::requantize(cpu, x, &requantizer, out)?)))
}

fn add(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (a, b, problem) = (case.input(0), case.input(1), &case.problem);
    let adder = Adder::new(params(problem.a)?, params(problem.b)?, params(problem.out)?)?;
    Ok(writing(a.len(), move |out| Ok(qkernels::add(cpu, a, b, &adder, out)?)))
}

fn multiply(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, multiplier) = (case.input(0), Multiplier::new(0.0059)?);
    Ok(writing(x.len(), move |out| Ok(qkernels::multiply(cpu, x, multiplier, out)?)))
}

fn requantize_acc(cpu: Cpu, case: &Case, requantizer: AccRequantizer<i8>) -> BoxedCall<'_> {
    let x = case.input(0);
    writing(x.len(), move |out| Ok(qkernels::requantize_acc(cpu, x, &requantizer, out)?))
}

/// A different scale near `scale` for each channel.
fn channel_scales(case: &Case, scale: f32) -> impl Iterator<Item = f32> {
    (0..case.problem.shape[1]).map(move |channel| scale * (1.0 + channel as f32 / 1000.0))
}

fn channel_params(case: &Case) -> Result<Vec<QuantParams<i8>>> {
    let scales = channel_scales(case, case.problem.out.scale);
    scales.map(|scale| Ok(QuantParams::from_scale(scale, 0)?)).collect()
}

fn quantize_per_axis(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, axis, params) = (case.input::<f32>(0), axis(case)?, channel_params(case)?);
    Ok(writing(x.len(), move |out| Ok(qkernels::quantize_per_axis(cpu, x, axis, &params, out)?)))
}

fn dequantize_per_axis(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, axis, params) = (case.input(0), axis(case)?, channel_params(case)?);
    Ok(writing(x.len(), move |out| Ok(qkernels::dequantize_per_axis(cpu, x, axis, &params, out)?)))
}

fn requantize_acc_per_axis(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, axis, output) = (case.input(0), axis(case)?, params(case.problem.out)?);
    let requantizers: Vec<_> = channel_scales(case, FACTOR_SCALE)
        .map(|weight_scale| AccRequantizer::fixed(FACTOR_SCALE, weight_scale, output))
        .collect::<Result<_, _>>()?;
    Ok(writing(x.len(), move |out| {
        Ok(qkernels::requantize_acc_per_axis(cpu, x, axis, &requantizers, out)?)
    }))
}

/// The range of the signal.
fn signal_range() -> Result<Range> {
    Ok(Range::new(-4.7, 5.1)?)
}

/// The range of all `i32`, at the scale of the accumulators.
fn accumulator_range() -> Result<Range> {
    Ok(Range::new(-524_288.0, 524_288.0)?)
}

fn to_float(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, range) = (case.input::<i8>(0), signal_range()?);
    Ok(writing(x.len(), move |out| Ok(ranged::to_float(cpu, x, range, out)?)))
}

fn from_float(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, range) = (case.input::<f32>(0), signal_range()?);
    Ok(writing::<u8>(x.len(), move |out| Ok(ranged::from_float(cpu, x, range, out)?)))
}

fn used_range(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, range) = (case.input(0), accumulator_range()?);
    Ok(returning(move || {
        let used = ranged::used_range(cpu, x, range)?;
        Ok([used.low(), used.high()])
    }))
}

fn requantize_range(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (x, from, to) = (case.input(0), accumulator_range()?, signal_range()?);
    Ok(writing(x.len(), move |out| Ok(ranged::requantize_range(cpu, x, from, to, out)?)))
}
