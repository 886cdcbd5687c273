//! Floats to codes and back: per tensor, per axis or per block, for integers of any width.
//!
//! `qkernels` has the common cases. The rest, which are blocks, wider codes and scales that are not
//! positive, go by ONNX's formula.

use qkernels::{Axis, Code, QuantParams, Rounding};

use super::arithmetic::combine;
use super::call::Call;
use super::movement::pick;
use super::packed::failure;
use super::value::Value;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::graph::output_element;
use crate::tensor::{Data, Tensor};

/// A scale and a zero point as f32, in shapes that broadcast to the tensor's.
pub(super) struct Grid {
    pub(super) scale: Tensor,
    pub(super) zero: Option<Tensor>,
}

impl Grid {
    /// One for a whole tensor, or one that broadcasts as it is.
    pub(super) fn new(scale: &Tensor, zero: Option<&Tensor>) -> Self {
        let floats = |tensor: &Tensor| {
            let mut floats = tensor.clone().cast(Element::F32);
            floats.shape.retain(|_| tensor.len() != 1);
            floats
        };
        let zero = zero
            .map(floats)
            .filter(|zero| zero.as_floats().into_iter().flatten().any(|&z| z != 0.0));
        Self { scale: floats(scale), zero }
    }

    /// Spreads the parameters over an axis of `shape`: one for each position, or for each block.
    pub(super) fn along(
        self,
        call: &Call,
        shape: &[usize],
        axis: i64,
        block: usize,
    ) -> Result<Self> {
        let spread = |parameter: Tensor| {
            if parameter.len() == 1 {
                return Ok(parameter);
            }
            let (axis, mut expected) = (super::call::position(axis, shape.len())?, shape.to_vec());
            expected[axis] = shape[axis].div_ceil(block.max(1));
            let expected = if block == 0 { &shape[axis..=axis] } else { &expected };
            let found = &parameter.shape;
            ensure!(
                found == expected,
                "expected scales and zero points of shape {expected:?}, found {found:?}"
            );
            if block == 0 {
                return parameter.reshaped(&[expected, &vec![1; shape.len() - axis - 1]].concat());
            }
            let len = call.reserve(expected, 8).and(call.reserve(&[shape[axis]], 8))?;
            pick(call, &parameter, axis, &Vec::from_iter((0..len).map(|index| index / block)))
        };
        Ok(Self { scale: spread(self.scale)?, zero: self.zero.map(spread).transpose()? })
    }

    fn of_node(call: &Call, shape: &[usize]) -> Result<Self> {
        let block = call.node.int("block_size").unwrap_or(0).max(0) as usize;
        let grid = Self::new(call.input(1)?, call.optional(2));
        grid.along(call, shape, call.node.int("axis").unwrap_or(1), block)
    }

    /// The grid as `qkernels` takes it, if it varies along one axis of `shape` at most.
    fn channels<Q: Code>(&self, shape: &[usize]) -> Option<(Axis, Vec<QuantParams<Q>>)> {
        let scales = self.scale.as_floats()?;
        let zeros = match &self.zero {
            Some(zero) if zero.len() > 1 && zero.shape != self.scale.shape => return None,
            Some(zero) => zero.as_floats()?,
            None => &[0.0],
        };
        let axis = match self.scale.shape[..] {
            [] => Axis::new(1, 1, shape.iter().product()).ok()?,
            _ => Axis::of(shape, shape.len().checked_sub(self.scale.shape.len())?).ok()?,
        };
        if axis.extent() != scales.len() || self.scale.shape.iter().skip(1).any(|&len| len != 1) {
            return None;
        }
        let params = scales.iter().zip(zeros.iter().cycle()).map(|(&scale, &zero)| {
            let params = QuantParams::from_scale(scale, zero as i32).ok()?;
            (zero.fract() == 0.0).then(|| params.with_rounding(Rounding::Even))
        });
        Some((axis, params.collect::<Option<_>>()?))
    }

    fn dequantize_bytes<Q: Code>(
        &self,
        call: &Call,
        codes: &[Q],
        shape: &[usize],
    ) -> Result<Option<Tensor>> {
        let Some((axis, params)) = self.channels(shape) else { return Ok(None) };
        let mut x = vec![0.0; codes.len()];
        qkernels::dequantize_per_axis(call.machine.cpu(), codes, axis, &params, &mut x)
            .map_err(failure)?;
        Ok(Some(Tensor::new(Element::F32, shape, x)))
    }

