//! Operators that only move values, for every element type.

use super::broadcast::{common_shape, strided, strides};
use super::call::{Call, around, distinct, extents, position};
use super::machine::Machine;
use super::value::Value;
use crate::error::{Result, ensure};
use crate::tensor::{Data, Tensor, each_buffer, map_buffers};

/// A copy of what a view with these strides sees.
fn view(x: &Tensor, shape: &[usize], strides: &[isize], start: isize) -> Tensor {
    let data: Data = each_buffer!(&x.data, values => strided(values, shape, strides, start).into());
    Tensor::new(x.element, shape, data)
}

/// `order` holds each axis once.
pub(super) fn permuted(x: &Tensor, order: &[usize]) -> Tensor {
    let own = strides(&x.shape, x.shape.len());
    let (shape, strides): (Vec<_>, Vec<_>) =
        order.iter().map(|&axis| (x.shape[axis], own[axis])).unzip();
    view(x, &shape, &strides, 0)
}

pub(super) fn expanded(call: &Call, x: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let shape = common_shape(&x.shape, shape)?;
    if call.reserve(&shape, x.width())? == x.len() {
        return x.clone().reshaped(&shape);
    }
    Ok(view(x, &shape, &strides(&x.shape, shape.len()), 0))
}

/// `len` positions of an axis, from `start`. They must be there.
pub(crate) fn slice_axis(x: &Tensor, axis: usize, start: usize, len: usize) -> Tensor {
    let (mut shape, strides) = (x.shape.clone(), strides(&x.shape, x.shape.len()));
    shape[axis] = len;
    view(x, &shape, &strides, start as isize * strides[axis])
}

/// The listed positions of an axis. They must be there.
pub(super) fn pick(call: &Call, x: &Tensor, axis: usize, indices: &[usize]) -> Result<Tensor> {
    let ((_, extent, inner), mut shape) = (around(&x.shape, axis), x.shape.clone());
    shape[axis] = indices.len();
    let count = call.reserve(&shape, x.width())?;
    let data: Data = each_buffer!(&x.data, values => {
        let mut out = Vec::with_capacity(count);
        for block in values.chunks((extent * inner).max(1)) {
            if inner == 1 {
                out.extend(indices.iter().map(|&index| block[index]));
            } else {
                indices.iter().for_each(|index| out.extend_from_slice(&block[index * inner..][..inner]));
            }
        }
        out.into()
    });
    Ok(Tensor::new(x.element, &shape, data))
}

/// Joins tensors along an axis that they have, or along a new one.
pub(crate) fn concat(
    machine: Machine,
    parts: &[Tensor],
    axis: i64,
    is_new: bool,
) -> Result<Tensor> {
    ensure!(!parts.is_empty(), "there is nothing to join");
    let axis = position(axis, parts[0].shape.len() + usize::from(is_new))?;
    // Exporters start from an empty tensor of any extents.
    let first = parts.iter().find(|part| is_new || part.len() > 0).unwrap_or(&parts[0]);
    let (mut shape, mut total) = (first.shape.clone(), 0usize);
    for part in parts {
        let mut pairs = shape.iter().zip(&part.shape).enumerate();
        let agrees = pairs.all(|(at, (a, b))| a == b || at == axis && !is_new);
        let is_ignored = !is_new && part.len() == 0 && !agrees;
        ensure!(
            part.shape.len() == shape.len() && (agrees || is_ignored),
            "{shape:?} and {:?} cannot be joined",
            part.shape
        );
        total = total.saturating_add(if is_new {
            1
        } else if is_ignored {
            0
        } else {
            part.shape[axis]
        });
    }
    shape.splice(axis..axis + usize::from(!is_new), [total]);
    let count = machine.reserve(&shape, first.width())?;
    let outer = if count == 0 { 0 } else { around(&shape, axis).0 };
    let data = map_buffers!(parts, |parts| {
        let mut out = Vec::with_capacity(count);
        for row in 0..outer {
            for part in &parts {
                let len = part.len() / outer;
                out.extend_from_slice(&part[row * len..][..len]);
            }
        }
        out
    });
    Ok(Tensor::new(first.element, &shape, data))
}

pub(super) fn join(call: &mut Call) -> Result<Tensor> {
    let parts: Result<Vec<_>> = call.inputs.drain(..).map(Value::into_tensor).collect();
    concat(call.machine, &parts?, call.node.int("axis").unwrap_or(1), false)
}

