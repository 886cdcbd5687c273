//! ONNX Runtime's operators on weights that are quantized in blocks.

use qkernels::Axis;
use qkernels::int4::{self, Blocks, Layout};

use super::arithmetic::combine;
use super::call::{Call, position};
use super::movement::{gathered, slice_axis};
use super::packed::{Floats, Packed};
use super::products::times;
use super::quantize::Grid;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::tensor::{Data, Tensor};

/// Opens each byte of the last axis into codes of `bits`, the lowest first.
fn unpacked(call: &Call, x: &Tensor, bits: usize) -> Result<Tensor> {
    let (Data::U8(bytes), Element::U8, [outer @ .., last]) = (&x.data, x.element, &x.shape[..])
    else {
        return Ok(x.clone());
    };
    if !matches!(bits, 2 | 4 | 8) {
        return call.unsupported(format!("codes of {bits} bits"));
    }
    let shape = [outer, &[last * (8 / bits)]].concat();
    let mut codes = vec![0; call.reserve(&shape, 1)?];
    for (group, byte) in codes.chunks_exact_mut(8 / bits).zip(bytes.iter()) {
        for (index, code) in group.iter_mut().enumerate() {
            *code = byte >> (index * bits) & u8::MAX >> (8 - bits);
        }
    }
    Ok(Tensor::new(Element::U8, &shape, codes))
}

/// The first `len` of the last axis, where packing has added some.
fn trimmed(x: Tensor, len: usize) -> Result<Tensor> {
    ensure!(x.shape.last() >= Some(&len), "expected {len} codes in a row, found {:?}", x.shape);
    Ok(if x.shape.last() == Some(&len) { x } else { slice_axis(&x, x.shape.len() - 1, 0, len) })
}

fn middle_code(bits: usize) -> Tensor {
    Tensor::list(&[1 << (bits.clamp(1, 8) - 1)])
}

/// Rows of 4-bit codes as floats, by `qkernels`. `None` unless they have `MatMulNBits`' usual layout.
fn restore_int4(
    call: &Call,
    [codes, scales]: [&Tensor; 2],
    zero: Option<&Tensor>,
    [rows, depth]: [usize; 2],
    block: usize,
) -> Option<Vec<f32>> {
    fn bytes(x: &Tensor) -> Option<&[u8]> {
        match (&x.data, x.element) {
            (Data::U8(bytes), Element::U8) => Some(bytes),
            _ => None,
        }
    }
    let (codes, scales) = (bytes(codes)?, scales.as_floats()?);
    let zero = match zero {
        Some(zero) => Some(bytes(zero)?),
        None => None,
    };
    let blocks = Blocks::new(Layout::MatMulNBits, Axis::new(rows, depth, 1).ok()?, block).ok()?;
    let mut values = vec![0.0; call.reserve(&[rows, depth], size_of::<f32>()).ok()?];
    int4::dequantize(call.machine.cpu(), codes, scales, zero, blocks, &mut values).ok()?;
    Some(values)
}

/// The weights of a `MatMulNBits`, as floats.
pub(super) fn pack(call: &Call) -> Result<Floats> {
    let size = |name, default| call.node.int(name).unwrap_or(default).max(0) as usize;
    let (depth, columns, bits, block) =
        (size("K", 0), size("N", 0), size("bits", 4), size("block_size", 0));
    ensure!(depth > 0 && columns > 0 && block > 0, "K, N and block_size must be positive");
    if call.node.input_at(4).is_some() || call.node.flag("weight_prepacked") {
        return call.unsupported("weights in another order");
    }
    let stored = [call.input(1)?, call.input(2)?];
    if bits == 4
        && let Some(weights) = restore_int4(call, stored, call.optional(3), [columns, depth], block)
    {
        return Ok(Floats::new(&weights, [depth, columns], true));
    }
    // Codes of 2 or 8 bits, or zero points that are floats.
    let blocks = depth.div_ceil(block);
    let codes = unpacked(call, call.input(1)?, bits)?.reshaped(&[columns, blocks, block])?;
    let zero = match call.optional(3) {
        Some(zero) => {
            let rows = zero.clone().reshaped(&[columns, zero.len() / columns])?;
            trimmed(unpacked(call, &rows, bits)?, blocks)?.reshaped(&[columns, blocks, 1])?
        }
        None => middle_code(bits),
    };
    let grid = Grid::new(&call.input(2)?.clone().reshaped(&[columns, blocks, 1])?, Some(&zero));
    let weights =
        trimmed(grid.dequantize(call, codes)?.reshaped(&[columns, blocks * block])?, depth)?;
    Ok(Floats::new(weights.floats()?, [depth, columns], true))
}

pub(super) fn matmul_n_bits(call: &mut Call) -> Result<Tensor> {
    const INT8_INPUTS: i64 = 4;
    let (mut a, fresh) = (call.take(0)?, call.packed.is_none().then(|| pack(call)).transpose()?);
    let b = match (call.packed, &fresh) {
        (Some(Packed::Floats(b)), _) | (_, Some(b)) => b,
        _ => return call.unsupported("its weights"),
    };
    // ONNX Runtime has no such kernel for zero points that are floats.
    let has_float_zeros = call.optional(3).is_some_and(|zero| zero.element.is_float());
    if call.node.int("accuracy_level") == Some(INT8_INPUTS) && !has_float_zeros {
        let (mut values, block) = (a.floats()?.to_vec(), call.node.int("block_size").unwrap_or(1));
        values
            .chunks_mut(b.shape[0])
            .flat_map(|row| row.chunks_mut(block as usize))
            .for_each(round_to_int8);
        a.data = values.into();
    }
    let y = times(call, &a, b)?;
    call.optional(5).into_iter().try_fold(y, |y, bias| combine(call, "Add", y, bias))
}

/// As ONNX Runtime rounds a block of the input: symmetrically, by its largest magnitude.
fn round_to_int8(block: &mut [f32]) {
    let reach = block.iter().fold(0f32, |reach, x| reach.max(x.abs()));
    if reach > 0.0 {
        let (up, down) = (127.0 / reach, reach / 127.0);
        block.iter_mut().for_each(|x| *x = (*x * up).round_ties_even() * down);
    }
}

pub(super) fn gather_block_quantized(call: &mut Call) -> Result<Tensor> {
    let (table, indices, scales) = (call.input(0)?, call.input(1)?, call.input(2)?);
    let attribute = |name, default| call.node.int(name).unwrap_or(default);
    let (rank, bits) = (table.shape.len(), attribute("bits", 4) as usize);
    let gather_axis = position(attribute("gather_axis", 0), rank)?;
    let block_axis = position(attribute("quantize_axis", 1), rank)?;
    if gather_axis >= block_axis || scales.shape.len() != rank {
        return call.unsupported("blocks along or before the axis that is gathered");
    }
    let rows = |x| gathered(call, x, gather_axis, indices);
    let zero = match call.optional(3) {
        Some(zero) if zero.shape.len() == rank => {
            Some(trimmed(unpacked(call, &rows(zero)?, bits)?, scales.shape[rank - 1])?)
        }
        Some(_) => return call.unsupported("zero points of another rank"),
        None => (table.element == Element::U8).then(|| middle_code(bits)),
    };
    let (codes, block) =
        (unpacked(call, &rows(table)?, bits)?, attribute("block_size", 128).max(1));
    let from_end = block_axis as i64 - rank as i64;
    let grid = Grid::new(&rows(scales)?, zero.as_ref()).along(
        call,
        &codes.shape,
        from_end,
        block as usize,
    )?;
    Ok(grid.dequantize(call, codes)?.cast(scales.element))
}
