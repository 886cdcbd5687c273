//! Tells the linear layers of a checkpoint, and names them for its loader.
//!
//! A checkpoint does not say what kind of layer a tensor belongs to. But a transformer keeps its
//! linear layers in numbered blocks, and its embeddings and head outside them. A matrix that is in
//! doubt stays in float, which is always safe.

use std::collections::BTreeMap;

use qcalib_io::{Array, Kind};

const HEADS: [&str; 2] = ["lm_head", "embed_out"];
/// Words in the names of the matrices within a block that belong to no plain linear layer.
const TABLES: [&str; 2] = ["embed", "relative_attention_bias"];
const ROUTERS: [&str; 3] = ["gate", "router", "shared_expert_gate"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Linear,
    Head,
    /// A matrix that stays in float, with the reason.
    Other(&'static str),
}

/// `None` for what is no matrix of floats.
pub(super) fn role(array: &Array) -> Option<Role> {
    let is_float = array.element().kind() == Kind::Float && !array.is_empty();
    let path = Vec::from_iter(module(array.name()).unwrap_or_default().split('.'));
    (is_float && array.shape().len() >= 2).then(|| match path[path.len() - 1] {
        _ if array.shape().len() > 2 => Role::Other("has more than two axes"),
        "" => Role::Other("is no layer's weight"),
        last if HEADS.contains(&last) => Role::Head,
        last if TABLES.iter().any(|word| last.contains(word)) => Role::Other("is an embedding"),
        _ if !path[..path.len() - 1].iter().any(|step| is_number(step)) => {
            Role::Other("is outside the numbered blocks")
        }
        last if ROUTERS.contains(&last) || path.contains(&"router") => {
            Role::Other("chooses among experts")
        }
        _ => Role::Linear,
    })
}

/// Patterns for the modules of exactly those `weights` that are marked as quantized.
///
/// A loader may add to the start of a name or change it, so a pattern begins at the list of blocks
/// wherever that is enough. Naming the class `Linear` would need every layer that is left alone,
/// and a tied head is not in the checkpoint.
pub(super) fn targets(weights: &[(&str, bool)]) -> Vec<String> {
    let modules = weights.iter().filter_map(|&(name, marked)| Some((module(name)?, marked)));
    let mut by_pattern = BTreeMap::<(bool, String), Vec<_>>::new();
    for (module, marked) in modules {
        let path = Vec::from_iter(module.split('.'));
        let list = path.iter().position(|step| is_number(step)).unwrap_or(0).saturating_sub(1);
        let start = if marked { list } else { 0 };
        let step = |step: &&str| if is_number(step) { r"\d+".into() } else { escaped(step) };
        let pattern = Vec::from_iter(path[start..].iter().map(step)).join(r"\.");
        by_pattern.entry((marked, pattern)).or_default().push(module);
    }
    let others = Vec::from_iter(by_pattern.keys().filter(|(marked, _)| !marked));
    let mut targets = Vec::new();
    for ((_, pattern), modules) in by_pattern.iter().filter(|((marked, _), _)| *marked) {
        if others.iter().any(|(_, other)| other.ends_with(pattern)) {
            targets.extend(modules.iter().map(|module| escaped(module)));
        } else {
            targets.push(pattern.clone());
        }
    }
    targets.iter().map(|pattern| format!(r"re:(.*\.)?{pattern}$")).collect()
}

fn module(name: &str) -> Option<&str> {
    name.strip_suffix(".weight")
}

fn is_number(step: &str) -> bool {
    !step.is_empty() && step.bytes().all(|byte| byte.is_ascii_digit())
}

/// For Python's `re`, where a backslash makes any punctuation stand for itself.
fn escaped(text: &str) -> String {
    let escape =
        |c: char| (c.is_ascii_punctuation() && c != '_').then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}
