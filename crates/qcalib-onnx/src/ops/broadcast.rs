//! Walks several tensors in step, a row at a time, whatever their strides.

use bytemuck::Pod;

use crate::error::{Result, ensure};
use crate::tensor::Buffer;

/// The shape that both broadcast to.
pub(super) fn common_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut shape = long.to_vec();
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(*extent == other || *extent == 1 || other == 1, "{a:?} and {b:?} do not broadcast");
        if *extent == 1 {
            *extent = other;
        }
    }
    Ok(shape)
}

/// The strides of a dense tensor when it is broadcast to `rank` axes.
pub(super) fn strides(shape: &[usize], rank: usize) -> Vec<isize> {
    let (mut strides, mut step) = (vec![0; rank], 1);
    for (stride, &extent) in strides.iter_mut().rev().zip(shape.iter().rev()) {
        *stride = if extent == 1 { 0 } else { step };
        step *= extent as isize;
    }
    strides
}

/// A shape with as few axes as the strides of `N` tensors allow. Its last axis is the row.
pub(super) struct Walk<const N: usize> {
    outer: Vec<(usize, [isize; N])>,
    pub(super) len: usize,
    pub(super) steps: [isize; N],
}

impl<const N: usize> Walk<N> {
    pub(super) fn new(shape: &[usize], strides: [&[isize]; N]) -> Self {
        if shape.contains(&0) {
            return Self { outer: Vec::new(), len: 0, steps: [0; N] };
        }
        let mut outer: Vec<(usize, [isize; N])> = Vec::new();
        for (axis, &extent) in shape.iter().enumerate().filter(|&(_, &extent)| extent > 1) {
            let steps = strides.map(|strides| strides[axis]);
            match outer.last_mut() {
                Some(last) if last.1 == steps.map(|step| step * extent as isize) => {
                    *last = (last.0 * extent, steps);
                }
                _ => outer.push((extent, steps)),
            }
        }
        let (len, steps) = outer.pop().unwrap_or((1, [0; N]));
        Self { outer, len, steps }
    }

    /// Over tensors of these shapes, which broadcast to `shape`. Each step is then 0 or 1.
    pub(super) fn broadcast(shape: &[usize], shapes: [&[usize]; N]) -> Self {
        let strides = shapes.map(|own| strides(own, shape.len()));
        Self::new(shape, strides.each_ref().map(Vec::as_slice))
    }

    /// Shows `visit` where each row starts in each tensor.
    pub(super) fn rows(&self, mut at: [isize; N], visit: &mut dyn FnMut([usize; N])) {
        let mut counters = vec![0; self.outer.len()];
        if self.len == 0 {
            return;
        }
        'rows: loop {
            visit(at.map(|offset| offset as usize));
            for (counter, (extent, steps)) in counters.iter_mut().zip(&self.outer).rev() {
                *counter = if *counter + 1 == *extent { 0 } else { *counter + 1 };
                let moved = if *counter == 0 { 1 - *extent as isize } else { 1 };
                at.iter_mut().zip(steps).for_each(|(offset, step)| *offset += moved * step);
                if *counter > 0 {
                    continue 'rows;
                }
            }
            break;
        }
    }
}

/// The elements that a view with these strides sees, in its own order.
pub(super) fn strided<T: Copy>(
    values: &[T],
    shape: &[usize],
    strides: &[isize],
    start: isize,
) -> Vec<T> {
    let walk = Walk::new(shape, [strides]);
    let (len, [step]) = (walk.len, walk.steps);
    let mut out = Vec::with_capacity(shape.iter().product());
    walk.rows([start], &mut |[at]| match step {
        0 => out.resize(out.len() + len, values[at]),
        1 => out.extend_from_slice(&values[at..at + len]),
        _ => out.extend((0..len as isize).map(|i| values[at.wrapping_add_signed(i * step)])),
    });
    out
}

/// `f` of each pair. Both operands, given with their shapes, broadcast to `shape`.
pub(super) fn zip<A: Copy, B: Copy, C>(
    shape: &[usize],
    (a_shape, a): (&[usize], &[A]),
    (b_shape, b): (&[usize], &[B]),
    f: impl Fn(A, B) -> C,
) -> Vec<C> {
    let walk = Walk::broadcast(shape, [a_shape, b_shape]);
    let (len, mut out) = (walk.len, Vec::with_capacity(shape.iter().product()));
    walk.rows([0, 0], &mut |[i, j]| match (walk.steps, a[i], b[j]) {
        ([_, 0], _, y) => out.extend(a[i..i + len].iter().map(|&x| f(x, y))),
        ([0, _], x, _) => out.extend(b[j..j + len].iter().map(|&y| f(x, y))),
        _ => out.extend(a[i..i + len].iter().zip(&b[j..j + len]).map(|(&x, &y)| f(x, y))),
    });
    out
}

/// Like [`zip`], in the first operand's memory if that is free and large enough.
pub(super) fn zip_into<T: Pod>(
    shape: &[usize],
    (a_shape, a): (&[usize], Buffer<T>),
    (b_shape, b): (&[usize], &[T]),
    f: impl Fn(T, T) -> T + Copy,
) -> Vec<T> {
    let is_whole = a.len() == shape.iter().product::<usize>();
    let mut out = match if is_whole { a.into_unique() } else { Err(a) } {
        Ok(out) => out,
        Err(a) => return zip(shape, (a_shape, &a), (b_shape, b), f),
    };
    let walk = Walk::broadcast(shape, [shape, b_shape]);
    walk.rows([0, 0], &mut |[i, j]| match (&mut out[i..i + walk.len], walk.steps, b[j]) {
        (row, [_, 0], y) => row.iter_mut().for_each(|x| *x = f(*x, y)),
        (row, ..) => row.iter_mut().zip(&b[j..]).for_each(|(x, &y)| *x = f(*x, y)),
    });
    out
}
