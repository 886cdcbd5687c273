//! The hidden states of a few windows of text.

use std::ops::Range;

/// Enough tokens that laying a matrix out for its product is a small part of the work.
const TOKENS: usize = 2048;

#[derive(Clone, Default)]
pub(crate) struct Batch {
    /// The tokens of each window.
    pub(crate) lengths: Vec<usize>,
    /// A row for each token.
    pub(crate) values: Vec<f32>,
}

impl Batch {
    /// The windows of each batch, in order.
    pub(crate) fn cut(mut windows: &[Vec<u32>]) -> Vec<&[Vec<u32>]> {
        let mut batches = Vec::new();
        while !windows.is_empty() {
            let mut tokens = 0;
            let fitting = windows.iter().take_while(|window| {
                tokens += window.len();
                tokens <= TOKENS
            });
            batches.extend(windows.split_off(..fitting.count().max(1)));
        }
        batches
    }

    /// The rows of each window.
    pub(crate) fn windows(&self) -> impl Iterator<Item = Range<usize>> {
        self.lengths.iter().scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        })
    }
}
