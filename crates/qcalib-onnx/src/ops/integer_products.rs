//! Products and convolutions of 8-bit codes, exact on every CPU.

use std::borrow::Cow;

use qkernels::linear::Weights;

use super::arithmetic::combine;
use super::broadcast::strided;
use super::call::Call;
use super::codes::{Codes, Shifted, signed, unfit, unsigned};
use super::conv::{Conv, convolve};
use super::movement::{concat, expanded, slice_axis};
use super::packed::Packed;
use super::products::{matmul_shapes, shape_with};
use super::quantize::Grid;
use crate::element::Element;
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;

/// f32 holds every sum of this many products of two centred codes. So short a filter, as a depthwise
/// one is, is faster as a convolution of floats than as a product of patches.
const EXACT_IN_FLOATS: usize = (1 << 24) / (255 * 255);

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

fn pack_matrix(call: &Call, b: &Tensor) -> Result<Codes> {
    let &[depth, columns] = &b.shape[..] else {
        return Err(Error::Invalid(format!("expected a matrix, found {:?}", b.shape)));
    };
    let Shifted { codes, shift } = signed(b)?;
    let weights = Weights::input_major(&codes, depth, columns).map_err(unfit)?;
    Codes::new(call.machine.cpu(), weights, shift)
}

/// The filters of each group of a convolution.
fn pack_filters(call: &Call, w: &Tensor) -> Result<Vec<Codes>> {
    let (Shifted { codes, shift }, groups) = (signed(w)?, call.node.int("group").unwrap_or(1));
    let all_filters = w.shape.first().copied().unwrap_or(0);
    let is_whole = w.len() > 0 && all_filters > 0 && all_filters.is_multiple_of(groups as usize);
    ensure!(is_whole, "weights of {:?} do not make {groups} groups", w.shape);
    let (filters, depth) = (all_filters / groups as usize, w.len() / all_filters);
    let packed = codes.chunks(filters * depth).map(|group| {
        let weights = Weights::output_major(group, filters, depth).map_err(unfit)?;
        Codes::new(call.machine.cpu(), weights, shift)
    });
    packed.collect()
}

/// The constant weights of a product, which are its input `index`.
pub(super) fn pack_product(call: &Call, index: usize) -> Option<Packed> {
    Some(Packed::Codes(vec![pack_matrix(call, call.optional(index)?).ok()?]))
}

/// The same for a convolution, unless it is to be computed in floats.
pub(super) fn pack_convolution(call: &Call, index: usize) -> Option<Packed> {
    let w = call.optional(index)?;
    let depth = w.len().checked_div(*w.shape.first()?)?;
    (depth > EXACT_IN_FLOATS).then(|| pack_filters(call, w).ok().map(Packed::Codes))?
}

/// Where a node has these among its inputs. What the weights multiply is its first.
pub(super) struct Places {
    pub(super) weights: usize,
    pub(super) input_zero: usize,
    pub(super) weight_zero: usize,
}

const OF_INTEGER: Places = Places { weights: 1, input_zero: 2, weight_zero: 3 };
const OF_Q_LINEAR: Places = Places { weights: 3, input_zero: 2, weight_zero: 5 };

pub(super) fn product(call: &Call, places: Places) -> Result<Tensor> {
    let times = |a: &Tensor, b: &Codes| {
        let (shape, [_, columns]) = (shape_with(&a.shape, b.shape())?, b.shape());
        let rows = call.reserve(&shape, size_of::<i32>())? / columns;
        let Shifted { codes, shift } = unsigned(a)?;
        let a_zeros = zero_points(call.optional(places.input_zero), rows, shift)?;
        let b_zeros = zero_points(call.optional(places.weight_zero), columns, b.shift)?;
        let sums = b.product(call.machine.cpu(), &codes, &a_zeros, &b_zeros)?;
        Ok(Tensor::new(Element::I32, &shape, sums))
    };
    let a = call.input(0)?;
    if let Some(Packed::Codes(b)) = call.packed {
        return times(a, &b[0]);
    }
    let b = call.input(places.weights)?;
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
        times(&slice_axis(&a, 0, index, 1), &pack_matrix(call, &b)?)
    });
    concat(call.machine, &products.collect::<Result<Vec<_>>>()?, 0, false)?.reshaped(&shape)
}

