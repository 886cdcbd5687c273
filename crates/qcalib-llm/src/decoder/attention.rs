//! Causal attention, in which several heads may share their keys and values.

use std::ops::Range;

use qcalib::Cpu;
use qkernels::softmax;
use rten_gemm::GemmOptions;
use rten_tensor::Matrix;

use super::batch::Batch;
use super::linear::product;
use super::shape::Shape;
use crate::error::{Result, try_map};

/// The queries that are scored together. Keys after the last of them are passed over.
const QUERIES: usize = 96;

/// Each list has a row for each token of a batch, with all its heads.
pub(super) struct Attention<'a> {
    pub(super) shape: &'a Shape,
    /// How many tokens each token sees, itself included.
    pub(super) reach: usize,
    pub(super) queries: Vec<f32>,
    pub(super) keys: Vec<f32>,
    pub(super) values: Vec<f32>,
}

impl Attention<'_> {
    pub(super) fn run(self, batch: &Batch) -> Result<Vec<f32>> {
        let Shape { heads, head_width, .. } = *self.shape;
        let tasks =
            batch.windows().flat_map(|rows| (0..heads).map(move |head| (rows.clone(), head)));
        let tasks = Vec::from_iter(tasks);
        let mixed = try_map(tasks.clone(), |(rows, head)| self.of_head(rows, head))?;
        let mut out = self.queries;
        for ((rows, head), mixed) in tasks.into_iter().zip(mixed) {
            for (row, mixed) in rows.zip(mixed.chunks_exact(head_width)) {
                out[(row * heads + head) * head_width..][..head_width].copy_from_slice(mixed);
            }
        }
        Ok(out)
    }

    fn of_head(&self, window: Range<usize>, head: usize) -> Result<Vec<f32>> {
        let Shape { heads, key_heads, head_width, attention_scale, .. } = *self.shape;
        let key_head = head / (heads / key_heads);
        let mut mixed = Vec::with_capacity(window.len() * head_width);
        for first in window.clone().step_by(QUERIES) {
            let end = window.end.min(first + QUERIES);
            let queries = self.matrix(&self.queries, first..end, (head, heads));
            let [keys, values] = [&self.keys, &self.values]
                .map(|all| self.matrix(all, window.start..end, (key_head, key_heads)));
            let options = GemmOptions { alpha: attention_scale, ..Default::default() };
            let mut scores = product(queries, keys.transposed(), options);
            let seen = end - window.start;
            for (position, row) in (first - window.start..).zip(scores.chunks_exact_mut(seen)) {
                let (start, end) = ((position + 1).saturating_sub(self.reach), position + 1);
                // Not the job's back end, whose choice must not change the last bits.
                softmax::in_place(Cpu::detect(), &mut row[start..end], end - start, 1.0)?;
                row[..start].fill(0.0);
                row[end..].fill(0.0);
            }
            let weights = Matrix::from_data([end - first, seen], &scores[..]);
            mixed.extend(product(weights, values, GemmOptions::default()));
        }
        Ok(mixed)
    }

    /// One of the heads of these rows.
    fn matrix<'b>(
        &self,
        all: &'b [f32],
        rows: Range<usize>,
        (head, heads): (usize, usize),
    ) -> Matrix<'b, f32> {
        let width = self.shape.head_width;
        let values = &all[(rows.start * heads + head) * width..];
        Matrix::from_slice_with_strides([rows.len(), width], values, [heads * width, 1])
            .expect("the rows are among the batch's")
    }
}
