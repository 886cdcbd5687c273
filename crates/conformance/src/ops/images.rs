//! Convolution, padding, resizing and broadcasting.

use alloc::vec::Vec;

use anyhow::{Context, Result, anyhow};
use qkernels::conv::{self, Geometry, Padding};
use qkernels::linear::Weights;
use qkernels::{AccRequantizer, Adder, Alignment, Border, Broadcast, Cpu, MulParams};

use super::fields::{Affine, Outcome, only_types, written};
use crate::case::Case;

fn four(case: Case, key: &str) -> Result<[usize; 4]> {
    case.array(key)?.try_into().ok().with_context(|| format!("`{key}` needs four numbers"))
}

pub(super) fn convolve(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i8", "i8")?;
    let (x, codes, bias) = (case.array::<i8>("x")?, case.array("w")?, case.array("bias")?);
    let (scales, [least, greatest]) = (case.array::<f32>("s_w")?, case.pair("clamp")?);
    let (from, to) = (Affine::read(case, "in")?, Affine::read(case, "out")?);
    let (shape, size, groups) = (four(case, "shape")?, case.pair("size")?, case.number("groups")?);
    let (stride, dilation) = (case.pair("stride")?, case.pair("dilation")?);
    let padding = if case.flag("same")? { Padding::Same } else { Padding::Valid };

    let (outputs, inputs) = (bias.len(), codes.len() / bias.len().max(1));
    let weights = match case.flag("depthwise")? {
        true => Weights::input_major(&codes, inputs, outputs)?,
        false => Weights::output_major(&codes, outputs, inputs)?,
    };
    let weights = weights.with_bias(&bias)?.for_convolution(size, groups)?;
    let packed = weights.pack(from.params()?, vec![0; weights.packed_bytes()])?;
    let output = to.params::<i8>()?.with_clamp(least, greatest)?;
    let requantizers = scales.iter().map(|&scale| AccRequantizer::fixed(from.0, scale, output));
    let requantizers: Vec<_> = requantizers.collect::<Result<_, _>>()?;
    let geometry = Geometry::dilated(shape, size, stride, dilation, padding)?;
    written(geometry.output_shape(outputs).iter().product(), |out| {
        conv::convolve(cpu, &x, &geometry, &packed, &requantizers, out)
    })
}

pub(super) fn pad(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i8", "i8")?;
    let (x, shape, pads) = (case.array::<i8>("x")?, case.array("shape")?, case.array("pads")?);
    let border = match case.text("border")? {
        "constant" => Border::Constant(case.number("value")?),
        "reflect" => Border::Reflect,
        "symmetric" => Border::Symmetric,
        other => return Err(anyhow!("unknown border `{other}`").into()),
    };
    let pads: &[[usize; 2]] = pads.as_chunks().0;
    let len =
        shape.iter().zip(pads).map(|(extent, [before, after])| before + extent + after).product();
    written(len, |out| qkernels::pad(cpu, &x, &shape, pads, border, out))
}

pub(super) fn resize_bilinear(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i8", "i8")?;
    let (x, shape, size) = (case.array("x")?, four(case, "shape")?, case.pair("size")?);
    let alignment = match case.text("alignment")? {
        "half_pixel" => Alignment::HalfPixel,
        "corners" => Alignment::Corners,
        "origin" => Alignment::Origin,
        other => return Err(anyhow!("unknown alignment `{other}`").into()),
    };
    written(shape[0] * size[0] * size[1] * shape[3], |out| {
        qkernels::resize_bilinear(cpu, &x, shape, size, alignment, out)
    })
}

pub(super) fn broadcast(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i8", "i8")?;
    let (a, b, is_sum) =
        (case.array::<i8>("a")?, case.array("b")?, case.text("op")? == "add_broadcast");
    let (a_shape, b_shape) = (case.array("a_shape")?, case.array("b_shape")?);
    let (of_a, of_b, to) =
        (Affine::read(case, "a")?, Affine::read(case, "b")?, Affine::read(case, "out")?);
    let (of_a, of_b, to) = (of_a.params()?, of_b.params()?, to.params()?);
    let shapes = Broadcast::new(&a_shape, &b_shape)?;
    written(shapes.output_shape().iter().product(), |out| match is_sum {
        true => qkernels::add_broadcast(cpu, &a, &b, &shapes, &Adder::new(of_a, of_b, to)?, out),
        false => {
            qkernels::mul_broadcast(cpu, &a, &b, &shapes, &MulParams::new(of_a, of_b, to)?, out)
        }
    })
}
