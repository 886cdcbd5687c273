//! Sequences of tensors, and optional values.

use super::call::{Call, extents, position};
use super::movement::{concat, parts};
use super::value::Value;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

pub(super) fn has_element(call: &mut Call) -> Result<Tensor> {
    let is_there = !matches!(call.inputs.first(), None | Some(Value::Absent));
    Ok(Tensor::new(Element::Bool, &[], vec![u8::from(is_there)]))
}

pub(super) fn construct(call: &mut Call) -> Result<Vec<Value>> {
    Ok(vec![Value::Sequence(call.inputs.drain(..).map(Value::into_tensor).collect::<Result<_>>()?)])
}

pub(super) fn split(call: &mut Call) -> Result<Vec<Value>> {
    let x = call.input(0)?;
    let axis = call.axis(0, x.shape.len())?;
    let extent = call.reserve(&[x.shape[axis]], size_of::<Tensor>())?;
    let lengths = match call.optional(1) {
        Some(each) if each.shape.is_empty() => {
            let each = extents(&each.integers()?)?[0];
            ensure!(each > 0, "parts of length 0");
            (0..extent).step_by(each).map(|start| each.min(extent - start)).collect()
        }
        Some(lengths) => extents(&lengths.integers()?)?,
        None => vec![1; extent],
    };
    let mut members = parts(x, axis, &lengths)?;
    if call.optional(1).is_none() && call.node.int("keepdims") == Some(0) {
        members.iter_mut().for_each(|member| _ = member.shape.remove(axis));
    }
    Ok(vec![Value::Sequence(members)])
}

/// The operators whose first input is a sequence.
pub(super) fn on_sequence(call: &mut Call) -> Result<Vec<Value>> {
    let Some(Value::Sequence(mut members)) = call.inputs.first_mut().map(std::mem::take) else {
        return call.unsupported("an input that is not a sequence of tensors");
    };
    let len = members.len();
    let index = |input, default: i64| call.optional(input).map_or(Ok(default), Tensor::integer);
    Ok(vec![match call.node.op_type() {
        "SequenceLength" => Tensor::new(Element::I64, &[], vec![len as i64]).into(),
        "SequenceAt" => members.swap_remove(position(call.input(1)?.integer()?, len)?).into(),
        "SequenceErase" => {
            members.remove(position(index(1, -1)?, len)?);
            Value::Sequence(members)
        }
        "SequenceInsert" => {
            let at = index(2, len as i64)?;
            members.insert(
                if at == len as i64 { len } else { position(at, len)? },
                call.input(1)?.clone(),
            );
            Value::Sequence(members)
        }
        _ => concat(
            call.machine,
            &members,
            call.node.int("axis").unwrap_or(0),
            call.node.flag("new_axis"),
        )?
        .into(),
    }])
}
