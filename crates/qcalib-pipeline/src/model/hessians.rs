//! The Hessians of a layer's groups, from rows of its input.

use qcalib::layer::Hessian;
use qcalib_onnx::quantize::{Kind, Layer};

use super::patches::{sample_patches, sample_rows, tamed};
use super::runs::{Seen, Watcher};
use crate::error::Result;
use crate::job::Job;

/// A Hessian takes rows at full speed in batches of this many.
const BATCH_ROWS: usize = 192;
/// The most inputs that are rounded together: of a product, and of a convolution, where the
/// positions of one channel are what varies together most.
const WIDEST: [usize; 2] = [3072, 1152];

pub(super) struct Hessians<'a> {
    layer: &'a Layer,
    /// In order. Other runs are passed over.
    runs: &'a [usize],
    rows_per_run: usize,
    pub(super) of_groups: Vec<Hessian>,
    waiting: Vec<Vec<f32>>,
}

impl<'a> Hessians<'a> {
    pub(super) fn new(layer: &'a Layer, runs: &'a [usize]) -> Self {
        let width = block_width(layer);
        // More feeds bring more variety, and no more work.
        let rows = (4 * width).max(if layer.groups > 1 { 1024 } else { 2048 });
        Self {
            of_groups: vec![Hessian::in_blocks(layer.inputs(), width); layer.groups],
            waiting: vec![Vec::new(); layer.groups],
            rows_per_run: rows.div_ceil(runs.len()),
            layer,
            runs,
        }
    }

    /// About the memory that a layer's take.
    pub(super) fn bytes(layer: &Layer) -> u64 {
        (layer.groups * layer.inputs() * (2 * block_width(layer) + 256 + 4 * BATCH_ROWS)) as u64
    }

    /// Takes in the rows that are waiting.
    pub(super) fn flush(&mut self, job: Job) -> Result<()> {
        for (hessian, rows) in self.of_groups.iter_mut().zip(&mut self.waiting) {
            hessian.observe(job.cpu, &std::mem::take(rows))?;
        }
        Ok(())
    }
}

impl Watcher for Hessians<'_> {
    fn tensor(&self) -> &str {
        &self.layer.input
    }

    fn see(&mut self, job: Job, seen: &Seen) -> Result<()> {
        if self.runs.binary_search(&seen.run).is_err() {
            return Ok(());
        }
        let (inputs, count) = (self.layer.inputs(), self.rows_per_run);
        if let Kind::Convolution(window) = &self.layer.kind {
            let x = seen.tensor.as_floats().unwrap_or_default();
            sample_patches(x, seen.tensor.shape(), window, (count, seen.run), &mut self.waiting);
        } else {
            sample_rows(
                &tamed(&seen.values, inputs),
                inputs,
                count,
                seen.run,
                &mut self.waiting[0],
            );
        }
        if self.waiting[0].len() >= BATCH_ROWS * inputs { self.flush(job) } else { Ok(()) }
    }
}

/// The fewer rows there were for each input, the more of their covariance is chance.
pub(super) fn damping(layer: &Layer, hessians: &[Hessian]) -> f32 {
    let rows = hessians.first().map_or(0, Hessian::rows).max(1);
    0.01 + 0.15 * (block_width(layer) as f32 / rows as f32).min(10.0)
}

/// Equal parts, in whole channels.
fn block_width(layer: &Layer) -> usize {
    let parts = layer.inputs().div_ceil(WIDEST[usize::from(layer.kind != Kind::Product)]);
    (layer.inputs() / layer.positions()).div_ceil(parts) * layer.positions()
}
