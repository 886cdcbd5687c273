//! Turns an `f16` model into an `f32` one with the same inputs and outputs.
//!
//! Q/DQ nodes take `f16` only from opset 19 on, and CPUs compute in `f32` anyway.

use std::collections::HashMap;
use std::mem::take;

use half::f16;

use crate::element::Element;
use crate::error::Result;
use crate::graph::{Editor, rename};
use crate::proto::{GraphProto, ModelProto, NodeProto, ValueInfoProto};
use crate::tensor::Tensor;

fn code(element: Element) -> i64 {
    element.code().into()
}

pub(super) fn widen(proto: &mut ModelProto) -> Result<()> {
    proto.visit_tensors(&mut |stored| {
        if stored.element() == Element::F16 {
            *stored =
                Tensor { element: Element::F32, ..stored.to_tensor()? }.to_proto(stored.name());
        }
        Ok(())
    })?;
    let graph = proto.main_mut();
    widen_types(graph);

    let mut editor = Editor::of(graph);
    let halves = |ports: &[ValueInfoProto]| -> Vec<String> {
        let is_half = |port: &&ValueInfoProto| {
            port.tensor_type().is_some_and(|tensor| tensor.elem_type() == Element::F16.code())
        };
        ports.iter().filter(is_half).map(|port| port.name().into()).collect()
    };
    let (inputs, outputs) = (halves(&graph.input), halves(&graph.output));
    let mut wide = HashMap::new();
    for name in &inputs {
        wide.insert(name.clone(), editor.cast(name, &format!("{name}_f32")));
    }
    let mut casts = Vec::new();
    for name in outputs.iter().filter(|name| !inputs.contains(name)) {
        let inner = editor.fresh(&format!("{name}_f32"));
        casts.push(NodeProto::new("Cast", &[&inner], &[name]).with("to", code(Element::F16)));
        wide.insert(name.clone(), inner);
    }
    rename(&mut graph.node, &wide);
    for stored in &mut graph.initializer {
        stored.name = wide.get(stored.name()).cloned().or(stored.name.take());
    }
    graph.value_info.retain(|info| !wide.contains_key(info.name()));
    take(&mut graph.node).into_iter().chain(casts).for_each(|node| editor.push(node));
    editor.finish(graph);
    Ok(())
}

/// Everywhere but in this graph's own inputs and outputs.
fn widen_types(graph: &mut GraphProto) {
    let widen_info = |info: &mut ValueInfoProto| {
        let tensor = info.r#type.as_mut().and_then(|declared| declared.tensor_type.as_mut());
        if let Some(tensor) = tensor.filter(|tensor| tensor.elem_type() == Element::F16.code()) {
            tensor.elem_type = Some(Element::F32.code());
        }
    };
    graph.value_info.iter_mut().for_each(widen_info);
    for node in &mut graph.node {
        for attribute in ["to", "dtype", "output_datatype"] {
            if node.is_standard() && node.int(attribute) == Some(code(Element::F16)) {
                node.set(attribute, code(Element::F32));
            }
        }
        for body in node.subgraphs_mut() {
            body.input.iter_mut().chain(&mut body.output).for_each(widen_info);
            widen_types(body);
        }
    }
}

/// Stores the larger tensors that were widened, and have not changed since, as `f16` again.
pub(super) fn narrow_constants(graph: &mut GraphProto) -> Result<()> {
    /// A smaller one is not worth a `Cast`.
    const FEWEST: usize = 1024;
    let mut editor = Editor::of(graph);
    for stored in take(&mut graph.initializer) {
        let tensor = (stored.element() == Element::F32).then(|| stored.to_tensor()).transpose()?;
        let is_half = |tensor: &Tensor| {
            let values = tensor.as_floats().unwrap_or_default();
            values.len() >= FEWEST && values.iter().all(|&x| f16::from_f32(x).to_f32() == x)
        };
        let Some(tensor) = tensor.filter(is_half) else {
            graph.initializer.push(stored);
            continue;
        };
        let wish = format!("{}_f16", stored.name());
        let half = editor.constant(&wish, &Tensor { element: Element::F16, ..tensor });
        editor.push(
            NodeProto::new("Cast", &[&half], &[stored.name()]).with("to", code(Element::F32)),
        );
    }
    take(&mut graph.node).into_iter().for_each(|node| editor.push(node));
    editor.finish(graph);
    Ok(())
}