    fn quantize_bytes<Q>(&self, call: &Call, x: &Tensor, to: Element) -> Result<Option<Tensor>>
    where
        Q: Code,
        Data: From<Vec<Q>>,
    {
        let Some((axis, params)) = self.channels(&x.shape) else { return Ok(None) };
        let mut codes = vec![Q::zeroed(); x.len()];
        qkernels::quantize_per_axis(call.machine.cpu(), x.floats()?, axis, &params, &mut codes)
            .map_err(failure)?;
        Ok(Some(Tensor::new(to, &x.shape, codes)))
    }

    pub(super) fn dequantize(&self, call: &Call, codes: Tensor) -> Result<Tensor> {
        call.reserve(&codes.shape, size_of::<f32>())?;
        let by_kernel = match &codes.data {
            Data::U8(bytes) => self.dequantize_bytes(call, bytes, &codes.shape)?,
            Data::I8(bytes) => self.dequantize_bytes(call, bytes, &codes.shape)?,
            _ => None,
        };
        if let Some(x) = by_kernel {
            return Ok(x);
        }
        let mut x = codes.cast(Element::F32);
        if let Some(zero) = &self.zero {
            x = combine(call, "Sub", x, zero)?;
        }
        combine(call, "Mul", x, &self.scale)
    }

    pub(super) fn quantize(&self, call: &Call, x: Tensor, to: Element) -> Result<Tensor> {
        let Some(range) = to.range().filter(|_| to.bits() <= 16) else {
            return call.unsupported(format!("codes of type {to}"));
        };
        let x = x.cast(Element::F32);
        let by_kernel = match to {
            Element::U8 => self.quantize_bytes::<u8>(call, &x, to)?,
            Element::I8 => self.quantize_bytes::<i8>(call, &x, to)?,
            _ => None,
        };
        if let Some(codes) = by_kernel {
            return Ok(codes);
        }
        let mut steps = combine(call, "Div", x, &self.scale)?.map_floats(f32::round_ties_even);
        if let Some(zero) = &self.zero {
            steps = combine(call, "Add", steps, zero)?;
        }
        let codes = steps.floats()?.iter().map(|&x| (x as i64).clamp(*range.start(), *range.end()));
        Ok(Tensor::wrapping(to, &steps.shape, codes))
    }
}

fn result_type(call: &Call) -> Element {
    let element = output_element(call.node, 0, |index| call.optional(index).map(Tensor::element));
    element.unwrap_or(Element::Undefined)
}

pub(super) fn quantize_linear(call: &mut Call) -> Result<Tensor> {
    let (to, x) = (result_type(call), call.take(0)?);
    Grid::of_node(call, &x.shape)?.quantize(call, x, to)
}

pub(super) fn dequantize_linear(call: &mut Call) -> Result<Tensor> {
    let (to, codes) = (result_type(call), call.take(0)?);
    if !to.is_float() {
        return call.unsupported(format!("an output of type {to}"));
    }
    Ok(Grid::of_node(call, &codes.shape)?.dequantize(call, codes)?.cast(to))
}

/// The codes, the scale and the zero point.
pub(super) fn dynamic(call: &Call, x: Tensor) -> Result<[Tensor; 3]> {
    let extremes = |(low, high): (f32, f32), &x: &f32| (low.min(x), high.max(x));
    let (low, high) = x.floats()?.iter().fold((0.0, 0.0), extremes);
    let scale = if high == low { 1.0 } else { (high - low) / 255.0 };
    let zero = Tensor::new(Element::U8, &[], vec![(-low / scale).round_ties_even() as u8]);
    let scale = Tensor::new(Element::F32, &[], vec![scale]);
    Ok([Grid::new(&scale, Some(&zero)).quantize(call, x, Element::U8)?, scale, zero])
}

pub(super) fn dynamic_quantize_linear(call: &mut Call) -> Result<Vec<Value>> {
    let x = call.take(0)?;
    Ok(dynamic(call, x)?.map(Value::from).into())
}
