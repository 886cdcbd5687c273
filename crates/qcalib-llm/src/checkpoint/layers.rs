//! Tells the linear layers of a checkpoint.
//!
//! A checkpoint does not say what kind of layer a tensor belongs to. But a transformer keeps its
//! linear layers in numbered blocks, and its embeddings and head outside them. A matrix that is in
//! doubt stays in float.

use qcalib_io::{Array, Element, Kind};

pub(super) const HEADS: [&str; 2] = ["lm_head", "embed_out"];
/// Words in the names of the matrices within a block that belong to no plain linear layer.
const TABLES: [&str; 2] = ["embed", "relative_attention_bias"];
const ROUTERS: [&str; 3] = ["gate", "router", "shared_expert_gate"];
/// Modules that hold experts.
const MIXTURES: [&str; 4] = ["experts", "moe", "input_linear", "output_linear"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Linear,
    Head,
    /// All the experts of a block, in one tensor.
    Experts,
    /// A matrix that stays in float, with the reason.
    Other(&'static str),
}

/// What becomes one or more tensors of the output.
pub(super) enum Source<'a> {
    Copied(&'a Array),
    Quantized(Layer<'a>),
}

impl<'a> Source<'a> {
    pub(super) fn array(&self) -> &'a Array {
        match self {
            Self::Copied(array) | Self::Quantized(Layer { array, .. }) => array,
        }
    }

    pub(super) fn layer(&self) -> Option<&Layer<'a>> {
        if let Self::Quantized(layer) = self { Some(layer) } else { None }
    }

    pub(super) fn name(&self) -> &str {
        self.layer().map_or(self.array().name(), |layer| &layer.name)
    }
}

/// The weights of one linear layer.
pub(super) struct Layer<'a> {
    /// That of its weight in the output.
    pub(super) name: String,
    pub(super) outputs: usize,
    pub(super) inputs: usize,
    pub(super) array: &'a Array,
    pub(super) storage: Storage,
}

/// Where in its array a layer lies. `start` counts values.
#[derive(Clone, Copy)]
pub(super) enum Storage {
    /// A row for each output.
    Rows { start: usize },
    /// A column for each output, from the column `first` of a matrix that has `width`.
    Columns { start: usize, first: usize, width: usize },
}

impl<'a> Layer<'a> {
    /// `array` is a matrix.
    pub(super) fn whole(array: &'a Array) -> Self {
        let (outputs, inputs) = (array.shape()[0], array.shape()[1]);
        Self {
            name: array.name().into(),
            outputs,
            inputs,
            array,
            storage: Storage::Rows { start: 0 },
        }
    }

    /// Loaders hold the scales in the model's own type, so they are chosen from that type's values.
    pub(super) fn scale_element(&self) -> Element {
        Some(self.array.element()).filter(|own| own.bits() == 16).unwrap_or(Element::F32)
    }
}

/// `None` for what is no matrix of floats.
pub(super) fn role(array: &Array) -> Option<Role> {
    let is_float = array.element().kind() == Kind::Float && !array.is_empty();
    let path = Vec::from_iter(module(array.name()).unwrap_or_default().split('.'));
    let in_mixture = array.name().split('.').any(|step| MIXTURES.contains(&step));
    let is_plain = array.shape().len() == 2 && !path[0].is_empty();
    (is_float && array.shape().len() >= 2).then(|| match path[path.len() - 1] {
        _ if in_mixture && !is_plain && !array.name().contains("bias") => Role::Experts,
        _ if array.shape().len() > 2 => Role::Other("has more than two axes"),
        "" => Role::Other("is no layer's weight"),
        last if HEADS.contains(&last) => Role::Head,
        last if TABLES.iter().any(|word| last.contains(word)) => Role::Other("is an embedding"),
        _ if !is_in_block(&path) => Role::Other("is outside the numbered blocks"),
        last if ROUTERS.contains(&last) || path.contains(&"router") => {
            Role::Other("chooses among experts")
        }
        _ if path.iter().any(|step| step.ends_with("weight")) => {
            Role::Other("has a name that the loader would misread")
        }
        _ => Role::Linear,
    })
}

/// The module that a weight belongs to.
pub(super) fn module(name: &str) -> Option<&str> {
    name.strip_suffix(".weight")
}

/// Whether a module's path goes through a list, as `layers.3.mlp` does.
pub(super) fn is_in_block(path: &[&str]) -> bool {
    path[..path.len() - 1].iter().any(|step| is_number(step))
}

pub(super) fn is_number(step: &str) -> bool {
    !step.is_empty() && step.bytes().all(|byte| byte.is_ascii_digit())
}
