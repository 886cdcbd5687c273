//! Reductions and the plain add.

use anyhow::anyhow;
use qkernels::{Cpu, bf16, f16, reduce};

use super::fields::{Affine, Outcome, View, only_types, written};
use crate::case::Case;

pub(super) fn reduce(cpu: Cpu, case: Case) -> Outcome {
    let (view, input) = (View::read(case)?, case.types("f32")?.0);
    macro_rules! run {
        ($kernel:ident, $inputs:tt => $output:ty) => {
            with_type!(input, T in $inputs, {
                let (x, axis) = (case.array::<T>("x")?, view.axis()?);
                let len = axis.outer() * axis.inner();
                written::<$output, _>(len, |out| reduce::$kernel(cpu, &x, axis, out))
            })
        };
    }
    match case.text("kind")? {
        "sum" => run!(sum, [f32, f16, bf16, i8, u8, i32] => _),
        "sum_sqr" => run!(sum_sqr, [f32, f16, bf16] => _),
        "product" => run!(product, [f32, f16, bf16] => _),
        "mean" => run!(mean, [f32, f16, bf16, i8, u8, i32] => _),
        "max" => run!(max, [f32, f16, bf16, i8, u8, i32] => _),
        "min" => run!(min, [f32, f16, bf16, i8, u8, i32] => _),
        // One index type each: every instance is slow to compile.
        "argmax" => run!(argmax, [f32, f16, bf16, i8, u8, i32] => i64),
        "argmin" => run!(argmin, [f32, f16, bf16, i8, u8, i32] => u32),
        other => Err(anyhow!("unknown kind `{other}`").into()),
    }
}

pub(super) fn mean_rescaled(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i8", "i8")?;
    let (x, view) = (case.array("x")?, View::read(case)?);
    let (from, to) = (Affine::read(case, "in")?, Affine::read(case, "out")?);
    let (axis, from, to) = (view.axis()?, from.params()?, to.params()?);
    written(axis.outer() * axis.inner(), |out| reduce::mean_rescaled(cpu, &x, axis, from, to, out))
}

pub(super) fn add_plain(cpu: Cpu, case: Case) -> Outcome {
    let (input, output) = case.types("f32")?;
    macro_rules! run {
        ($inputs:tt => $output:ty) => {
            with_type!(input, T in $inputs, {
                let (a, b) = (case.array::<T>("a")?, case.array::<T>("b")?);
                written::<$output, _>(a.len(), |out| qkernels::add_plain(cpu, &a, &b, out))
            })
        };
    }
    match output {
        "i8" => run!([i8] => i8),
        "u8" => run!([u8] => u8),
        "i32" => run!([i8, u8, i32] => i32),
        // Float results are never narrowed.
        "f32" | "f16" | "bf16" => run!([f32, f16, bf16] => f32),
        other => Err(anyhow!("the operation has no type `{other}`").into()),
    }
}
