//! Names the quantized layers for a loader that matches modules, as vLLM does.
//!
//! Loaders rename modules, so a list of the quantized ones may match nothing. Hence the target is
//! the class `Linear`, less what stays in float: all that is outside the numbered blocks, which
//! covers a tied or a new head too, and the few matrices within them.

use std::collections::{BTreeMap, BTreeSet};

use super::config::Modules;
use super::layers::{HEADS, is_in_block, is_number, module};

/// Both are lists of the names of weights.
pub(super) fn modules(quantized: &[&str], float: &[&str]) -> Modules {
    let heads = format!(r"(.*\.)?({})$", HEADS.join("|"));
    let mut targets = vec!["Linear".to_owned()];
    let mut outside = r"re:(?!.*\.\d+\.)".to_owned();
    if paths(quantized).any(|path| !is_in_block(&path)) {
        // vLLM's head is not of the class `Linear`.
        targets.push(format!("re:{heads}"));
        outside += &format!("(?!{heads})");
    }

    let taken = BTreeSet::from_iter(paths(quantized).map(|path| in_any_block(&path)));
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for path in paths(float).filter(|path| is_in_block(path)) {
        alike.entry(in_any_block(from_list(&path))).or_default().push(path);
    }
    let mut ignore = vec![outside];
    for (pattern, paths) in alike {
        let patterns = match taken.iter().any(|other| other.ends_with(&pattern)) {
            true => paths.iter().map(|path| escaped(&path.join("."))).collect(),
            false => vec![pattern],
        };
        ignore.extend(patterns.iter().map(|pattern| format!(r"re:(.*\.)?{pattern}$")));
    }
    Modules { targets, ignore }
}

fn paths<'a>(weights: &[&'a str]) -> impl Iterator<Item = Vec<&'a str>> {
    weights.iter().filter_map(|name| Some(module(name)?.split('.').collect()))
}

/// From the list of blocks on: a loader may add to the start of a name, or change it.
fn from_list<'a>(path: &'a [&'a str]) -> &'a [&'a str] {
    let number = path.iter().position(|step| is_number(step)).unwrap_or(0);
    &path[number.saturating_sub(1)..]
}

fn in_any_block(path: &[&str]) -> String {
    let step = |step: &&str| if is_number(step) { r"\d+".into() } else { escaped(step) };
    Vec::from_iter(path.iter().map(step)).join(r"\.")
}

/// For Python's `re`, where a backslash makes any punctuation stand for itself.
fn escaped(text: &str) -> String {
    let escape =
        |c: char| (c.is_ascii_punctuation() && c != '_').then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}
