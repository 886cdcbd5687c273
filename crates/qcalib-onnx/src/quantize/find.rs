//! Finds a model's layers.

use std::collections::HashMap;

use qcalib::Axis;

use super::flow::{Flow, Kept, per_channel};
use super::layer::{Kind, Layer, Place, Window};
use crate::element::Element;
use crate::error::{Error, Result};
use crate::proto::{GraphProto, NodeProto, TensorProto};

/// The stored tensors of a graph, and of those around it.
type Scopes<'a> = Vec<HashMap<&'a str, &'a TensorProto>>;

/// In the order of the nodes. Weights must be initializers, and each `Gemm` plain.
pub(super) fn layers(graph: &GraphProto, kept: &Kept) -> Result<Vec<Layer>> {
    let flow = Flow::of(graph, kept);
    let mut finder = Finder { flow: &flow, scopes: Vec::new(), nested: 0, found: Vec::new() };
    finder.visit(graph)?;
    let (mut layers, mut uses) = (finder.found, HashMap::new());
    for layer in &mut layers {
        while let Some(count) = uses.get_mut(&layer.name) {
            *count += 1;
            layer.name = format!("{} ({count})", layer.name);
        }
        uses.insert(layer.name.clone(), 1);
    }
    tie(&mut layers);
    Ok(layers)
}

struct Finder<'a> {
    flow: &'a Flow<'a>,
    scopes: Scopes<'a>,
    nested: usize,
    found: Vec<Layer>,
}

impl<'a> Finder<'a> {
    fn visit(&mut self, graph: &'a GraphProto) -> Result<()> {
        self.scopes.push(graph.initializer.iter().map(|tensor| (tensor.name(), tensor)).collect());
        for (index, node) in graph.node.iter().enumerate() {
            let is_nested = self.scopes.len() > 1;
            let place = if is_nested { Place::Nested(self.nested) } else { Place::Main(index) };
            self.nested += usize::from(is_nested);
            self.found.extend(self.layer(node, place)?);
            node.subgraphs().try_for_each(|body| self.visit(body))?;
        }
        self.scopes.pop();
        Ok(())
    }

    fn stored(&self, node: &NodeProto, slot: usize) -> Option<&'a TensorProto> {
        let name = node.input_at(slot)?;
        self.scopes.iter().rev().find_map(|scope| scope.get(name).copied())
    }

    fn layer(&self, node: &NodeProto, place: Place) -> Result<Option<Layer>> {
        let (weight_slot, stored) = match (self.stored(node, 0), self.stored(node, 1)) {
            (None, Some(stored)) => (1, stored),
            (Some(stored), None) => (0, stored),
            _ => return Ok(None),
        };
        let (shape, rank) = (stored.shape()?, stored.dims.len());
        let left = Kind::Other("its weights are the left operand, which has no integer kernel");
        let (mut kind, output_axis) = match (node.standard_op(), weight_slot, rank) {
            _ if !stored.element().is_float() || shape.contains(&0) => return Ok(None),
            ("Conv", 1, 3..) => (Kind::Convolution(window(node, &shape[2..])?), 0),
            ("ConvTranspose", 1, 3..) if node.int("group").unwrap_or(1) == 1 => {
                (Kind::Transposed, 1)
            }
            ("ConvTranspose", 1, 3..) => (Kind::Other("it is both grouped and transposed"), 0),
            ("Gemm", 1, 2) => (Kind::Product, usize::from(!node.flag("transB"))),
            ("Gemm", 0, 2) => (left, usize::from(node.flag("transA"))),
            ("MatMul", 1, 2) => (Kind::Product, 1),
            ("MatMul", 0, 2..) => (left, rank - 2),
            ("MatMul", 1, 3..) => (Kind::Other("its weights are a stack of matrices"), rank - 1),
            ("Gather", 0, 2) if matches!(node.int("axis"), None | Some(0 | -2)) => (Kind::Table, 0),
            _ => return Ok(None),
        };
        let (Some(input), Some(output)) = (node.input_at(1 - weight_slot), node.output_at(0))
        else {
            return Ok(None);
        };
        if matches!(place, Place::Nested(_)) {
            kind = Kind::Other("it is inside an If, Loop or Scan");
        }
        let (element, outputs) = (stored.element(), shape[output_axis]);
        let groups = if matches!(kind, Kind::Convolution(_)) { node.int("group") } else { None };
        let groups = usize::try_from(groups.unwrap_or(1)).ok();
        let groups = groups.filter(|&groups| groups > 0 && outputs.is_multiple_of(groups));
        let groups = groups.ok_or_else(|| failed(node, "its groups do not fit its weights"))?;
        let mut bias_slot = None;
        let mut bias = Vec::new();
        if let (Place::Main(index), Kind::Product | Kind::Convolution(_) | Kind::Transposed) =
            (place, &kind)
        {
            match self.bias(node, index, outputs) {
                Some((slot, values)) => (bias_slot, bias) = (Some(slot), values),
                None if node.is("MatMul") => {}
                None => kind = Kind::Other("its bias is not a stored list"),
            }
        }
        Ok(Some(Layer {
            name: node.label().into(),
            operator: node.op_type().into(),
            untouchable: match element {
                _ if self.flow.is_kept(node) => Some("--keep-float names it".into()),
                Element::F32 => None,
                _ => Some(format!("its weights are {element}")),
            },
            input: input.into(),
            output: output.into(),
            weights: stored.to_tensor()?,
            axis: Axis::of(&shape, output_axis).map_err(|e| failed(node, e.to_string()))?,
            takes_bias: bias_slot.is_some(),
            tie: None,
            kind,
            groups,
            bias,
            output_axis,
            place,
            weight_slot,
            bias_slot,
        }))
    }

    /// Where the bias is or would go, and its values.
    fn bias(
        &self,
        node: &NodeProto,
        index: usize,
        outputs: usize,
    ) -> Option<((usize, usize), Vec<f32>)> {
        let (place, values) = if node.is("MatMul") {
            let (index, add) = self.flow.sole_reader(node.output_at(0)?)?;
            let (slot, values) = self.flow.constant_operand(add).filter(|_| add.is("Add"))?;
            ((index, slot), values)
        } else if node.input_at(2).is_none() {
            return Some(((index, 2), Vec::new()));
        } else {
            ((index, 2), self.flow.floats(node, 2)?)
        };
        Some((place, per_channel(&values, 1, 0, outputs)?))
    }
}

