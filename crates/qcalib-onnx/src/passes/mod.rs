//! Rewrites of a model that keep its meaning.

mod decompose;
mod fold;
mod guard;
mod inline;
mod opset;
mod rewrite;
#[cfg(test)]
mod tests;
mod unsigned;

pub(crate) use decompose::decompose;
pub(crate) use fold::fold_constants;
pub(crate) use guard::Guards;
pub(crate) use inline::{DEFAULT_NESTING, inline_functions, inline_within};
pub(crate) use opset::{LATEST_OPSET, raise_opset};
pub(crate) use unsigned::make_weights_unsigned;
