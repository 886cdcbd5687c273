//! Reductions and running totals. Those of integers are done in 64 bits.

use super::broadcast::Walk;
use super::call::{Call, around, marked, position};
use crate::element::Element;
use crate::error::Result;
use crate::tensor::Tensor;

/// Folds `f` over the axes along which `kept` has an extent of 1.
fn fold<T: Copy>(x: (&[usize], &[T]), kept: &[usize], start: T, f: impl Fn(T, T) -> T) -> Vec<T> {
    let (walk, mut out) = (Walk::broadcast(x.0, [x.0, kept]), vec![start; kept.iter().product()]);
    walk.rows([0, 0], &mut |[from, to]| {
        for (index, &value) in x.1[from..from + walk.len].iter().enumerate() {
            let total = &mut out[to + index * walk.steps[1] as usize];
            *total = f(*total, value);
        }
    });
    out
}

pub(super) fn reduce(call: &mut Call) -> Result<Tensor> {
    let (x, axes) = (call.input(0)?, call.list(1, "axes")?.unwrap_or_default());
    let mut goes = marked(&axes, x.shape.len())?;
    if axes.is_empty() {
        goes.fill(!call.node.flag("noop_with_empty_axes"));
    }
    let extents = || x.shape.iter().zip(&goes);
    let kept = Vec::from_iter(extents().map(|(&extent, &goes)| if goes { 1 } else { extent }));
    let count = call.reserve(&kept, x.width())?;
    let dropped = Vec::from_iter(extents().filter(|(_, goes)| !**goes).map(|(&extent, _)| extent));
    let shape = if call.node.int("keepdims") == Some(0) { dropped } else { kept.clone() };
    let operator = call.node.op_type().trim_start_matches("Reduce");
    let Some(range) = x.element.range() else {
        if x.len() > 0 && goes.contains(&true) {
            return call.pass_on_one()?.reshaped(&shape);
        }
        // Each result is of one value, or of none.
        let (of_one, of_none): (fn(f32) -> f32, _) = match operator {
            "L1" | "L2" => (f32::abs, 0.0),
            "SumSquare" => (|x| x * x, 0.0),
            "LogSum" => (f32::ln, f32::NEG_INFINITY),
            "Max" | "LogSumExp" => (|x| x, f32::NEG_INFINITY),
            "Min" => (|x| x, f32::INFINITY),
            "Prod" => (|x| x, 1.0),
            _ => (|x| x, 0.0),
        };
        let values = if x.len() == 0 {
            vec![of_none; count]
        } else {
            x.floats()?.iter().map(|&x| of_one(x)).collect()
        };
        return Ok(Tensor::new(x.element, &shape, values));
    };
    let (start, f): (i64, fn(i64, i64) -> i64) = match operator {
        "Sum" | "Mean" => (0, i64::wrapping_add),
        "L1" => (0, |sum, x| sum.wrapping_add(x.wrapping_abs())),
        "SumSquare" => (0, |sum, x| sum.wrapping_add(x.wrapping_mul(x))),
        "Prod" => (1, i64::wrapping_mul),
        "Max" => (*range.start(), i64::max),
        "Min" => (*range.end(), i64::min),
        _ => return call.unsupported("an input of integers"),
    };
    let divisor = if operator == "Mean" { (x.len() / count.max(1)).max(1) as i64 } else { 1 };
    let totals = fold((&x.shape, &x.integers()?), &kept, start, f);
    Ok(Tensor::wrapping(x.element, &shape, totals.into_iter().map(|total| total / divisor)))
}

/// `CumSum` and `CumProd`.
pub(super) fn accumulate(call: &mut Call) -> Result<Tensor> {
    fn totals<T: Copy>(
        call: &Call,
        mut values: Vec<T>,
        start: T,
        f: fn(T, T) -> T,
    ) -> Result<Vec<T>> {
        let shape = &call.input(0)?.shape;
        let (_, extent, inner) = around(shape, position(call.input(1)?.integer()?, shape.len())?);
        let (is_reversed, is_exclusive) = (call.node.flag("reverse"), call.node.flag("exclusive"));
        for block in values.chunks_mut((extent * inner).max(1)) {
            let mut totals = vec![start; inner];
            for row in (0..extent).map(|row| if is_reversed { extent - 1 - row } else { row }) {
                for (value, total) in block[row * inner..].iter_mut().zip(&mut totals) {
                    let next = f(*total, *value);
                    (*value, *total) = (if is_exclusive { *total } else { next }, next);
                }
            }
        }
        Ok(values)
    }
    let (x, is_sum) = (call.input(0)?, call.node.is("CumSum"));
    if let Some(values) = x.as_floats() {
        let (start, f): (_, fn(f32, f32) -> f32) =
            if is_sum { (0.0, |a, b| a + b) } else { (1.0, |a, b| a * b) };
        return Ok(Tensor::new(x.element, &x.shape, totals(call, values.into(), start, f)?));
    }
    let (start, f): (_, fn(i64, i64) -> i64) =
        if is_sum { (0, i64::wrapping_add) } else { (1, i64::wrapping_mul) };
    Ok(Tensor::wrapping(x.element, &x.shape, totals(call, x.integers()?.into(), start, f)?))
}

/// `ArgMax` and `ArgMin`, with the axis kept.
fn best_indices(call: &Call, axis: usize) -> Result<Vec<i64>> {
    fn search<T: PartialOrd>(call: &Call, values: &[T], extent: usize, inner: usize) -> Vec<i64> {
        let (is_min, takes_last) = (call.node.is("ArgMin"), call.node.flag("select_last_index"));
        let beats = |a: &T, b: &T| (if is_min { a < b } else { a > b }) || takes_last && a == b;
        let lanes = values
            .chunks((extent * inner).max(1))
            .flat_map(|block| (0..inner).map(move |lane| &block[lane..]));
        let best = |lane: &[T]| {
            (1..extent).fold(0, |best, at| {
                if beats(&lane[at * inner], &lane[best * inner]) { at } else { best }
            })
        };
        lanes.map(|lane| best(lane) as i64).collect()
    }
    let x = call.input(0)?;
    let (_, extent, inner) = around(&x.shape, axis);
    Ok(match x.as_floats() {
        Some(values) => search(call, values, extent, inner),
        None => search(call, &x.integers()?, extent, inner),
    })
}

pub(super) fn arg_extreme(call: &mut Call) -> Result<Tensor> {
    let mut shape = call.input(0)?.shape.clone();
    let axis = call.axis(0, shape.len())?;
    shape.splice(axis..=axis, (call.node.int("keepdims") != Some(0)).then_some(1));
    Tensor::new(Element::I64, &shape, best_indices(call, axis)?).checked()
}

pub(super) fn hardmax(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let axis = call.axis(-1, x.shape.len())?;
    let ((_, extent, inner), mut out) = (around(&x.shape, axis), vec![0f32; x.floats()?.len()]);
    for (lane, best) in best_indices(call, axis)?.into_iter().enumerate() {
        out[(lane / inner * extent + best as usize) * inner + lane % inner] = 1.0;
    }
    Ok(Tensor::new(x.element, &x.shape, out))
}