fn window(node: &NodeProto, size: &[usize]) -> Result<Window> {
    let list = |name: &str, len: usize, least: i64| match node.ints(name) {
        None | Some([]) => Ok(vec![least as usize; len]),
        Some(values)
            if values.len() == len && values.iter().all(|x| (least..1 << 31).contains(x)) =>
        {
            Ok(values.iter().map(|&value| value as usize).collect())
        }
        Some(values) => Err(failed(node, format!("its {name} cannot be {values:?}"))),
    };
    Ok(Window {
        size: size.into(),
        strides: list("strides", size.len(), 1)?,
        dilations: list("dilations", size.len(), 1)?,
        pads: list("pads", 2 * size.len(), 0)?,
        auto_pad: node.text("auto_pad").unwrap_or_default().into(),
    })
}

/// Weights are compared by value, since exporters store a tied head as a transposed copy.
fn tie(layers: &mut [Layer]) {
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for index in 0..layers.len() {
        let layer = &layers[index];
        if layer.untouchable.is_some() {
            continue;
        }
        let (outputs, inputs) = (layer.axis.extent(), layer.inputs());
        let sample = |at: usize| {
            layer.values()[layer.index_of(at * (outputs - 1) / 7, at * (inputs - 1) / 7)]
        };
        let key = (outputs, inputs, std::array::from_fn::<_, 8, _>(|at| sample(at).to_bits()));
        let earlier = alike.entry(key).or_default();
        match earlier.iter().find(|&&first| are_same(&layers[first], layer)) {
            Some(&first) => (layers[first].tie, layers[index].tie) = (Some(first), Some(first)),
            None => earlier.push(index),
        }
    }
}

fn are_same(a: &Layer, b: &Layer) -> bool {
    let (a_values, b_values, shape) = (a.values(), b.values(), a.weights.shape());
    if a.output_axis == b.output_axis {
        return a.weights == b.weights && a.groups == b.groups && a.positions() == b.positions();
    }
    let (&[rows, columns], 2) = (shape, b.weights.shape().len()) else { return false };
    // In strips, so that the transposed one is read along its cache lines too.
    (0..rows).step_by(16).all(|top| {
        let same = |column: usize| {
            let rows = top..rows.min(top + 16);
            let down = a_values[top * columns + column..].iter().step_by(columns);
            down.zip(&b_values[column * shape[0]..][rows]).all(|(a, b)| a == b)
        };
        (0..columns).all(same)
    })
}

fn failed(node: &NodeProto, cause: impl Into<String>) -> Error {
    Error::Invalid(cause.into()).at(node)
}
