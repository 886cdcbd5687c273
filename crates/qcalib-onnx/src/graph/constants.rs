//! The value of a `Constant` node, in any of its forms.

use crate::element::Element;
use crate::proto::{NodeProto, TensorProto};
use crate::tensor::Tensor;

/// The node's value as an initializer of its output's name. `None` if it is another operator, is
/// sparse, or takes its value from a function's attribute.
pub(crate) fn constant_value(node: &NodeProto) -> Option<TensorProto> {
    let (name, [value]) = (node.output_at(0)?, &node.attribute[..]) else { return None };
    if !node.is("Constant") || !value.ref_attr_name().is_empty() {
        return None;
    }
    let strings = |shape: &[usize], string_data| TensorProto {
        raw_data: None,
        string_data,
        ..TensorProto::from_raw(name, Element::String, shape, Vec::new())
    };
    let floats = |shape: &[usize], values| Tensor::new(Element::F32, shape, values).to_proto(name);
    Some(match value.name() {
        "value" => TensorProto { name: Some(name.into()), ..value.t.as_deref()?.clone() },
        "value_float" => floats(&[], vec![value.f()]),
        "value_floats" => floats(&[value.floats.len()], value.floats.clone()),
        "value_int" => Tensor::new(Element::I64, &[], vec![value.i()]).to_proto(name),
        "value_ints" => Tensor::list(&value.ints).to_proto(name),
        "value_string" => strings(&[], vec![value.s().into()]),
        "value_strings" => strings(&[value.strings.len()], value.strings.clone()),
        _ => return None,
    })
}
