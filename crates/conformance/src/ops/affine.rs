//! Fixed-point multipliers and the affine operations.

use alloc::vec::Vec;

use anyhow::{Result, anyhow};
use qkernels::{AccRequantizer, Adder, Axis, Cpu, Grid, Multiplier, Range, Requantizer, Rounding};
use qkernels::{Integer, QuantParams, bf16, f16};

use super::fields::{Affine, Outcome, View, only_types, output_len, written};
use crate::case::{Case, Failure, PerAxis};
use crate::expected::Output;

pub(super) fn widen(cpu: Cpu, case: Case) -> Outcome {
    with_type!(case.types("f32")?.0, F in [f32, f16, bf16], {
        let x: Vec<F> = case.array("x")?;
        written(x.len(), |out| qkernels::widen(cpu, &x, out))
    })
}

pub(super) fn quantize_multiplier(_: Cpu, case: Case) -> Outcome {
    let multiplier = Multiplier::new(case.number("real")?)?;
    Ok(Output::Fields(vec![
        ("m", multiplier.mantissa().into()),
        ("e", multiplier.exponent().into()),
    ]))
}

fn factors(case: Case) -> Result<(Vec<i32>, Multiplier), Failure> {
    only_types(case, "i32", "i32")?;
    let (x, m, e) = (case.array("x")?, case.number::<i64>("m")?, case.number::<i64>("e")?);
    Ok((x, Multiplier::from_parts(m.try_into()?, e.try_into()?)?))
}

pub(super) fn multiply(cpu: Cpu, case: Case) -> Outcome {
    let (x, multiplier) = factors(case)?;
    written(x.len(), |out| qkernels::multiply(cpu, &x, multiplier, out))
}

pub(super) fn multiply_one_by_one(_: Cpu, case: Case) -> Outcome {
    let (x, multiplier) = factors(case)?;
    Ok(x.into_iter().map(|x| multiplier.apply(x)).collect::<Vec<i32>>().into())
}

pub(super) fn choose_params(_: Cpu, case: Case) -> Outcome {
    let [low, high] = case.pair("range")?;
    let grid = match (case.types("f32")?.1, case.flag("reduce_range")?, case.flag("symmetric")?) {
        ("i8", false, false) => Grid::I8,
        ("i8", false, true) => Grid::I8_SYMMETRIC,
        ("i8", true, false) => Grid::I8_REDUCED,
        ("i8", true, true) => Grid::I8_REDUCED_SYMMETRIC,
        ("u8", false, false) => Grid::U8,
        ("u8", false, true) => Grid::U8_SYMMETRIC,
        ("u8", true, false) => Grid::U8_REDUCED,
        ("u8", true, true) => Grid::U8_REDUCED_SYMMETRIC,
        (other, ..) => return Err(anyhow!("the operation has no type `{other}`").into()),
    };
    let (scale, zero_point) = qkernels::choose_params(Range::new(low, high)?, grid);
    Ok(Output::Fields(vec![("s", scale.into()), ("z", zero_point.into())]))
}

/// Scales and zero points, for a whole tensor or for each index of an axis.
struct Channels {
    view: Option<View>,
    scales: PerAxis<f32>,
    zero_points: PerAxis<i64>,
}

impl Channels {
    fn read(case: Case, scale: &str, zero_point: &str) -> Result<Self> {
        let (scales, zero_points) = (case.per_axis(scale)?, case.per_axis(zero_point)?);
        Ok(Self { view: View::if_per_axis(case)?, scales, zero_points })
    }

    /// The axis and the parameters along it, or no axis and one set of parameters.
    fn params<Q: Integer>(&self) -> Result<(Option<Axis>, Vec<QuantParams<Q>>), Failure> {
        let axis = self.view.as_ref().map(View::axis).transpose()?;
        let count = axis.map_or(1, |axis| axis.extent());
        let (scales, zero_points) = (self.scales.spread(count), self.zero_points.spread(count));
        if scales.len() != zero_points.len() {
            // The API takes them in pairs.
            return Err(Failure::Refused("unequal numbers of scales and zero points".into()));
        }
        let params = scales.into_iter().zip(zero_points).map(|(s, z)| Affine(s, z).params());
        Ok((axis, params.collect::<Result<_, _>>()?))
    }
}

