//! A node's attributes: reading, setting and removing them by name.

use super::messages::{AttributeProto, GraphProto, NodeProto, TensorProto};

macro_rules! attribute_from {
    ($($value:ident: $type:ty => $kind:literal, $field:ident: $stored:expr;)*) => {$(
        impl From<$type> for AttributeProto {
            fn from($value: $type) -> Self {
                Self { r#type: Some($kind), $field: $stored, ..Self::default() }
            }
        }
    )*};
}

attribute_from! {
    value: f32 => 1, f: Some(value);
    value: i64 => 2, i: Some(value);
    value: &str => 3, s: Some(value.into());
    value: TensorProto => 4, t: Some(value.into());
    value: GraphProto => 5, g: Some(value.into());
    values: Vec<f32> => 6, floats: values;
    values: Vec<i64> => 7, ints: values;
    values: &[&str] => 8, strings: values.iter().map(|&value| value.into()).collect();
}

impl NodeProto {
    pub(crate) fn attribute(&self, name: &str) -> Option<&AttributeProto> {
        self.attribute.iter().find(|attribute| attribute.name() == name)
    }

    pub(crate) fn int(&self, name: &str) -> Option<i64> {
        self.attribute(name).map(AttributeProto::i)
    }

    /// Whether an integer attribute is there and is not 0.
    pub(crate) fn flag(&self, name: &str) -> bool {
        self.int(name).is_some_and(|value| value != 0)
    }

    pub(crate) fn ints(&self, name: &str) -> Option<&[i64]> {
        self.attribute(name).map(|attribute| &attribute.ints[..])
    }

    pub(crate) fn float(&self, name: &str) -> Option<f32> {
        self.attribute(name).map(AttributeProto::f)
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.attribute(name).map(|attribute| str::from_utf8(attribute.s()).unwrap_or("\u{fffd}"))
    }

    pub(crate) fn subgraph(&self, name: &str) -> Option<&GraphProto> {
        self.attribute(name)?.g.as_deref()
    }

    /// Adds the attribute, or replaces the one of this name.
    pub(crate) fn set(&mut self, name: &str, value: impl Into<AttributeProto>) {
        let value = AttributeProto { name: Some(name.into()), ..value.into() };
        match self.attribute.iter_mut().find(|attribute| attribute.name() == name) {
            Some(attribute) => *attribute = value,
            None => self.attribute.push(value),
        }
    }

    pub(crate) fn with(mut self, name: &str, value: impl Into<AttributeProto>) -> Self {
        self.set(name, value);
        self
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<AttributeProto> {
        let index = self.attribute.iter().position(|attribute| attribute.name() == name)?;
        Some(self.attribute.remove(index))
    }
}
