//! Conversions between element types, and tensors that are made from a few numbers.

use super::call::{Call, extents};
use super::movement::expanded;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

pub(super) fn cast(call: &mut Call) -> Result<Tensor> {
    let to = match call.node.int("to") {
        Some(code) => Element::from_code(code),
        None => call.input(1)?.element,
    };
    if !to.is_float() && !to.is_integer() {
        return call.unsupported(format!("a cast to {to}"));
    }
    call.reserve(&call.input(0)?.shape, to.bits().div_ceil(8))?;
    Ok(call.take(0)?.cast(to))
}

pub(super) fn bit_cast(call: &mut Call) -> Result<Tensor> {
    let (x, to) = (call.input(0)?, Element::from_code(call.node.int("to").unwrap_or(0)));
    if x.element == Element::F64 {
        return call.unsupported("the bits of a DOUBLE");
    }
    let mut stored = x.to_proto("");
    stored.data_type = Some(to.code());
    stored.to_tensor()
}

pub(super) fn constant_of_shape(call: &mut Call) -> Result<Tensor> {
    let shape = extents(&call.input(0)?.integers()?)?;
    let value = match call.node.attribute("value").and_then(|value| value.t.as_ref()) {
        Some(value) => value.to_tensor()?.reshaped(&[])?,
        None => Tensor::new(Element::F32, &[], vec![0f32]),
    };
    expanded(call, &value, &shape)
}

pub(super) fn range(call: &mut Call) -> Result<Tensor> {
    let (first, limit, delta) = (call.input(0)?, call.input(1)?, call.input(2)?);
    if first.element.is_float() {
        let (start, step) = (first.float()?, delta.float()?);
        let count = ((limit.float()? - start) / step).ceil();
        ensure!(step != 0.0 && !count.is_nan(), "a range from {start} in steps of {step}");
        let count = call.reserve(&[count as usize], size_of::<f32>())?;
        let values = (0..count).map(|index| start + index as f32 * step).collect();
        return Ok(Tensor::rounding(first.element, &[count], values));
    }
    let (start, step) = (first.integer()?, delta.integer()?);
    ensure!(step != 0, "a range in steps of 0");
    let span = (i128::from(limit.integer()?) - i128::from(start)) * i128::from(step.signum());
    let count = (span.max(0) as u64).div_ceil(step.unsigned_abs());
    let count = call.reserve(&[count.try_into().unwrap_or(usize::MAX)], size_of::<i64>())?;
    let values = (0..count as i64).map(|index| start.wrapping_add(index.wrapping_mul(step)));
    Ok(Tensor::wrapping(first.element, &[count], values))
}
