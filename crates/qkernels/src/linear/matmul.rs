//! The matrix product.

use bytemuck::must_cast_slice;
use gi_intrinsics::Cpu;

use super::{
    packed::Packed,
    product::Matrix,
    write::{write_codes, write_sums},
};
use crate::{
    AccRequantizer, Code, Error,
    error::{check_len, check_rows},
};

/// `Σ (x − its zero point)·(weight − its zero point) + bias` for each row of `x` and each output,
/// exactly. `x` is `[rows, inputs]` and `out` is `[rows, outputs]`.
///
/// The working memory is on the stack: under 1 KB on a microcontroller, 5 KB on other bare metal,
/// 85 KB with [AMX](Cpu::matrix_unit), and 20 KB elsewhere.
///
/// # Errors
/// [`Error::PartialRow`] for `x`; [`Error::Length`] unless `out` has as many rows;
/// [`Error::Groups`] for the weights of a convolution in groups.
pub fn matmul_acc<Q: Code, B: AsRef<[u8]>>(
    cpu: Cpu,
    x: &[Q],
    weights: &Packed<Q, B>,
    out: &mut [i32],
) -> Result<(), Error> {
    write_sums(cpu, &matrix(x, weights, out.len())?, out);
    Ok(())
}

/// [`matmul_acc`], then [`requantize_acc`](crate::requantize_acc) with a requantizer for each
/// output, or one for all.
///
/// # Errors
/// Those of [`matmul_acc`]; [`Error::Length`] or [`Error::MixedMethods`] for the requantizers.
pub fn matmul<Q: Code, O: Code, B: AsRef<[u8]>>(
    cpu: Cpu,
    x: &[Q],
    weights: &Packed<Q, B>,
    requantizers: &[AccRequantizer<O>],
    out: &mut [O],
) -> Result<(), Error> {
    write_codes(cpu, &matrix(x, weights, out.len())?, requantizers, out)
}

fn matrix<'a, Q: Code, B: AsRef<[u8]>>(
    x: &'a [Q],
    weights: &'a Packed<Q, B>,
    out_len: usize,
) -> Result<Matrix<'a>, Error> {
    let layout = &weights.layout;
    if layout.groups > 1 {
        return Err(Error::Groups(layout.groups));
    }
    check_rows(x.len(), layout.inputs)?;
    let results = (x.len() / layout.inputs).checked_mul(layout.outputs);
    check_len(results.ok_or(Error::ShapeOverflow)?, out_len)?;
    Ok(Matrix { x: must_cast_slice(x), layout, packed: weights.as_bytes() })
}
