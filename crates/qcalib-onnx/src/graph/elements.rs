//! Works out the element type of each tensor from the operators' rules.

use std::collections::HashMap;

use super::constants::constant_value;
use crate::element::Element;
use crate::proto::{GraphProto, NodeProto};

/// The element type of a node's output, given those of its inputs. For a sequence, it is that of
/// its members. Operators with subgraphs are not covered.
pub(crate) fn output_element(
    node: &NodeProto,
    index: usize,
    input: impl Fn(usize) -> Option<Element>,
) -> Option<Element> {
    use Element::{Bool, F32, I32, I64, U8};
    let named = |name| node.int(name).filter(|&code| code != 0).map(Element::from_code);
    match (node.op_type(), index) {
        ("Constant", _) => constant_value(node).map(|value| value.element()),
        ("Cast" | "BitCast", _) => named("to"),
        ("ConstantOfShape", _) => match node.attribute("value") {
            Some(value) => value.t.as_ref().map(|value| value.element()),
            None => Some(F32),
        },
        ("And" | "Or" | "Xor" | "Not" | "IsNaN" | "IsInf" | "OptionalHasElement", _)
        | ("Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual", _)
        | ("RegexFullMatch", _)
        | ("Dropout", 1) => Some(Bool),
        ("Shape" | "Size" | "ArgMax" | "ArgMin" | "NonZero" | "NonMaxSuppression", _)
        | ("SequenceLength", _)
        | ("TopK" | "MaxPool" | "Unique" | "StringSplit", 1..) => Some(I64),
        ("MatMulInteger" | "ConvInteger", _) | ("EmbedLayerNormalization", 1) => Some(I32),
        ("DynamicQuantizeLinear", 1) | ("TfIdfVectorizer" | "MatMulIntegerToFloat", _) => Some(F32),
        ("DynamicQuantizeLinear", _) => Some(U8),
        ("QuantizeLinear", _) => input(2).or(named("output_dtype")).or(Some(U8)),
        ("DequantizeLinear", _) => named("output_dtype").or(input(1)),
        ("CastLike" | "Where", _) => input(1),
        ("OneHot" | "GatherBlockQuantized" | "EmbedLayerNormalization", _) => input(2),
        ("QLinearConv" | "QLinearMatMul", _) => input(7),
        ("QGemm", _) => input(8).or(Some(F32)),
        ("QAttention", _) => input(2),
        ("EyeLike" | "RandomNormalLike" | "RandomUniformLike" | "Bernoulli", _) => {
            named("dtype").or(input(0))
        }
        ("RandomNormal" | "RandomUniform" | "SequenceEmpty", _) => named("dtype").or(Some(F32)),
        ("Multinomial", _) => named("dtype").or(Some(I32)),
        ("HannWindow" | "HammingWindow" | "BlackmanWindow" | "MelWeightMatrix", _) => {
            named("output_datatype").or(Some(F32))
        }
        ("LayerNormalization", 1..) => named("stash_type").or(Some(F32)),
        ("RMSNormalization", _) => input(1),
        _ => input(0),
    }
}

/// The element types that are known, by the tensor's name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Elements(HashMap<String, Element>);

impl Elements {
    /// Those of a graph and its subgraphs. The nodes must be in order. Outputs of functions and of
    /// unknown operators are known only if the graph declares them.
    pub(crate) fn of(graph: &GraphProto) -> Self {
        let mut elements = Self::default();
        elements.learn(graph);
        elements
    }

    pub(crate) fn get(&self, name: &str) -> Option<Element> {
        self.0.get(name).copied()
    }

    /// Adds a graph's tensors, in place of any of the same names.
    pub(crate) fn learn(&mut self, graph: &GraphProto) {
        for info in graph.value_info.iter().chain(&graph.output).chain(&graph.input) {
            self.insert(info.name(), info.tensor_type().map(|t| Element::from_code(t.elem_type())));
        }
        for tensor in &graph.initializer {
            self.insert(tensor.name(), Some(tensor.element()));
        }
        graph.node.iter().for_each(|node| self.learn_node(node));
    }

    fn learn_node(&mut self, node: &NodeProto) {
        for body in node.subgraphs() {
            // A body need not declare the types of the values that are carried into it.
            for (inner, outer) in body.input.iter().rev().zip(node.input.iter().rev()) {
                self.insert(inner.name(), self.get(outer));
            }
            self.learn(body);
        }
        for (index, name) in node.output.iter().enumerate() {
            let element = if let Some(body) = node.subgraphs().next() {
                let output = body.output.get(index + usize::from(node.is("Loop")));
                output.and_then(|output| self.get(output.name()))
            } else if node.is_standard()
                || node.domain() == "com.microsoft" && self.get(name).is_none()
            {
                output_element(node, index, |index| self.get(node.input_at(index)?))
            } else {
                None
            };
            self.insert(name, element);
        }
    }

    fn insert(&mut self, name: &str, element: Option<Element>) {
        if let Some(element) = element.filter(|&e| e != Element::Undefined && !name.is_empty()) {
            self.0.insert(name.into(), element);
        }
    }
}
