//! Products and convolutions of 8-bit codes, exact on every CPU.

use std::borrow::Cow;

use super::arithmetic::combine;
use super::broadcast::strided;
use super::call::Call;
use super::conv::{Conv, convolve};
use super::movement::{concat, expanded, slice_axis};
use super::packed::{Codes, Packed};
use super::products::{matmul_shapes, shape_with};
use super::quantize::Grid;
use crate::element::Element;
use crate::error::{Error, Result, ensure};
use crate::tensor::{Data, Tensor};

fn not_codes(x: &Tensor) -> Error {
    Error::Invalid(format!("expected 8-bit codes, found {}", x.element))
}

/// The codes as `u8`, and what was added to make them so.
fn unsigned(x: &Tensor) -> Result<(Cow<'_, [u8]>, i32)> {
    match &x.data {
        Data::U8(codes) => Ok((Cow::Borrowed(codes), 0)),
        Data::I8(codes) => Ok((codes.iter().map(|&code| code as u8 ^ 128).collect(), 128)),
        _ => Err(not_codes(x)),
    }
}

fn signed(x: &Tensor) -> Result<(Cow<'_, [i8]>, i32)> {
    match &x.data {
        Data::I8(codes) => Ok((Cow::Borrowed(codes), 0)),
        Data::U8(codes) => Ok((codes.iter().map(|&code| (code ^ 128) as i8).collect(), -128)),
        _ => Err(not_codes(x)),
    }
}

/// One zero point for each of `count` rows or columns.
fn zero_points(zero: Option<&Tensor>, count: usize, shift: i32) -> Result<Vec<i32>> {
    let zeros = zero.map_or(Ok(Cow::Borrowed(&[0][..])), Tensor::integers)?;
    ensure!(
        zeros.len() == 1 || zeros.len() == count,
        "{} zero points, for {count} channels",
        zeros.len()
    );
    Ok(zeros.iter().cycle().take(count).map(|&zero| i32::from(zero as i16) + shift).collect())
}

/// Σ (a − its row's zero point) × (b − its column's).
fn centred_product(a: &[u8], a_zeros: &[i32], b: &Codes, b_zeros: &[i32]) -> Result<Vec<i32>> {
    let ([depth, columns], mut out) = (b.shape, b.product(a)?);
    let has_b_zeros = b_zeros.iter().any(|&zero| zero != 0);
    for ((out, a), &a_zero) in out.chunks_mut(columns).zip(a.chunks(depth)).zip(a_zeros) {
        let mut subtract = |factor: i32, terms: &[i32]| {
            out.iter_mut()
                .zip(terms)
                .for_each(|(y, term)| *y = y.wrapping_sub(term.wrapping_mul(factor)));
        };
        subtract(a_zero, &b.column_sums);
        if has_b_zeros {
            subtract(
                a.iter().fold(0i32, |sum, &code| sum.wrapping_add(i32::from(code) - a_zero)),
                b_zeros,
            );
        }
    }
    Ok(out)
}

pub(super) fn pack(b: &Tensor) -> Option<Codes> {
    let (&[depth @ (1..), columns @ (1..)], Ok((codes, shift))) = (&b.shape[..], signed(b)) else {
        return None;
    };
    Some(Codes::new(&codes, [depth, columns], shift))
}

/// `places` are the indices of the inputs b, a's zero point and b's.
fn product(call: &Call, [b, a_zero, b_zero]: [usize; 3]) -> Result<Tensor> {
    let times = |a: &Tensor, b: &Codes| {
        let shape = shape_with(&a.shape, b.shape)?;
        let (rows, (codes, shift)) =
            (call.reserve(&shape, size_of::<i32>())? / b.shape[1], unsigned(a)?);
        let a_zeros = zero_points(call.optional(a_zero), rows, shift)?;
        let b_zeros = zero_points(call.optional(b_zero), b.shape[1], b.shift)?;
        Ok(Tensor::new(Element::I32, &shape, centred_product(&codes, &a_zeros, b, &b_zeros)?))
    };
    let a = call.input(0)?;
    if let Some(Packed::Codes(b)) = call.packed {
        return times(a, b);
    }
    let b = call.input(b)?;
    let (batch, shape) = matmul_shapes(&a.shape, &b.shape)?;
    let count = call.reserve(&shape, size_of::<i32>())?;
    if count == 0 || a.len() == 0 {
        return Ok(Tensor::new(Element::I32, &shape, vec![0i32; count]));
    }
    let depth = a.shape[a.shape.len() - 1];
    let rows = a.shape.iter().rev().nth(1).copied().unwrap_or(1);
    let columns = if b.shape.len() == 1 { 1 } else { b.shape[b.shape.len() - 1] };
    let matrices = batch.iter().product();
    let stack = |x: &Tensor, matrix: [usize; 2]| {
        let own =
            x.clone().reshaped(&[&x.shape[..x.shape.len().saturating_sub(2)], &matrix].concat())?;
        expanded(call, &own, &[&batch[..], &matrix].concat())?
            .reshaped(&[matrices, matrix[0], matrix[1]])
    };
    let (a, b) = (stack(a, [rows, depth])?, stack(b, [depth, columns])?);
    let products = (0..matrices).map(|index| {
        let b = slice_axis(&b, 0, index, 1).reshaped(&[depth, columns])?;
        times(&slice_axis(&a, 0, index, 1), &pack(&b).ok_or_else(|| not_codes(&b))?)
    });
    concat(call.machine, &products.collect::<Result<Vec<_>>>()?, 0, false)?.reshaped(&shape)
}

