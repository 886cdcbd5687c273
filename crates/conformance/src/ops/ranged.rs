//! Range-based quantization.

use qkernels::{Cpu, Range, ranged};

use super::fields::{Outcome, only_types, written};
use crate::case::Case;

pub(super) fn to_float(cpu: Cpu, case: Case) -> Outcome {
    with_type!(case.types("f32")?.0, Q in [i8, u8, i32], {
        let (x, [low, high]) = (case.array::<Q>("x")?, case.pair("range")?);
        written(x.len(), |out| ranged::to_float(cpu, &x, Range::new(low, high)?, out))
    })
}

pub(super) fn from_float(cpu: Cpu, case: Case) -> Outcome {
    let (x, [low, high]) = (case.array::<f32>("x")?, case.pair("range")?);
    with_type!(case.types("f32")?.1, Q in [i8, u8, i32], {
        written::<Q, _>(x.len(), |out| ranged::from_float(cpu, &x, Range::new(low, high)?, out))
    })
}

pub(super) fn used_range(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i32", "f32")?;
    let (x, [low, high]) = (case.array("x")?, case.pair("range")?);
    let used = ranged::used_range(cpu, &x, Range::new(low, high)?)?;
    Ok(vec![used.low(), used.high()].into())
}

pub(super) fn requantize_range(cpu: Cpu, case: Case) -> Outcome {
    only_types(case, "i32", "u8")?;
    let (x, [low, high], [out_low, out_high]) =
        (case.array("x")?, case.pair("range")?, case.pair("out_range")?);
    let (from, to) = (Range::new(low, high)?, Range::new(out_low, out_high)?);
    written(x.len(), |out| ranged::requantize_range(cpu, &x, from, to, out))
}
