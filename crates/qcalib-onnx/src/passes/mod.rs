//! Rewrites of a model that keep its meaning.

mod decompose;
#[cfg(feature = "builtin")]
mod fold;
mod guard;
mod inline;
mod opset;
mod random;
mod rewrite;
#[cfg(all(test, feature = "builtin"))]
mod tests;
mod unfuse;
mod unsigned;

pub(crate) use decompose::decompose;
#[cfg(feature = "builtin")]
pub(crate) use fold::fold_constants;
pub(crate) use guard::Guards;
#[cfg(feature = "builtin")]
pub(crate) use inline::flattened;
pub(crate) use inline::{DEFAULT_NESTING, inline_within};
pub(crate) use opset::{LATEST_OPSET, raise_opset};
pub(crate) use random::fix_random_draws;
pub(crate) use unfuse::unfuse;
pub(crate) use unsigned::make_weights_unsigned;
