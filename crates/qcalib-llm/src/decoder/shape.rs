//! The sizes and constants of a decoder, as its configuration states them.

use super::rope::Rope;
use crate::error::{Result, ensure};

/// More than any model has, and few enough that no product of two overflows.
const MOST_EXTENT: usize = 1 << 24;

pub(crate) struct Shape {
    pub(crate) blocks: usize,
    /// Of the hidden states.
    pub(crate) width: usize,
    /// Of the feed-forward layers' inner values.
    pub(crate) inner_width: usize,
    pub(crate) heads: usize,
    /// Several heads may share their keys and values.
    pub(crate) key_heads: usize,
    pub(crate) head_width: usize,
    /// The most tokens in a window.
    pub(crate) context: usize,
    /// What RMS norms add to the mean square.
    pub(crate) epsilon: f32,
    /// What the products of queries and keys are multiplied by.
    pub(crate) attention_scale: f32,
    /// Whether each head's queries and keys are normalized, as in Qwen3.
    pub(crate) normalizes_heads: bool,
    /// For the first blocks, how many tokens each token sees. `None`, or no entry, is all before it.
    pub(crate) reach: Vec<Option<usize>>,
    /// Whether the embedding table is the head too.
    pub(crate) is_tied: bool,
    pub(crate) rope: Rope,
}

impl Shape {
    /// Fails unless `value`, which the configuration calls `name`, can be the extent of an axis.
    pub(crate) fn extent(name: &str, value: u64) -> Result<usize> {
        let fits = (1..=MOST_EXTENT as u64).contains(&value);
        ensure!(fits, "{name} is {value}, and must be from 1 to {MOST_EXTENT}");
        Ok(value as usize)
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { heads, key_heads, epsilon, .. } = self;
        ensure!(heads % key_heads == 0, "{heads} heads cannot share {key_heads} heads of keys");
        ensure!(epsilon.is_finite() && *epsilon >= 0.0, "the norms' epsilon is {epsilon}");
        Ok(())
    }
}