pub(super) fn matmul_integer(call: &mut Call) -> Result<Tensor> {
    product(call, [1, 2, 3])
}

/// The end of `QLinearMatMul` and `QLinearConv`. `weight_scale` broadcasts to the sums.
fn requantize(call: &Call, sums: Tensor, weight_scale: &Tensor) -> Result<Tensor> {
    let scale_at = |index| Ok::<_, Error>(Grid::new(call.input(index)?, None).scale);
    ensure!(call.input(1)?.len() == 1, "expected one scale for the whole input");
    let both = combine(call, "Mul", Grid::new(weight_scale, None).scale, &scale_at(1)?)?;
    let scaled =
        combine(call, "Mul", sums.cast(Element::F32), &combine(call, "Div", both, &scale_at(6)?)?)?;
    let zero = call.input(7)?;
    Grid::new(&Tensor::list(&[1]), Some(zero)).quantize(call, scaled, zero.element)
}

pub(super) fn q_linear_matmul(call: &mut Call) -> Result<Tensor> {
    requantize(call, product(call, [3, 2, 5])?, call.input(4)?)
}

/// One value for each channel, in a shape that broadcasts along the first of `rank` axes.
fn per_channel(values: &Tensor, rank: usize) -> Result<Tensor> {
    values.clone().reshaped(&[vec![values.len()], vec![1; rank.saturating_sub(1)]].concat())
}

/// `places` are the indices of the weights, the input's zero point and the weights'.
fn convolution(call: &Call, [w, x_zero, w_zero]: [usize; 3]) -> Result<Tensor> {
    /// f32 holds every sum of this many products of two centred codes.
    const EXACT_IN_FLOATS: usize = (1 << 24) / (255 * 255);
    let (x, w) = (call.input(0)?, call.input(w)?);
    let (x_zero, w_zero) = (call.optional(x_zero), call.optional(w_zero));
    let conv = Conv::new(call, &x.shape, &w.shape)?;
    let ((codes, shift), (weights, w_shift)) = (unsigned(x)?, signed(w)?);
    let x_zero = zero_points(x_zero, 1, shift)?[0];
    let w_zeros = zero_points(w_zero, w.shape[0], w_shift)?;
    let (depth, filters) = (w.len() / w.shape[0], w.shape[0] / conv.groups);
    if depth <= EXACT_IN_FLOATS {
        let x_values = Vec::from_iter(codes.iter().map(|&code| (i32::from(code) - x_zero) as f32));
        let rows = weights.chunks(depth).zip(&w_zeros);
        let w_values = Vec::from_iter(
            rows.flat_map(|(row, zero)| row.iter().map(move |&w| (i32::from(w) - zero) as f32)),
        );
        let [x, w] = [(x, x_values), (w, w_values)]
            .map(|(like, values)| Tensor::new(Element::F32, &like.shape, values));
        return Ok(convolve(call, &conv, &x, &w, None)?.cast(Element::I32));
    }
    let positions = conv.window.positions();
    call.reserve(&[depth, positions], 2)?;
    let transposed = |shape @ [rows, _]: [usize; 2]| (shape, [1, rows as isize]);
    let groups = Vec::from_iter(weights.chunks(filters * depth).map(|group| {
        let (shape, strides) = transposed([depth, filters]);
        Codes::new(&strided(group, &shape, &strides, 0), shape, w_shift)
    }));
    let (mut out, x_zeros) = (Vec::<i32>::new(), vec![x_zero; positions]);
    let groups = groups.iter().zip(w_zeros.chunks(filters)).cycle();
    for (planes, (weights, w_zeros)) in codes.chunks(conv.group_len()).zip(groups) {
        let (shape, strides) = transposed([positions, depth]);
        let patches = strided(&conv.window.patches(planes, x_zero as u8), &shape, &strides, 0);
        let (shape, strides) = transposed([filters, positions]);
        out.extend(strided(
            &centred_product(&patches, &x_zeros, weights, w_zeros)?,
            &shape,
            &strides,
            0,
        ));
    }
    Ok(Tensor::new(Element::I32, &conv.shape, out))
}

pub(super) fn conv_integer(call: &mut Call) -> Result<Tensor> {
    convolution(call, [1, 2, 3])
}

pub(super) fn q_linear_conv(call: &mut Call) -> Result<Tensor> {
    let mut sums = convolution(call, [3, 2, 5])?;
    let rank = sums.shape.len() - 1;
    if let Some(bias) = call.optional(8) {
        sums = combine(call, "Add", sums, &per_channel(bias, rank)?)?;
    }
    requantize(call, sums, &per_channel(call.input(4)?, rank)?)
}
