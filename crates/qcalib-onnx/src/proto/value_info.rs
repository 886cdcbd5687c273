//! The declared type of an input or output.

use super::messages::{TensorShapeProto, TensorType, TypeProto, ValueInfoProto};

impl ValueInfoProto {
    /// A name alone, of any type.
    pub(crate) fn named(name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }

    pub(crate) fn tensor(name: &str, element: i32, shape: Option<TensorShapeProto>) -> Self {
        let tensor_type = Some(TensorType { elem_type: Some(element), shape });
        Self {
            r#type: Some(TypeProto { tensor_type, ..TypeProto::default() }),
            ..Self::named(name)
        }
    }

    pub(crate) fn tensor_type(&self) -> Option<&TensorType> {
        self.r#type.as_ref()?.tensor_type.as_ref()
    }
}
