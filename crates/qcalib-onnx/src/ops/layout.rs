//! Operators that read or change a shape, and leave the values where they are.

use super::call::{Call, extents, marked};
use super::value::Value;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::tensor::{Tensor, element_count};

pub(super) fn identity(call: &mut Call) -> Result<Vec<Value>> {
    Ok(vec![call.inputs.drain(..).next().unwrap_or_default()])
}

/// Never in training mode: `fix_random_draws` has replaced any that may be.
pub(super) fn dropout(call: &mut Call) -> Result<Vec<Value>> {
    let x = call.take(0)?;
    let mask =
        call.node.output_at(1).map(|_| Tensor::new(Element::Bool, &x.shape, vec![1u8; x.len()]));
    Ok(vec![x.into(), mask.map(Value::from).unwrap_or_default()])
}

pub(super) fn shape(call: &mut Call) -> Result<Tensor> {
    let shape = &call.input(0)?.shape;
    let rank = shape.len() as i64;
    let bound = |name, default| {
        let axis = call.node.int(name).unwrap_or(default);
        (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize
    };
    let part = shape.get(bound("start", 0)..bound("end", rank)).unwrap_or_default();
    Ok(Tensor::list(&Vec::from_iter(part.iter().map(|&extent| extent as i64))))
}

pub(super) fn size(call: &mut Call) -> Result<Tensor> {
    Ok(Tensor::new(Element::I64, &[], vec![call.input(0)?.len() as i64]))
}

pub(super) fn reshape(call: &mut Call) -> Result<Tensor> {
    let (x, mut wish) = (call.take(0)?, call.list(1, "shape")?.unwrap_or_default());
    if !call.node.flag("allowzero") {
        for (extent, &own) in wish.iter_mut().zip(&x.shape).filter(|(extent, _)| **extent == 0) {
            *extent = own as i64;
        }
    }
    if let Some(open) = wish.iter().position(|&extent| extent == -1) {
        wish[open] = 1;
        let known = element_count(&extents(&wish)?).unwrap_or(0);
        ensure!(known > 0, "{:?} cannot fill an open extent beside {wish:?}", x.shape);
        wish[open] = (x.len() / known) as i64;
    }
    x.reshaped(&extents(&wish)?)
}

pub(super) fn flatten(call: &mut Call) -> Result<Tensor> {
    let x = call.take(0)?;
    let (rank, axis) = (x.shape.len(), call.node.int("axis").unwrap_or(1));
    let axis = if axis == rank as i64 { rank } else { call.axis(1, rank)? };
    let shape = [x.shape[..axis].iter().product(), x.shape[axis..].iter().product()];
    x.reshaped(&shape)
}

pub(super) fn squeeze(call: &mut Call) -> Result<Tensor> {
    let x = call.take(0)?;
    let goes = match call.list(1, "axes")?.filter(|axes| !axes.is_empty()) {
        Some(axes) => marked(&axes, x.shape.len())?,
        None => x.shape.iter().map(|&extent| extent == 1).collect(),
    };
    let kept = x.shape.iter().zip(goes).filter(|(_, goes)| !goes);
    let shape = Vec::from_iter(kept.map(|(&extent, _)| extent));
    x.reshaped(&shape)
}

pub(super) fn unsqueeze(call: &mut Call) -> Result<Tensor> {
    let (x, axes) = (call.take(0)?, call.list(1, "axes")?.unwrap_or_default());
    let mut own = x.shape.iter().copied();
    let is_new = marked(&axes, x.shape.len() + axes.len())?.into_iter();
    let shape: Option<Vec<_>> =
        is_new.map(|is_new| if is_new { Some(1) } else { own.next() }).collect();
    ensure!(shape.is_some(), "the axes {axes:?} repeat");
    x.reshaped(&shape.unwrap_or_default())
}
