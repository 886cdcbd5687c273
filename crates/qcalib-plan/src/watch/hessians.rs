//! The Hessians of a site's groups, from rows of its input.

use std::sync::Arc;

use qcalib::Cpu;
use qcalib::layer::Hessian;

use super::patches::sample_patches;
use super::rows::{sample_rows, without_outlier_rows};
use crate::error::Result;
use crate::site::{Kind, Site};
use crate::subject::{Seen, Watcher};
use crate::transform::Transform;
use crate::tuning;

pub(crate) struct Hessians<'a> {
    /// It stands for all sites that read these tensors alike.
    site: &'a Site,
    tensors: Vec<String>,
    transform: Arc<Transform>,
    rows_per_run: usize,
    of_groups: Vec<Hessian>,
    /// For each group, the rows that do not fill a batch yet.
    waiting: Vec<Vec<f32>>,
}

impl<'a> Hessians<'a> {
    pub(crate) fn new(
        site: &'a Site,
        tensors: Vec<String>,
        transform: Arc<Transform>,
        runs: usize,
    ) -> Self {
        let width = block_width(site);
        let fewest = tuning::FEWEST_HESSIAN_ROWS / site.groups.min(2);
        Self {
            of_groups: vec![Hessian::in_blocks(site.inputs(), width); site.groups],
            waiting: vec![Vec::new(); site.groups],
            rows_per_run: (tuning::ROWS_PER_INPUT * width).max(fewest).div_ceil(runs),
            site,
            tensors,
            transform,
        }
    }

    /// About the memory that a site's Hessians take, with the rows that wait for a batch.
    pub(crate) fn bytes(site: &Site) -> u64 {
        let per_input = 2 * block_width(site) + 256 + 4 * tuning::HESSIAN_BATCH;
        (site.groups * site.inputs() * per_input) as u64
    }

    /// One for each group, or none if no row was seen.
    pub(crate) fn finish(mut self, cpu: Cpu) -> Result<Vec<Hessian>> {
        self.flush(cpu)?;
        self.of_groups.retain(|hessian| hessian.rows() > 0);
        Ok(self.of_groups)
    }

    /// The damping that suits a Hessian of this many rows.
    pub(crate) fn damping(site: &Site, rows: u64) -> f32 {
        let inputs_per_row = block_width(site) as f32 / rows.max(1) as f32;
        tuning::LEAST_DAMPING
            + tuning::CHANCE_DAMPING * inputs_per_row.min(tuning::MOST_INPUTS_PER_ROW)
    }

    fn flush(&mut self, cpu: Cpu) -> Result<()> {
        for (hessian, rows) in self.of_groups.iter_mut().zip(&mut self.waiting) {
            hessian.observe(cpu, &std::mem::take(rows))?;
        }
        Ok(())
    }
}

impl Watcher for Hessians<'_> {
    fn tensors(&self) -> &[String] {
        &self.tensors
    }

    fn see(&mut self, cpu: Cpu, seen: Seen) -> Result<()> {
        let (width, count) = (self.site.inputs(), self.rows_per_run);
        if let Kind::Convolution(window) = &self.site.kind {
            sample_patches(seen.whole, &**window, count, seen.run, &mut self.waiting);
        } else {
            let rows = without_outlier_rows(self.transform.divided(seen.rows), width);
            let sample = sample_rows(&rows, width, count, seen.run);
            self.waiting[0].extend_from_slice(&self.transform.rotated(cpu, sample.into())?);
        }
        let is_full = self.waiting[0].len() >= tuning::HESSIAN_BATCH * width;
        if is_full { self.flush(cpu) } else { Ok(()) }
    }
}

/// The inputs that are rounded together: equal parts, in whole channels.
fn block_width(site: &Site) -> usize {
    let widest =
        if site.is_product() { tuning::WIDEST_PRODUCT } else { tuning::WIDEST_CONVOLUTION };
    let parts = site.inputs().div_ceil(widest);
    (site.inputs() / site.positions).div_ceil(parts) * site.positions
}