pub(super) fn matmul_integer(call: &mut Call) -> Result<Tensor> {
    product(call, OF_INTEGER)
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
    requantize(call, product(call, OF_Q_LINEAR)?, call.input(4)?)
}

/// One value for each channel, in a shape that broadcasts along the first of `rank` axes.
fn per_channel(values: &Tensor, rank: usize) -> Result<Tensor> {
    values.clone().reshaped(&[vec![values.len()], vec![1; rank.saturating_sub(1)]].concat())
}

fn convolution(call: &Call, places: Places) -> Result<Tensor> {
    let (x, w) = (call.input(0)?, call.input(places.weights)?);
    let (x_zero, w_zero) = (call.optional(places.input_zero), call.optional(places.weight_zero));
    let conv = Conv::new(call, &x.shape, &w.shape)?;
    let Shifted { codes, shift } = unsigned(x)?;
    let x_zero = zero_points(x_zero, 1, shift)?[0];
    let (depth, filters) = (w.len() / w.shape[0], w.shape[0] / conv.groups);
    if depth <= EXACT_IN_FLOATS {
        let weights = signed(w)?;
        let w_zeros = zero_points(w_zero, w.shape[0], weights.shift)?;
        let x_values = Vec::from_iter(codes.iter().map(|&code| (i32::from(code) - x_zero) as f32));
        let rows = weights.codes.chunks(depth).zip(&w_zeros);
        let w_values = Vec::from_iter(
            rows.flat_map(|(row, zero)| row.iter().map(move |&w| (i32::from(w) - zero) as f32)),
        );
        let [x, w] = [(x, x_values), (w, w_values)]
            .map(|(like, values)| Tensor::new(Element::F32, &like.shape, values));
        return Ok(convolve(call, &conv, &x, &w, None)?.cast(Element::I32));
    }
    let groups = match call.packed {
        Some(Packed::Codes(groups)) => groups,
        _ => &pack_filters(call, w)?,
    };
    let positions = conv.window.positions();
    call.reserve(&[depth, positions], 2)?;
    let x_zeros = vec![x_zero; positions];
    let w_zeros = zero_points(w_zero, w.shape[0], groups[0].shift)?;
    let groups = groups.iter().zip(w_zeros.chunks(filters)).cycle();
    let mut out = Vec::<i32>::new();
    for (planes, (weights, w_zeros)) in codes.chunks(conv.group_len()).zip(groups) {
        let patches = transposed(&conv.window.patches(planes, x_zero as u8), depth, positions);
        let sums = weights.product(call.machine.cpu(), &patches, &x_zeros, w_zeros)?;
        out.extend(transposed(&sums, positions, filters));
    }
    Ok(Tensor::new(Element::I32, &conv.shape, out))
}

fn transposed<T: Copy + Default>(matrix: &[T], rows: usize, columns: usize) -> Vec<T> {
    strided(matrix, &[columns, rows], &[1, columns as isize], 0)
}

pub(super) fn conv_integer(call: &mut Call) -> Result<Tensor> {
    convolution(call, OF_INTEGER)
}

pub(super) fn q_linear_conv(call: &mut Call) -> Result<Tensor> {
    let mut sums = convolution(call, OF_Q_LINEAR)?;
    let rank = sums.shape.len() - 1;
    if let Some(bias) = call.optional(8) {
        sums = combine(call, "Add", sums, &per_channel(bias, rank)?)?;
    }
    requantize(call, sums, &per_channel(call.input(4)?, rank)?)
}
