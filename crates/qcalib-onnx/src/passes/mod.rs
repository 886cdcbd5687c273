//! Rewrites of a model that keep its meaning.

mod decompose;
mod fold;
mod inline;
mod opset;
mod rewrite;

pub(crate) use decompose::decompose;
pub(crate) use fold::fold_constants;
pub(crate) use inline::{DEFAULT_NESTING, inline_functions, inline_within};
pub(crate) use opset::{LATEST_OPSET, raise_opset};
