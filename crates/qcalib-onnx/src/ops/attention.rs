//! ONNX Runtime's `Attention`, `QAttention` and `MultiHeadAttention`.

use super::arithmetic::combine;
use super::call::{Call, extents};
use super::conv::multiply;
use super::integer_products::{Places, product};
use super::movement::{concat, permuted, slice_axis};
use super::packed::{Packed, failure, matrix};
use super::products;
use super::value::Value;
use crate::element::Element;
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;

/// What is added to the score of a key that is masked, unless the node says otherwise.
const MASKED: f32 = -10_000.0;

pub(super) fn attention(call: &mut Call) -> Result<Vec<Value>> {
    let fresh = products::pack(call);
    let Some(Packed::Floats(weights)) = call.packed.or(fresh.as_ref()) else {
        return call.unsupported("weights that are empty, or not a matrix of floats");
    };
    let projected = products::times(call, call.input(0)?, weights)?;
    let extras = Extras { mask: call.optional(3), bias: call.optional(5), past: call.optional(4) };
    attend_to_self(call, projected, extras)
}

pub(super) fn q_attention(call: &mut Call) -> Result<Vec<Value>> {
    let sums = product(call, Places { weights: 1, input_zero: 6, weight_zero: 7 })?;
    let scales = combine(call, "Mul", call.input(4)?.clone(), call.input(3)?)?;
    let projected = combine(call, "Mul", sums.cast(Element::F32), &scales)?;
    attend_to_self(
        call,
        projected,
        Extras { mask: call.optional(5), bias: None, past: call.optional(8) },
    )
}

/// `projected` holds the queries, keys and values side by side, as yet without their bias.
fn attend_to_self(call: &Call, mut projected: Tensor, extras: Extras) -> Result<Vec<Value>> {
    if call.node.flag("do_rotary") || call.node.flag("past_present_share_buffer") {
        return call.unsupported("do_rotary or past_present_share_buffer");
    }
    if let Some(bias) = call.optional(2) {
        projected = combine(call, "Add", projected, bias)?;
    }
    let [_, _, width] = shape_of(&projected)?;
    let widths = match call.node.ints("qkv_hidden_sizes") {
        Some(widths) => extents(widths)?,
        None => vec![width / 3; 3],
    };
    let total = widths.iter().fold(0, |total: usize, &part| total.saturating_add(part));
    ensure!(widths.len() == 3 && total == width, "{width} columns do not split into {widths:?}");
    let part = |index: usize| {
        let start = widths[..index].iter().sum();
        split_heads(call, slice_axis(&projected, 2, start, widths[index]))
    };
    let (queries, mut keys, mut values) = (part(0)?, part(1)?, part(2)?);
    if let Some(past) = extras.past {
        ensure!(past.shape.len() == 5 && past.shape[0] == 2, "a past of shape {:?}", past.shape);
        let half = |index| slice_axis(past, 0, index, 1).reshaped(&past.shape[1..]);
        keys = concat(call.machine, &[half(0)?, keys], 2, false)?;
        values = concat(call.machine, &[half(1)?, values], 2, false)?;
    }
    let mut outputs = vec![attend(call, &queries, &keys, &values, extras)?.into()];
    if call.node.output_at(1).is_some() {
        outputs.push(concat(call.machine, &[keys, values], 0, true)?.into());
    }
    Ok(outputs)
}

pub(super) fn multi_head_attention(call: &mut Call) -> Result<Vec<Value>> {
    if call.optional(1).is_none() || call.optional(2).is_none() {
        return call.unsupported("queries, keys and values in one tensor");
    }
    if call.optional(8).is_some() || call.optional(9).is_some() {
        return call.unsupported("a cache that is updated in place");
    }
    let mut bias_start = 0;
    let mut heads = |index| {
        let x = call.input(index)?.clone();
        // Those of an encoder come split and with their bias, when they are kept between steps.
        if index > 0 && x.shape.len() == 4 {
            return Ok(x);
        }
        let Some(bias) = call.optional(3) else { return split_heads(call, x) };
        let ([_, _, width], [len]) = (shape_of(&x)?, shape_of(bias)?);
        ensure!(bias_start + width <= len, "its bias of {len} values is too short");
        let own_bias = slice_axis(bias, 0, bias_start, width);
        bias_start += width;
        split_heads(call, combine(call, "Add", x, &own_bias)?)
    };
    let (queries, keys, values) = (heads(0)?, heads(1)?, heads(2)?);
    let with_past = |index, new: Tensor| match call.optional(index) {
        Some(past) => concat(call.machine, &[past.clone(), new], 2, false),
        None => Ok(new),
    };
    let (keys, values) = (with_past(6, keys)?, with_past(7, values)?);
    let extras = Extras { mask: call.optional(4), bias: call.optional(5), past: call.optional(6) };
    let y = attend(call, &queries, &keys, &values, extras)?;
    Ok(vec![y.into(), keys.into(), values.into()])
}

fn shape_of<const RANK: usize>(x: &Tensor) -> Result<[usize; RANK]> {
    let wrong = |_| Error::Invalid(format!("expected {RANK} axes, found the shape {:?}", x.shape));
    x.shape[..].try_into().map_err(wrong)
}

