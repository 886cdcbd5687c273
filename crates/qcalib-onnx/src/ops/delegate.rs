//! Hands one node to rten, as a model of that node alone.

use std::sync::{Arc, OnceLock};

use prost::Message;
use rten::{ModelOptions, ValueOrView, ValueView};
use rten_tensor::{Layout, TensorView};

use super::machine::Machine;
use super::value::Value;
use crate::element::Element;
use crate::error::{Error, Result, catch_panic};
use crate::graph::output_element;
use crate::proto::{GraphProto, ModelProto, NodeProto, OperatorSetIdProto, ValueInfoProto};
use crate::tensor::{Data, Tensor};

/// The loaded node, or why rten refuses it.
#[derive(Default)]
pub(super) struct Delegate(OnceLock<Result<Box<rten::Model>, String>>);

impl Delegate {
    pub(super) fn load(&self, node: &NodeProto) -> Result<&rten::Model> {
        let loaded = self.0.get_or_init(|| catch_panic(|| load(node)).flatten());
        loaded.as_deref().map_err(|cause| Error::unsupported(node, cause))
    }

    /// Inputs that nothing else shares may be overwritten.
    pub(super) fn run(
        &self,
        node: &NodeProto,
        mut inputs: Vec<Value>,
        machine: Machine,
    ) -> Result<Vec<Value>> {
        let model = self.load(node)?;
        let element_of = |input: &Value| input.tensor().map(Tensor::element);
        let elements = Vec::from_iter(inputs.iter().map(element_of));
        let present = inputs.iter_mut().zip(&node.input).filter(|(_, name)| !name.is_empty());
        let fed =
            present.zip(model.input_ids()).map(|((input, _), &id)| Ok((id, lend(node, input)?)));
        let options = rten::RunOptions::default().with_thread_pool(Some(Arc::clone(machine.pool)));
        let fed = fed.collect::<Result<_>>()?;
        let run = || model.run(fed, model.output_ids(), Some(options));
        let mut outputs = in_rten(node, run)?.into_iter();
        let typed = (0..node.output.len()).map(|index| {
            let Some(output) = node.output_at(index).and_then(|_| outputs.next()) else {
                return Ok(Value::Absent);
            };
            let element = output_element(node, index, |input| *elements.get(input)?);
            let element = element.unwrap_or(Element::Undefined);
            let typed = adopt(output, element).map(Value::from);
            typed.ok_or_else(|| Error::unsupported(node, format!("an output of type {element}")))
        });
        typed.collect()
    }
}

fn load(node: &NodeProto) -> Result<Box<rten::Model>, String> {
    thread_local! {
        static OPTIONS: ModelOptions = ModelOptions::with_all_ops().enable_optimization(false).clone();
    }
    let renamed = |names: &[String], prefix: &str| {
        let names = names.iter().enumerate();
        let mut names = Vec::from_iter(names.map(|(index, name)| {
            if name.is_empty() { String::new() } else { format!("{prefix} {index}") }
        }));
        while names.pop_if(|name| name.is_empty()).is_some() {}
        let ports = names.iter().filter(|name| !name.is_empty());
        (ports.map(|name| ValueInfoProto::named(name)).collect(), names)
    };
    let ((inputs, input), (outputs, output)) =
        (renamed(&node.input, "input"), renamed(&node.output, "output"));
    let node = NodeProto { input, output, name: node.op_type.clone(), ..node.clone() };
    let graph =
        GraphProto { node: vec![node], input: inputs, output: outputs, ..Default::default() };
    let model = ModelProto {
        ir_version: Some(10),
        opset_import: vec![OperatorSetIdProto::new("", 21)],
        graph: Some(graph),
        ..Default::default()
    };
    let loaded = OPTIONS.with(|options| options.load(model.encode_to_vec()));
    loaded.map(Box::new).map_err(|error| error.to_string())
}

/// Calls into rten, whose errors and panics alike say that it will not compute the node.
pub(super) fn in_rten<T, E: ToString>(
    node: &NodeProto,
    call: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let outcome = catch_panic(call).map_err(|cause| Error::declined(node, cause))?;
    outcome.map_err(|error| Error::declined(node, error))
}

/// rten computes with f32 and i32, and has 8-bit integers only as codes.
fn lend<'a>(node: &NodeProto, input: &'a mut Value) -> Result<ValueOrView<'a>> {
    let mut tensor = std::mem::take(input).into_tensor()?;
    if let Data::F32(buffer) = tensor.data {
        match buffer.into_unique() {
            Ok(values) => return Ok(rten_tensor::Tensor::from_data(&tensor.shape, values).into()),
            Err(shared) => tensor.data = Data::F32(shared),
        }
    }
    *input = tensor.into();
    let Value::Tensor(tensor) = &*input else { unreachable!("it was just put there") };
    let (shape, takes_codes) = (&tensor.shape[..], node.op_type().contains("Quantize"));
    let view: ValueView = match &tensor.data {
        Data::F32(values) => TensorView::from_data(shape, &values[..]).into(),
        Data::I32(values) => TensorView::from_data(shape, &values[..]).into(),
        Data::I8(values) if takes_codes => TensorView::from_data(shape, &values[..]).into(),
        Data::U8(values) if takes_codes => TensorView::from_data(shape, &values[..]).into(),
        _ => {
            let narrow = |&value: &i64| {
                let cause = || format!("expected integers that fit in i32, found {value}");
                i32::try_from(value).map_err(|_| Error::unsupported(node, cause()))
            };
            let values: Result<Vec<_>> = tensor.integers()?.iter().map(narrow).collect();
            return Ok(rten_tensor::Tensor::from_data(shape, values?).into());
        }
    };
    Ok(view.into())
}

fn adopt(output: rten::Value, element: Element) -> Option<Tensor> {
    match output {
        rten::Value::FloatTensor(tensor) if element.is_float() => Some(Tensor {
            element,
            shape: tensor.shape().to_vec(),
            data: tensor.into_data().into(),
        }),
        rten::Value::Int32Tensor(tensor) if element.is_integer() => {
            let shape = tensor.shape().to_vec();
            Some(Tensor::wrapping(element, &shape, tensor.into_data().into_iter().map(i64::from)))
        }
        _ => None,
    }
}