pub(super) fn transpose(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let rank = x.shape.len();
    let order = call.node.ints("perm").map_or_else(|| (0..rank as i64).rev().collect(), Vec::from);
    ensure!(order.len() == rank, "{order:?} is no order of {rank} axes");
    Ok(permuted(x, &distinct(&order, rank)?))
}

pub(super) fn expand(call: &mut Call) -> Result<Tensor> {
    expanded(call, call.input(0)?, &extents(&call.input(1)?.integers()?)?)
}

pub(super) fn tile(call: &mut Call) -> Result<Tensor> {
    let (x, repeats) = (call.input(0)?, extents(&call.input(1)?.integers()?)?);
    ensure!(repeats.len() == x.shape.len(), "{repeats:?} does not repeat {:?}", x.shape);
    let pairs = || repeats.iter().zip(&x.shape);
    let spaced = Vec::from_iter(x.shape.iter().flat_map(|&extent| [1, extent]));
    let repeated = Vec::from_iter(pairs().flat_map(|(&times, &extent)| [times, extent]));
    let tiled = expanded(call, &x.clone().reshaped(&spaced)?, &repeated)?;
    tiled.reshaped(&Vec::from_iter(pairs().map(|(times, extent)| times * extent)))
}

pub(super) fn gather(call: &mut Call) -> Result<Tensor> {
    let (x, indices) = (call.input(0)?, call.input(1)?);
    gathered(call, x, call.axis(0, x.shape.len())?, indices)
}

pub(super) fn gathered(call: &Call, x: &Tensor, axis: usize, indices: &Tensor) -> Result<Tensor> {
    let listed: Result<Vec<_>> =
        indices.integers()?.iter().map(|&i| position(i, x.shape[axis])).collect();
    let shape = [&x.shape[..axis], &indices.shape, &x.shape[axis + 1..]].concat();
    pick(call, x, axis, &listed?)?.reshaped(&shape)
}

pub(super) fn compress(call: &mut Call) -> Result<Tensor> {
    let mut x = call.take(0)?;
    if call.node.int("axis").is_none() {
        x.shape = vec![x.len()];
    }
    let (axis, flags) = (call.axis(0, x.shape.len())?, call.input(1)?.integers()?);
    let kept = (0..flags.len().min(x.shape[axis])).filter(|&index| flags[index] != 0);
    pick(call, &x, axis, &Vec::from_iter(kept))
}

pub(super) fn slice(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let starts = call.list(1, "starts")?.unwrap_or_default();
    let ends = call.list(2, "ends")?.unwrap_or_default();
    let axes = call.list(3, "axes")?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = call.list(4, "steps")?.unwrap_or_else(|| vec![1; starts.len()]);
    let axes = distinct(&axes, x.shape.len())?;
    let lengths = [starts.len(), ends.len(), axes.len(), steps.len()];
    ensure!(
        lengths == [axes.len(); 4] && !steps.contains(&0),
        "the axes {axes:?} and steps {steps:?} do not suit the bounds"
    );
    let (mut shape, mut strides, mut offset) =
        (x.shape.clone(), strides(&x.shape, x.shape.len()), 0);
    for (index, &step) in steps.iter().enumerate() {
        let axis = axes[index];
        let (extent, back) = (shape[axis] as i64, i64::from(step < 0));
        let within = |at: i64, least: i64| {
            (if at < 0 { at + extent } else { at }).max(least).min(extent - back)
        };
        let (start, end) = (within(starts[index], 0), within(ends[index], -back));
        let span = ((end - start) * step.signum()).max(0) as u64;
        shape[axis] = span.div_ceil(step.unsigned_abs()) as usize;
        offset += start as isize * strides[axis];
        strides[axis] *= step.clamp(-extent, extent) as isize;
    }
    if shape == x.shape && steps.iter().all(|&step| step == 1) {
        return call.take(0);
    }
    Ok(view(x, &shape, &strides, offset))
}

/// Consecutive parts of these lengths along an axis.
pub(super) fn parts(x: &Tensor, axis: usize, lengths: &[usize]) -> Result<Vec<Tensor>> {
    let total = lengths.iter().fold(0usize, |total, &len| total.saturating_add(len));
    ensure!(total == x.shape[axis], "{lengths:?} do not add up to {}", x.shape[axis]);
    let mut end = 0;
    let parts = lengths.iter().map(|&len| {
        end += len;
        slice_axis(x, axis, end - len, len)
    });
    Ok(parts.collect())
}

