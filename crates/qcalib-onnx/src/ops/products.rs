//! Matrix products of floats. Constant weights are packed once.

use super::arithmetic::combine;
use super::broadcast::common_shape;
use super::call::Call;
use super::movement::permuted;
use super::packed::{Floats, Packed};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// The weights of a `MatMul` or a `Gemm`, if they are a matrix of floats.
pub(super) fn pack(call: &Call) -> Option<Packed> {
    let (b, is_transposed) = (call.optional(1)?, call.node.flag("transB"));
    let &[rows @ (1..), columns @ (1..)] = &b.shape[..] else { return None };
    let shape = if is_transposed { [columns, rows] } else { [rows, columns] };
    Some(Packed::Floats(Floats::new(b.as_floats()?, shape, is_transposed)))
}

/// The shape of `a` times a matrix.
pub(super) fn shape_with(a: &[usize], [depth, columns]: [usize; 2]) -> Result<Vec<usize>> {
    ensure!(a.last() == Some(&depth), "{a:?} cannot be multiplied by [{depth}, {columns}]");
    Ok([&a[..a.len() - 1], &[columns]].concat())
}

pub(super) fn times(call: &Call, a: &Tensor, b: &Floats) -> Result<Tensor> {
    let shape = shape_with(&a.shape, b.shape)?;
    call.reserve(&shape, size_of::<f32>())?;
    Ok(Tensor::new(a.element, &shape, b.product(a.floats()?)?))
}

/// The shapes of a `MatMul`: of its batch of matrices, and of its result.
pub(super) fn matmul_shapes(a: &[usize], b: &[usize]) -> Result<(Vec<usize>, Vec<usize>)> {
    let (a_batch, a_matrix) = a.split_at(a.len().saturating_sub(2));
    let (b_batch, b_matrix) = b.split_at(b.len().saturating_sub(2));
    ensure!(
        !a.is_empty() && a_matrix.last() == b_matrix.first(),
        "{a:?} cannot be multiplied by {b:?}"
    );
    let batch = common_shape(a_batch, b_batch)?;
    let shape = [&batch, &a_matrix[..a_matrix.len() - 1], &b_matrix[1..]].concat();
    Ok((batch, shape))
}

pub(super) fn matmul(call: &mut Call) -> Result<Tensor> {
    let a = call.input(0)?;
    if let Some(Packed::Floats(b)) = call.packed {
        return times(call, a, b);
    }
    let (_, shape) = matmul_shapes(&a.shape, &call.input(1)?.shape)?;
    let count = call.reserve(&shape, size_of::<f32>())?;
    if !a.element.is_float() {
        return call.unsupported(format!("inputs of type {}", a.element));
    }
    if count == 0 || a.len() == 0 {
        return Ok(Tensor::new(a.element, &shape, vec![0f32; count]));
    }
    call.pass_on_one()?.reshaped(&shape)
}

pub(super) fn gemm(call: &mut Call) -> Result<Tensor> {
    let mut a = call.take(0)?;
    if call.node.flag("transA") {
        ensure!(a.shape.len() == 2, "expected a matrix, found {:?}", a.shape);
        a = permuted(&a, &[1, 0]);
    }
    let fresh = pack(call);
    let mut y = match call.packed.or(fresh.as_ref()) {
        Some(Packed::Floats(b)) => times(call, &a, b)?,
        _ => return call.unsupported("weights that are empty, or not a matrix of floats"),
    };
    let scaled = |x: Tensor, name| match call.node.float(name) {
        None | Some(1.0) => x,
        Some(factor) => x.map_floats(|x| x * factor),
    };
    y = scaled(y, "alpha");
    match call.optional(2).filter(|_| call.node.float("beta") != Some(0.0)) {
        Some(bias) => combine(call, "Add", y, &scaled(bias.clone(), "beta")),
        None => Ok(y),
    }
}
