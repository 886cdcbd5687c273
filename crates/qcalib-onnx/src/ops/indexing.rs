//! Operators on indices that rten computes once their inputs are in the form that it expects.

use super::broadcast::{Walk, strides};
use super::call::{Call, position};
use super::growth::pass_on_checked;
use super::value::Value;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// Its indices and its depth may be floats.
pub(super) fn one_hot(call: &mut Call) -> Result<Vec<Value>> {
    for index in [0, 1] {
        call.inputs[index] = call.take(index)?.cast(Element::I64).into();
    }
    pass_on_checked(call)
}

/// A far coordinate would overflow in rten. Past ±4, every one reads the zeros outside the image.
pub(super) fn grid_sample(call: &mut Call) -> Result<Vec<Value>> {
    call.inputs[1] = call.take(1)?.map_floats(|x| x.clamp(-4.0, 4.0)).into();
    pass_on_checked(call)
}

/// rten goes astray if the indices cover only part of another axis, so it is given one axis alone.
pub(super) fn scatter_elements(call: &mut Call) -> Result<Tensor> {
    let (x, indices, updates) = (call.take(0)?, call.take(1)?, call.take(2)?);
    let (shape, rank) = (x.shape.clone(), x.shape.len());
    let axis = call.axis(0, rank)?;
    let fits = indices.shape.len() == rank
        && (0..rank).all(|at| at == axis || indices.shape[at] <= shape[at]);
    ensure!(
        fits && updates.shape == indices.shape,
        "indices of {:?} do not suit {shape:?} and the updates",
        indices.shape
    );
    let mut steps = strides(&shape, rank);
    let along = std::mem::take(&mut steps[axis]) as usize;
    let (walk, mut starts) = (Walk::new(&indices.shape, [&steps]), Vec::new());
    walk.rows([0], &mut |[at]| {
        starts.extend((0..walk.len).map(|i| at + i * walk.steps[0] as usize))
    });
    let mut places = indices.integers()?.into_owned();
    for (place, start) in places.iter_mut().zip(starts) {
        *place = (start + position(*place, shape[axis])? * along) as i64;
    }
    let flat = [x, Tensor::list(&places), updates].into_iter().map(|input| {
        let shape = Vec::from_iter((0..rank).map(|at| if at == axis { input.len() } else { 1 }));
        input.reshaped(&shape).map(Value::from)
    });
    call.inputs = flat.collect::<Result<_>>()?;
    call.pass_on_one()?.reshaped(&shape)
}
