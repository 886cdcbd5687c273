//! Products, activations, pooling and normalization.

use alloc::vec::Vec;

use anyhow::{Context, anyhow};
use qkernels::activation::{Function, Table, apply};
use qkernels::{AccRequantizer, Cpu, LayerNorm, MulParams, linear, pool};

use super::fields::{Affine, Outcome, only_types, written};
use crate::case::Case;

pub(super) fn dot(cpu: Cpu, case: Case) -> Outcome {
    with_type!(case.types("i8")?.0, Q in [i8, u8], {
        Ok(linear::dot(cpu, &case.array::<Q>("a")?, &case.array("b")?)?.into())
    })
}

pub(super) fn matmul(cpu: Cpu, case: Case) -> Outcome {
    let (codes, [inputs, outputs]) = (case.array("w")?, case.pair("shape")?);
    let (scales, zeros, bias) =
        (case.array::<f32>("s_w")?, case.array("z_w")?, case.array("bias")?);
    let (from, to) = (Affine::read(case, "in")?, Affine::read(case, "out")?);
    with_type!(case.types("i8")?.0, Q in [i8, u8], {
        let method = match case.text("method")? {
            "fixed" => AccRequantizer::<Q>::fixed,
            "float" => AccRequantizer::<Q>::float,
            other => return Err(anyhow!("unknown method `{other}`").into()),
        };
        let (x, output) = (case.array::<Q>("x")?, to.params()?);
        let weights = linear::Weights::input_major(&codes, inputs, outputs)?.with_zero_points(&zeros)?.with_bias(&bias)?;
        let packed = weights.pack(from.params()?, vec![0; weights.packed_bytes()])?;
        let requantizers: Vec<_> = scales.iter().map(|&scale| method(from.0, scale, output)).collect::<Result<_, _>>()?;
        written(x.len() / inputs * outputs, |out| linear::matmul(cpu, &x, &packed, &requantizers, out))
    })
}

pub(super) fn activation(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i8", "i8")?;
    let function = match case.text("function")? {
        "sigmoid" => Function::Sigmoid,
        "tanh" => Function::Tanh,
        "gelu" => Function::Gelu,
        "gelu_tanh" => Function::GeluTanh,
        "hard_swish" => Function::HardSwish,
        other => return Err(anyhow!("unknown function `{other}`").into()),
    };
    let (x, from, to) = (case.array("x")?, Affine::read(case, "in")?, Affine::read(case, "out")?);
    let table = Table::<i8, i8>::new(function, from.params()?, to.params()?);
    written(x.len(), |out| apply(cpu, &x, &table, out))
}

pub(super) fn mul_codes(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i8", "i8")?;
    let (a, b) = (case.array::<i8>("a")?, case.array("b")?);
    let (of_a, of_b, to) =
        (Affine::read(case, "a")?, Affine::read(case, "b")?, Affine::read(case, "out")?);
    let params = MulParams::new(of_a.params()?, of_b.params()?, to.params()?)?;
    written(a.len(), |out| qkernels::mul(cpu, &a, &b, &params, out))
}

pub(super) fn pool(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i8", "i8")?;
    let kernel = match case.text("kind")? {
        "average" => pool::average::<i8>,
        "max" => pool::max,
        other => return Err(anyhow!("unknown kind `{other}`").into()),
    };
    let padding = if case.flag("same")? { pool::Padding::Same } else { pool::Padding::Valid };
    let (x, shape) = (
        case.array("x")?,
        case.array("shape")?.try_into().ok().context("`shape` needs four extents")?,
    );
    let windows = pool::Windows::new(shape, case.pair("size")?, case.pair("stride")?, padding)?;
    let params = Affine(1.0, 0).params()?;
    written(windows.output_shape().iter().product(), |out| kernel(cpu, &x, windows, params, out))
}

pub(super) fn layer_norm(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i8", "i8")?;
    let (x, weight, bias) =
        (case.array::<i8>("x")?, case.array::<f32>("weight")?, case.array("bias")?);
    let (from, to, epsilon) =
        (Affine::read(case, "in")?, Affine::read(case, "out")?, case.number("epsilon")?);
    let norm = LayerNorm::new(
        from.params()?,
        &weight,
        &bias,
        epsilon,
        to.params::<i8>()?,
        vec![0; 2 * weight.len()],
    )?;
    written(x.len(), |out| qkernels::layer_norm(cpu, &x, &norm, out))
}
