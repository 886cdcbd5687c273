//! A model's inputs and outputs, as it declares them.

use std::fmt;

use crate::element::Element;
use crate::proto::ValueInfoProto;

/// One input or output of a model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// The tensor's name.
    pub name: String,
    /// [`Element::Undefined`] if it is not declared, or is not a tensor.
    pub element: Element,
    /// `None` if even the rank is open.
    pub shape: Option<Vec<Extent>>,
}

/// The declared length of one axis. It prints as its number or name, so a shape reads `[n, 2]`.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// Always this long.
    Fixed(usize),
    /// Any length. The name is `?` if the model gives none.
    Free(String),
}

impl fmt::Debug for Extent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fixed(extent) => extent.fmt(f),
            Self::Free(name) => f.write_str(name),
        }
    }
}

impl Port {
    pub(crate) fn new(info: &ValueInfoProto) -> Self {
        let tensor = info.tensor_type();
        let shape = tensor.and_then(|tensor| tensor.shape.as_ref()).map(|shape| {
            let extents = shape.dim.iter().map(|dim| match dim.dim_value.map(usize::try_from) {
                Some(Ok(extent)) => Extent::Fixed(extent),
                _ => Extent::Free(dim.dim_param.clone().unwrap_or_else(|| "?".into())),
            });
            extents.collect()
        });
        let element = Element::from_code(tensor.map_or(0, |tensor| tensor.elem_type()));
        Self { name: info.name().into(), element, shape }
    }

    /// Whether a tensor of this shape has the declared rank and fixed extents.
    pub fn takes_shape(&self, shape: &[usize]) -> bool {
        let agrees = |(expected, found): (&Extent, &usize)| match expected {
            Extent::Fixed(extent) => extent == found,
            Extent::Free(_) => true,
        };
        self.shape.as_ref().is_none_or(|expected| {
            expected.len() == shape.len() && expected.iter().zip(shape).all(agrees)
        })
    }
}
