//! Builds small ONNX models for tests.
//!
//! ```
//! use testkit::onnx::{FLOAT, Graph};
//!
//! let bytes = Graph::new()
//!     .input("x", FLOAT, "n,2")
//!     .floats("w", &[2, 2], &[1.0, 2.0, 3.0, 4.0])
//!     .node("Gemm", "x w", "y")
//!     .int("transB", 1)
//!     .output("y", FLOAT, "n,2")
//!     .bytes();
//! ```

mod outline;
#[allow(dead_code)]
#[path = "../../qcalib-onnx/src/proto/mod.rs"]
mod proto;

use bytemuck::Pod;
pub use outline::{Node, Outline};
use prost::Message;
use proto::{
    AttributeProto, Dimension, Entry, FunctionProto, GraphProto, ModelProto, NodeProto,
    OperatorSetIdProto, TensorProto, TensorShapeProto, ValueInfoProto,
};

macro_rules! element_codes {
    ($($name:ident = $code:literal),*) => {$(
        /// ONNX's code for this element type.
        pub const $name: i32 = $code;
    )*};
}
element_codes! {
    FLOAT = 1, UINT8 = 2, INT8 = 3, UINT16 = 4, INT16 = 5, INT32 = 6, INT64 = 7, BOOL = 9,
    FLOAT16 = 10, DOUBLE = 11, UINT4 = 21, INT4 = 22
}

/// A model, a subgraph or a function's body. Attributes go to the node that was added last.
#[derive(Clone, Debug)]
pub struct Graph {
    graph: GraphProto,
    model: ModelProto,
}

impl Default for Graph {
    fn default() -> Self {
        Self::new()
    }
}

impl Graph {
    /// An empty graph, of opset 17 and IR version 8.
    pub fn new() -> Self {
        let graph = GraphProto { name: Some("test".into()), ..GraphProto::default() };
        Self { graph, model: ModelProto::default() }.opset(17).ir_version(8)
    }

    /// Sets the version of ONNX's own operators.
    pub fn opset(self, version: i64) -> Self {
        self.import("", version)
    }

    /// Sets the version of the file format.
    pub fn ir_version(mut self, version: i64) -> Self {
        self.model.ir_version = Some(version);
        self
    }

    /// Adds an entry to the model's metadata.
    pub fn metadata(mut self, key: &str, value: &str) -> Self {
        self.model.metadata_props.push(entry((key, value)));
        self
    }

    /// Adds an input. A shape reads `"n,2"`; it is `""` for a scalar and `"*"` for any rank.
    pub fn input(mut self, name: &str, element: i32, shape: &str) -> Self {
        self.graph.input.push(port(name, element, shape));
        self
    }

    /// Adds an output, with a shape as for [`Self::input`].
    pub fn output(mut self, name: &str, element: i32, shape: &str) -> Self {
        self.graph.output.push(port(name, element, shape));
        self
    }

    /// Adds an initializer whose bytes are those of `values`.
    pub fn stored<T: Pod>(
        mut self,
        name: &str,
        element: i32,
        shape: &[usize],
        values: &[T],
    ) -> Self {
        self.graph.initializer.push(tensor(name, element, shape, values));
        self
    }

    /// Adds an initializer of `FLOAT`.
    pub fn floats(self, name: &str, shape: &[usize], values: &[f32]) -> Self {
        self.stored(name, FLOAT, shape, values)
    }

    /// Adds an initializer of `INT64`.
    pub fn integers(self, name: &str, shape: &[usize], values: &[i64]) -> Self {
        self.stored(name, INT64, shape, values)
    }

    /// Takes away an initializer's bytes, and says where they are: `location`, `offset`, `length`.
    pub fn external(mut self, name: &str, entries: &[(&str, &str)]) -> Self {
        let tensor = self.graph.initializer.iter_mut().find(|tensor| tensor.name() == name);
        let tensor = tensor.expect("an initializer of this name");
        (tensor.raw_data, tensor.data_location) = (None, Some(1));
        tensor.external_data = entries.iter().copied().map(entry).collect();
        self
    }

    /// Adds a node. Spaces part the names, and `_` leaves one out. An operator of another domain
    /// is written `com.microsoft:Gelu`.
    pub fn node(mut self, operator: &str, inputs: &str, outputs: &str) -> Self {
        let (domain, operator) = match operator.split_once(':') {
            Some((domain, operator)) => (Some(domain), operator),
            None => (None, operator),
        };
        let node = NodeProto::new(operator, &names(inputs), &names(outputs));
        self.graph.node.push(NodeProto { domain: domain.map(String::from), ..node });
        domain.into_iter().fold(self, |graph, domain| graph.import(domain, 1))
    }