pub(super) fn quantize(cpu: Cpu, case: Case) -> Outcome {
    let rounding = match case.optional("rounding", Case::text)? {
        None | Some("away") => Rounding::Away,
        Some("even") => Rounding::Even,
        Some(other) => return Err(anyhow!("unknown rounding `{other}`").into()),
    };
    let ((input, output), channels) = (case.types("f32")?, Channels::read(case, "s_out", "z_out")?);
    with_type!(input, F in [f32, f16, bf16], with_type!(output, Q in [i8, u8], {
        let x: Vec<F> = case.array("x")?;
        let len = output_len(case, x.len())?;
        let (axis, params) = channels.params::<Q>()?;
        let params: Vec<_> = params.into_iter().map(|each| each.with_rounding(rounding)).collect();
        written(len, |out| match axis {
            Some(axis) => qkernels::quantize_per_axis(cpu, &x, axis, &params, out),
            None => qkernels::quantize(cpu, &x, params[0], out),
        })
    }))
}

pub(super) fn dequantize(cpu: Cpu, case: Case) -> Outcome {
    let channels = Channels::read(case, "s_in", "z_in")?;
    with_type!(case.types("f32")?.0, Q in [i8, u8, i32], {
        let x: Vec<Q> = case.array("x")?;
        let len = output_len(case, x.len())?;
        let (axis, params) = channels.params::<Q>()?;
        written(len, |out| match axis {
            Some(axis) => qkernels::dequantize_per_axis(cpu, &x, axis, &params, out),
            None => qkernels::dequantize(cpu, &x, params[0], out),
        })
    })
}

pub(super) fn requantize(cpu: Cpu, case: Case) -> Outcome {
    let (from, to, (input, output)) =
        (Affine::read(case, "in")?, Affine::read(case, "out")?, case.types("f32")?);
    with_type!(input, I in [i8, u8], with_type!(output, O in [i8, u8], {
        let x: Vec<I> = case.array("x")?;
        let requantizer = Requantizer::<I, O>::new(from.params()?, to.params()?)?;
        written(x.len(), |out| qkernels::requantize(cpu, &x, &requantizer, out))
    }))
}

pub(super) fn requantize_acc(cpu: Cpu, case: Case) -> Outcome {
    let (x, input_scale) = (case.array::<i32>("x")?, case.number("s_in")?);
    let (weight_scales, to) = (case.per_axis("s_w")?, Affine::read(case, "out")?);
    let (view, len) = (View::if_per_axis(case)?, output_len(case, x.len())?);
    let clamp: Option<[i64; 2]> = case.optional("clamp", Case::pair)?;
    let output = case.types("i32")?.1;
    only_types(case, "i32", output)?;
    with_type!(output, Q in [i8, u8], {
        let method = match case.text("method")? {
            "fixed" => AccRequantizer::<Q>::fixed,
            "float" => AccRequantizer::<Q>::float,
            other => return Err(anyhow!("unknown method `{other}`").into()),
        };
        let mut to = to.params()?;
        if let Some([least, greatest]) = clamp {
            to = to.with_clamp(least.try_into()?, greatest.try_into()?)?;
        }
        let axis = view.as_ref().map(View::axis).transpose()?;
        let requantizers: Vec<_> = (weight_scales.spread(axis.map_or(1, |axis| axis.extent())).iter())
            .map(|&weight_scale| method(input_scale, weight_scale, to))
            .collect::<Result<_, _>>()?;
        written(len, |out| match axis {
            Some(axis) => qkernels::requantize_acc_per_axis(cpu, &x, axis, &requantizers, out),
            None => qkernels::requantize_acc(cpu, &x, &requantizers[0], out),
        })
    })
}

pub(super) fn add(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i8", "i8")?;
    let (a, b) = (case.array::<i8>("a")?, case.array("b")?);
    let (of_a, of_b, to) =
        (Affine::read(case, "a")?, Affine::read(case, "b")?, Affine::read(case, "out")?);
    let adder = Adder::new(of_a.params()?, of_b.params()?, to.params()?)?;
    written(a.len(), |out| qkernels::add(cpu, &a, &b, &adder, out))
}
