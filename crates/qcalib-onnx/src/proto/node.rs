//! A node's operator, inputs and subgraphs.

use super::messages::{GraphProto, NodeProto, OperatorSetIdProto};

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

impl OperatorSetIdProto {
    pub(crate) fn new(domain: &str, version: i64) -> Self {
        Self { domain: Some(domain.into()), version: Some(version) }
    }

    pub(crate) fn is_standard(&self) -> bool {
        is_standard(self.domain())
    }
}

impl NodeProto {
    /// A node of the standard domain, without a name.
    pub(crate) fn new(operator: &str, inputs: &[&str], outputs: &[&str]) -> Self {
        let owned = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
        let op_type = Some(operator.into());
        Self { op_type, input: owned(inputs), output: owned(outputs), ..Self::default() }
    }

    pub(crate) fn is_standard(&self) -> bool {
        is_standard(self.domain())
    }

    /// The operator, if it is one of ONNX's own, and else "".
    pub(crate) fn standard_op(&self) -> &str {
        if self.is_standard() { self.op_type() } else { "" }
    }

    /// Whether this is the given operator of ONNX's own.
    pub(crate) fn is(&self, operator: &str) -> bool {
        self.standard_op() == operator
    }

    /// `None` if the input is left out, at the end or by an empty name.
    pub(crate) fn input_at(&self, index: usize) -> Option<&str> {
        self.input.get(index).map(String::as_str).filter(|name| !name.is_empty())
    }

    pub(crate) fn output_at(&self, index: usize) -> Option<&str> {
        self.output.get(index).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// The outputs that are not left out.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = &str> {
        self.output.iter().map(String::as_str).filter(|name| !name.is_empty())
    }

    /// Leaves out any inputs before `index` that the node lacks.
    pub(crate) fn set_input(&mut self, index: usize, name: impl Into<String>) {
        if self.input.len() <= index {
            self.input.resize(index + 1, String::new());
        }
        self.input[index] = name.into();
    }

    /// What to call the node: its name or, since names are optional, its first output.
    pub(crate) fn label(&self) -> &str {
        if self.name().is_empty() { self.outputs().next().unwrap_or_default() } else { self.name() }
    }

    pub(crate) fn subgraphs(&self) -> impl Iterator<Item = &GraphProto> {
        self.attribute.iter().flat_map(|each| each.g.as_deref().into_iter().chain(&each.graphs))
    }

    pub(crate) fn subgraphs_mut(&mut self) -> impl Iterator<Item = &mut GraphProto> {
        let attributes = self.attribute.iter_mut();
        attributes.flat_map(|each| each.g.as_deref_mut().into_iter().chain(&mut each.graphs))
    }
}