    /// Names the last node.
    pub fn named(mut self, name: &str) -> Self {
        self.last().name = Some(name.into());
        self
    }

    /// Sets an attribute to an integer.
    pub fn int(self, name: &str, value: i64) -> Self {
        self.attribute(name, value)
    }

    /// Sets an attribute to a list of integers.
    pub fn ints(self, name: &str, values: &[i64]) -> Self {
        self.attribute(name, values.to_vec())
    }

    /// Sets an attribute to a float.
    pub fn float(self, name: &str, value: f32) -> Self {
        self.attribute(name, value)
    }

    /// Sets an attribute to a list of floats.
    pub fn float_list(self, name: &str, values: &[f32]) -> Self {
        self.attribute(name, values.to_vec())
    }

    /// Sets an attribute to a string.
    pub fn text(self, name: &str, value: &str) -> Self {
        self.attribute(name, value)
    }

    /// Sets the attribute `value` to a tensor, as `Constant` and `ConstantOfShape` take it.
    pub fn value<T: Pod>(self, element: i32, shape: &[usize], values: &[T]) -> Self {
        self.attribute("value", tensor("", element, shape, values))
    }

    /// Sets an attribute to a subgraph.
    pub fn subgraph(self, name: &str, body: Self) -> Self {
        self.attribute(name, body.graph)
    }

    /// In a function's body, gives the attribute that was set last the value of the caller's.
    pub fn referring_to(mut self, outer: &str) -> Self {
        let last = self.last().attribute.last_mut().expect("an attribute");
        let (name, r#type) = (last.name.take(), last.r#type);
        *last = AttributeProto {
            name,
            r#type,
            ref_attr_name: Some(outer.into()),
            ..Default::default()
        };
        self
    }

    /// Defines a function, which nodes call as `local:NAME`.
    pub fn function(mut self, name: &str, body: Self) -> Self {
        let names =
            |ports: &[ValueInfoProto]| ports.iter().map(|port| port.name().into()).collect();
        let attributes = body.graph.node.iter().flat_map(|node| &node.attribute);
        self.model.functions.push(FunctionProto {
            name: Some(name.into()),
            domain: Some("local".into()),
            input: names(&body.graph.input),
            output: names(&body.graph.output),
            attribute: attributes.filter_map(|each| each.ref_attr_name.clone()).collect(),
            node: body.graph.node,
            opset_import: body.model.opset_import,
            ..FunctionProto::default()
        });
        self
    }

    /// The model's file.
    pub fn bytes(self) -> Vec<u8> {
        ModelProto { graph: Some(self.graph), ..self.model }.encode_to_vec()
    }

    fn import(mut self, domain: &str, version: i64) -> Self {
        self.model.opset_import.retain(|set| set.domain() != domain);
        self.model.opset_import.push(OperatorSetIdProto::new(domain, version));
        self
    }

    fn last(&mut self) -> &mut NodeProto {
        self.graph.node.last_mut().expect("a node")
    }

    fn attribute(mut self, name: &str, value: impl Into<AttributeProto>) -> Self {
        self.last().set(name, value);
        self
    }
}

fn names(list: &str) -> Vec<&str> {
    list.split_whitespace().map(|name| if name == "_" { "" } else { name }).collect()
}

fn entry((key, value): (&str, &str)) -> Entry {
    Entry { key: Some(key.into()), value: Some(value.into()) }
}

fn port(name: &str, element: i32, shape: &str) -> ValueInfoProto {
    let dims = shape.split_terminator(',').map(str::trim).map(|extent| Dimension {
        dim_value: extent.parse().ok(),
        dim_param: extent.parse::<i64>().is_err().then(|| extent.into()),
        denotation: None,
    });
    let shape = (shape != "*").then(|| TensorShapeProto { dim: dims.collect() });
    ValueInfoProto::tensor(name, element, shape)
}

fn tensor<T: Pod>(name: &str, element: i32, shape: &[usize], values: &[T]) -> TensorProto {
    TensorProto {
        name: Some(name.into()),
        data_type: Some(element),
        dims: shape.iter().map(|&extent| extent as i64).collect(),
        raw_data: Some(bytemuck::cast_slice(values).to_vec().into()),
        ..TensorProto::default()
    }
}