pub(super) fn split(call: &mut Call) -> Result<Vec<Value>> {
    let (x, count) = (call.input(0)?, call.node.output.len());
    let axis = call.axis(0, x.shape.len())?;
    let lengths = match call.list(1, "split")?.filter(|lengths| !lengths.is_empty()) {
        Some(lengths) => extents(&lengths)?,
        None => {
            let (extent, each) = (x.shape[axis], x.shape[axis].div_ceil(count.max(1)));
            (0..count).map(|index| extent.saturating_sub(index * each).min(each)).collect()
        }
    };
    Ok(parts(x, axis, &lengths)?.into_iter().map(Value::from).collect())
}

/// `DepthToSpace` and `SpaceToDepth`.
pub(super) fn shuffle_blocks(call: &mut Call) -> Result<Tensor> {
    let (x, b) = (call.take(0)?, call.node.int("blocksize").unwrap_or(0));
    let (&[n, c, h, w], b @ 1..=0x7fff) = (&x.shape[..], b as usize) else {
        return call.unsupported(format!("blocks of {b} in a tensor of shape {:?}", x.shape));
    };
    let channels_first = call.node.text("mode") == Some("CRD");
    let (split, order) = match (call.node.is("DepthToSpace"), channels_first) {
        (true, false) => ([n, b, b, c / (b * b), h, w], [0, 3, 4, 1, 5, 2]),
        (true, true) => ([n, c / (b * b), b, b, h, w], [0, 1, 4, 2, 5, 3]),
        (false, false) => ([n, c, h / b, b, w / b, b], [0, 3, 5, 1, 2, 4]),
        (false, true) => ([n, c, h / b, b, w / b, b], [0, 1, 3, 5, 2, 4]),
    };
    let moved = permuted(&x.reshaped(&split)?, &order);
    let s = moved.shape.clone();
    if call.node.is("DepthToSpace") {
        moved.reshaped(&[n, s[1], s[2] * b, s[4] * b])
    } else {
        moved.reshaped(&[n, s[1] * s[2] * s[3], s[4], s[5]])
    }
}

pub(super) fn pad(call: &mut Call) -> Result<Tensor> {
    let (mut x, pads) = (call.take(0)?, call.list(1, "pads")?.unwrap_or_default());
    let axes = call.list(3, "axes")?.unwrap_or_else(|| (0..x.shape.len() as i64).collect());
    ensure!(pads.len() == 2 * axes.len(), "{pads:?} do not pad {:?}", x.shape);
    for (index, &axis) in axes.iter().enumerate() {
        let (axis, sides) =
            (position(axis, x.shape.len())?, [pads[index], pads[index + axes.len()]]);
        let [cut_front, cut_back] = sides.map(|side| side.min(0).unsigned_abs() as usize);
        if cut_front > 0 || cut_back > 0 {
            let cut = cut_front.saturating_add(cut_back);
            ensure!(cut <= x.shape[axis], "{pads:?} cut more than there is");
            x = slice_axis(&x, axis, cut_front, x.shape[axis] - cut);
        }
        if sides.iter().any(|&side| side > 0) {
            x = pad_axis(call, x, axis, sides.map(|side| side.max(0) as usize))?;
        }
    }
    Ok(x)
}

fn pad_axis(call: &Call, x: Tensor, axis: usize, [front, back]: [usize; 2]) -> Result<Tensor> {
    let mode = call.node.text("mode").unwrap_or("constant");
    if mode == "constant" {
        let value = match call.optional(2).filter(|value| value.len() > 0) {
            Some(value) => value.clone().reshaped(&[])?,
            None => Tensor::list(&[0]).reshaped(&[])?.cast(x.element),
        };
        let side = |len| {
            expanded(call, &value, &[&x.shape[..axis], &[len], &x.shape[axis + 1..]].concat())
        };
        return concat(call.machine, &[side(front)?, x.clone(), side(back)?], axis as i64, false);
    }
    let extent = x.shape[axis] as isize;
    ensure!(extent > 0, "an empty axis cannot be padded from its own values");
    let source: fn(isize, isize) -> isize = match mode {
        "edge" => |at, extent| at.clamp(0, extent - 1),
        "wrap" => isize::rem_euclid,
        "reflect" => {
            |at, extent| extent - 1 - (at.rem_euclid((2 * extent - 2).max(1)) - (extent - 1)).abs()
        }
        _ => return call.unsupported(format!("the mode {mode}")),
    };
    let len = call.reserve(&[x.shape[axis].saturating_add(front).saturating_add(back)], 8)?;
    let indices = (0..len).map(|at| source(at as isize - front as isize, extent) as usize);
    pick(call, &x, axis, &Vec::from_iter(indices))
}
