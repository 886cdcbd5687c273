//! Jobs for products, tables, pooling and normalization.

use anyhow::Result;
use qkernels::{
    AccRequantizer, Cpu, LayerNorm, MulParams, QuantParams, activation, conv, linear, pool,
};

use super::job::{Job, Layout, params};
use crate::call::{BoxedCall, returning, writing};
use crate::case::Case;
use crate::data::Data::{Codes, OtherCodes, UnsignedCodes, WeightCodes};
use crate::results::Tolerance;

pub(super) fn jobs() -> Vec<Job> {
    let near = |_: &_| Tolerance::WITHIN_ONE;
    let products = [[1, 768, 3072], [64, 384, 1536], [3136, 576, 64]].map(|[m, k, n]| {
        let job =
            Job::new(&format!("matmul_i8/{m}x{k}x{n}"), &[UnsignedCodes, WeightCodes], matmul);
        job.laid_out(Layout::Product([m, k, n])).raced()
    });
    let convolutions =
        [("conv_i8", [3136, 576, 64]), ("depthwise_i8", [3136, 9, 144])].map(|(name, shape)| {
            let job = Job::new(name, &[Codes, WeightCodes], convolve)
                .laid_out(Layout::Convolution(shape));
            job.within(near).raced()
        });
    let others = [
        Job::new("dot_i8", &[Codes, WeightCodes], |cpu, case| {
            let (a, b) = (case.input::<i8>(0), case.input(1));
            Ok(returning(move || Ok([linear::dot(cpu, a, b)?])))
        })
        .raced(),
        Job::new("table_i8", &[Codes], |cpu, case| {
            let (x, output) = (case.input(0), QuantParams::<i8>::from_scale(1.0 / 256.0, -128)?);
            let table = activation::Table::new(
                activation::Function::Sigmoid,
                params(case.problem.a)?,
                output,
            );
            Ok(writing(x.len(), move |out| Ok(activation::apply(cpu, x, &table, out)?)))
        })
        .copying()
        .within(near)
        .raced(),
        Job::new("mul_i8", &[Codes, OtherCodes], |cpu, case| {
            let (a, b, problem) = (case.input(0), case.input(1), &case.problem);
            let prepared =
                MulParams::new(params(problem.a)?, params(problem.b)?, params(problem.out)?)?;
            Ok(writing(a.len(), move |out| Ok(qkernels::mul(cpu, a, b, &prepared, out)?)))
        })
        .copying()
        .within(near)
        .raced(),
        Job::new("average_pool_i8", &[Codes], |cpu, case| pooling(cpu, case, pool::average))
            .laid_out(Layout::Rows(IMAGE_ROW))
            .within(near)
            .raced(),
        Job::new("max_pool_i8", &[Codes], |cpu, case| pooling(cpu, case, pool::max))
            .laid_out(Layout::Rows(IMAGE_ROW))
            .raced(),
        Job::new("layer_norm_i8", &[Codes], |cpu, case| {
            let (x, problem, len) = (case.input(0), &case.problem, case.problem.shape[1]);
            let (weight, bias) = (vec![1.1f32; len], vec![0.2; len]);
            let norm = LayerNorm::new(
                params(problem.a)?,
                &weight,
                &bias,
                1e-5,
                params(problem.out)?,
                vec![0; 2 * len],
            )?;
            Ok(writing(x.len(), move |out| Ok(qkernels::layer_norm(cpu, x, &norm, out)?)))
        })
        .laid_out(Layout::Rows(768))
        .copying(),
    ];
    products.into_iter().chain(convolutions).chain(others).collect()
}

/// `u8` inputs and outputs, with a scale for each column of the weights.
fn matmul(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (problem, [m, k, n]) = (&case.problem, case.problem.shape);
    let [input, output] = [problem.a, problem.out]
        .map(|it| QuantParams::<u8>::from_scale(it.scale, it.zero_point + 128));
    let weights = linear::Weights::input_major(case.input(1), k, n)?;
    let (x, packed) = (case.input(0), weights.pack(input?, vec![0; weights.packed_bytes()])?);
    let scales = (0..n).map(|column| problem.b.scale / 16384.0 * (256 + column % 256) as f32 / 2.0);
    let requantizers: Vec<_> = scales
        .map(|scale| AccRequantizer::float(problem.a.scale, scale, output?))
        .collect::<Result<_, _>>()?;
    Ok(writing(m * n, move |out| Ok(linear::matmul(cpu, x, &packed, &requantizers, out)?)))
}

/// Windows of 3×3 that keep the image's size, with a scale for each output.
fn convolve(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let (problem, [pixels, depth, outputs]) = (&case.problem, case.problem.shape);
    let (x, side, output) = (case.input(0), pixels.isqrt(), params(problem.out)?);
    let groups = if problem.operation() == "depthwise_i8" { outputs } else { 1 };
    let weights = linear::Weights::output_major(case.input(1), outputs, depth)?
        .for_convolution([3; 2], groups)?;
    let packed = weights.pack(params(problem.a)?, vec![0; weights.packed_bytes()])?;
    let geometry = conv::Geometry::new(
        [1, side, side, depth / 9 * groups],
        [3; 2],
        [1; 2],
        conv::Padding::Same,
    )?;
    let scales =
        (0..outputs).map(|index| (256 + index % 256) as f32 / (8192 * depth.isqrt()) as f32);
    let requantizers: Vec<_> = scales
        .map(|scale| AccRequantizer::float(problem.a.scale, scale, output))
        .collect::<Result<_, _>>()?;
    Ok(writing(pixels * outputs, move |out| {
        Ok(conv::convolve(cpu, x, &geometry, &packed, &requantizers, out)?)
    }))
}

/// 32 pixels of 64 channels.
const IMAGE_ROW: usize = 32 * 64;

type Pool =
    fn(Cpu, &[i8], pool::Windows, QuantParams<i8>, &mut [i8]) -> Result<(), qkernels::Error>;

/// Windows of 3×3, two apart.
fn pooling(cpu: Cpu, case: &Case, pool: Pool) -> Result<BoxedCall<'_>> {
    let windows = pool::Windows::new(
        [1, case.problem.shape[0], 32, 64],
        [3; 2],
        [2; 2],
        pool::Padding::Same,
    )?;
    let (x, params) = (case.input(0), params(case.problem.a)?);
    Ok(writing(windows.output_shape().iter().product(), move |out| {
        Ok(pool(cpu, x, windows, params, out)?)
    }))
}