/// From `[batch, tokens, width]` to `[batch, heads, tokens, width / heads]`.
fn split_heads(call: &Call, x: Tensor) -> Result<Tensor> {
    let ([batch, tokens, width], heads) = (shape_of(&x)?, call.node.int("num_heads").unwrap_or(0));
    let is_whole = heads > 0 && width > 0 && width.is_multiple_of(heads as usize);
    ensure!(is_whole, "{width} columns do not make {heads} heads");
    let heads = heads as usize;
    Ok(permuted(&x.reshaped(&[batch, tokens, heads, width / heads])?, &[0, 2, 1, 3]))
}

/// What changes the scores.
struct Extras<'a> {
    mask: Option<&'a Tensor>,
    bias: Option<&'a Tensor>,
    /// The keys of earlier tokens, which come before every query.
    past: Option<&'a Tensor>,
}

/// The inputs are split into heads, and the result has them side by side again.
fn attend(
    call: &Call,
    queries: &Tensor,
    keys: &Tensor,
    values: &Tensor,
    extras: Extras,
) -> Result<Tensor> {
    let [batch, heads, asking, depth] = shape_of(queries)?;
    let [.., known, width] = shape_of::<4>(values)?;
    ensure!(
        keys.shape == [batch, heads, known, depth] && values.shape[..2] == [batch, heads],
        "queries of {:?} do not suit keys of {:?} and values of {:?}",
        queries.shape,
        keys.shape,
        values.shape
    );
    if queries.len() == 0 || values.len() == 0 {
        return call.unsupported("a sequence without tokens");
    }
    let shape = [batch, heads, asking, known];
    let mut scores = vec![0.0; call.reserve(&shape, 2 * size_of::<f32>())?];
    let pairs = queries.floats()?.chunks(asking * depth).zip(keys.floats()?.chunks(known * depth));
    for (scores, (queries, keys)) in scores.chunks_mut(asking * known).zip(pairs) {
        let keys = matrix(keys, [depth, known], true);
        multiply(scores, matrix(queries, [asking, depth], false), keys, 0.0)?;
    }
    let scale = call.node.float("scale").filter(|&scale| scale != 0.0);
    let scale = scale.unwrap_or((depth as f32).sqrt().recip());
    let mut scores = Tensor::new(queries.element, &shape, scores).map_floats(|x| x * scale);
    let mask =
        extras.mask.map(|mask| mask_terms(call, mask, [batch, asking, known])).transpose()?;
    for terms in extras.bias.into_iter().chain(&mask) {
        scores = combine(call, "Add", scores, terms)?;
    }
    ensure!(scores.shape == shape, "its attention bias does not suit scores of {shape:?}");

    let mut weights = scores.into_floats().unwrap_or_default();
    // A lone query comes last, and sees every key.
    if call.node.flag("unidirectional") && asking > 1 {
        let past = extras.past.and_then(|past| past.shape.iter().rev().nth(1)).unwrap_or(&0);
        if past + asking != known {
            return call.unsupported("a causal mask between two sequences");
        }
        for (row, weights) in weights.chunks_mut(known).enumerate() {
            weights[past + row % asking + 1..].fill(f32::MIN);
        }
    }
    qkernels::softmax::in_place(call.machine.cpu(), &mut weights, known, 1.0).map_err(failure)?;

    let mut y = vec![0.0; call.reserve(&[batch, heads, asking, width], size_of::<f32>())?];
    let pairs = weights.chunks(asking * known).zip(values.floats()?.chunks(known * width));
    for (y, (weights, values)) in y.chunks_mut(asking * width).zip(pairs) {
        let values = matrix(values, [known, width], false);
        multiply(y, matrix(weights, [asking, known], false), values, 0.0)?;
    }
    let y = Tensor::new(queries.element, &[batch, heads, asking, width], y);
    permuted(&y, &[0, 2, 1, 3]).reshaped(&[batch, asking, heads * width])
}

/// What a mask in any of its forms adds to the scores, in a shape that broadcasts to theirs.
fn mask_terms(call: &Call, mask: &Tensor, [batch, asking, known]: [usize; 3]) -> Result<Tensor> {
    let masked = call.node.float("mask_filter_value").unwrap_or(MASKED);
    let term = |is_seen: bool| if is_seen { 0.0 } else { masked };
    let entries = mask.integers()?;
    let (rows, terms): (usize, Vec<f32>) = match mask.shape[..] {
        // Where each sample's tokens end, and then perhaps where they start.
        [len] if len == batch || len == 2 * batch => {
            let spans = (0..batch).map(|at| *entries.get(batch + at).unwrap_or(&0)..entries[at]);
            let row =
                |span: std::ops::Range<i64>| (0..known as i64).map(move |key| span.contains(&key));
            (1, spans.flat_map(row).map(term).collect())
        }
        _ if mask.shape == [batch, known] || mask.shape == [batch, asking, known] => (
            entries.len() / (batch * known),
            entries.iter().map(|&entry| term(entry > 0)).collect(),
        ),
        _ => return call.unsupported(format!("a mask of shape {:?}", mask.shape)),
    };
    Ok(Tensor::new(Element::F32, &[batch, 1, rows, known], terms))
}
