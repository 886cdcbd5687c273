//! The second moments of a layer's inputs.

use alloc::{vec, vec::Vec};

use gi_intrinsics::{Cpu, Kernel, Simd};

use super::moments::{Moments, check_rows};
use super::panel::{Row, WIDTH};
use super::product::shorten;
use super::triangle::Triangle;
use crate::{Axis, Error};

/// The rows that are packed at a time.
const DEPTH: usize = 256;

/// The mean and covariance of a layer's inputs, over any number of batches. They are the Hessian
/// of the squared error of each output, as a function of that output's weights.
///
/// A convolution's rows are its patches, in the order of a filter: channel first, then position.
/// Each value's distance from the first batch's mean is kept to 12 bits. The result depends, in
/// its last bits, on the order of the rows; batches of 256 rows or more are the fastest.
#[derive(Clone, Debug)]
pub struct Hessian {
    pub(super) inputs: usize,
    pub(super) width: usize,
    pub(super) blocks: Vec<Triangle>,
    rows: u64,
    /// Taken from every row, so that a large mean does not drown the covariance.
    origin: Vec<f32>,
    sums: Vec<f64>,
}

impl Hessian {
    /// For rows of `inputs` values. It takes 2 · `inputs`² bytes.
    pub fn new(inputs: usize) -> Self {
        Self::in_blocks(inputs, inputs)
    }

    /// Keeps only the covariance within each run of `width` inputs (at least 1). Time and memory
    /// fall with the width, and a narrower block needs fewer rows to be well known.
    pub fn in_blocks(inputs: usize, width: usize) -> Self {
        let width = width.max(1);
        let blocks = (0..inputs).step_by(width).map(|at| Triangle::zeros(width.min(inputs - at)));
        let (origin, sums) = (vec![0.0; inputs], vec![0.0; inputs]);
        Self { inputs, width, blocks: blocks.collect(), rows: 0, origin, sums }
    }

    /// Takes in a batch of whole rows, which may be empty.
    ///
    /// # Errors
    /// [`Error::Length`], [`Error::NonFinite`].
    pub fn observe(&mut self, cpu: Cpu, x: &[f32]) -> Result<(), Error> {
        let (rows, inputs) = (check_rows(x, self.inputs)?, self.inputs);
        if rows == 0 {
            return Ok(());
        }
        let mut batch = Moments::new(inputs);
        batch.observe(cpu, x, Axis::new(rows, inputs, 1)?)?;
        if self.rows == 0 {
            self.origin = batch.mean();
        }
        self.rows += rows as u64;
        let mut packed = Vec::new();
        for x in x.chunks(DEPTH * inputs) {
            let depth = x.len() / inputs;
            for (first, block) in (0..).step_by(self.width).zip(&mut self.blocks) {
                packed.resize(block.panels.len() * depth, Row::ZERO);
                let starts = (first..first + block.size).step_by(WIDTH);
                for (at, out) in starts.zip(packed.chunks_mut(depth)) {
                    let origin = &self.origin[at..(at + WIDTH).min(first + block.size)];
                    let sums = cpu.run(Pack { x, inputs, at, origin, out });
                    let totals = self.sums[at..][..origin.len()].iter_mut();
                    totals.zip(*sums).for_each(|(total, sum)| *total += f64::from(sum));
                }
                block.add_square(cpu, &packed, depth);
            }
        }
        Ok(())
    }

    /// The number of rows seen.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The mean of each input; zeros if there were no rows.
    pub fn mean(&self) -> Vec<f32> {
        let offsets = self.origin.iter().zip(self.offsets());
        offsets.map(|(origin, offset)| origin + offset).collect()
    }

    /// The population covariance of two inputs, or `None` if no block holds both.
    pub fn covariance(&self, i: usize, j: usize) -> Option<f32> {
        let is_kept = i.max(j) < self.inputs && i / self.width == j / self.width;
        is_kept.then(|| {
            let sum = self.blocks[i / self.width].get(i % self.width, j % self.width);
            sum * self.share() - self.offset(i) * self.offset(j)
        })
    }

    /// The mean square of each input; zeros if there were no rows.
    pub fn powers(&self) -> Vec<f32> {
        let power = |(input, mean): (usize, f32)| {
            self.covariance(input, input).unwrap_or_default().abs() + mean * mean
        };
        self.mean().into_iter().enumerate().map(power).collect()
    }

    /// The weight of one row.
    pub(super) fn share(&self) -> f32 {
        (self.rows.max(1) as f32).recip()
    }

    /// The means of what the blocks hold the products of.
    pub(super) fn offsets(&self) -> Vec<f32> {
        (0..self.inputs).map(|input| self.offset(input)).collect()
    }

    fn offset(&self, input: usize) -> f32 {
        (self.sums[input] / self.rows.max(1) as f64) as f32
    }
}

/// Copies the columns from `at` on, less their `origin`, into a panel, and returns their sums.
struct Pack<'a> {
    x: &'a [f32],
    inputs: usize,
    at: usize,
    origin: &'a [f32],
    out: &'a mut [Row],
}

impl Kernel for Pack<'_> {
    type Output = Row;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Row {
        let mut sums = Row::ZERO;
        for (x, out) in self.x.chunks_exact(self.inputs).zip(self.out) {
            let x = &x[self.at..][..self.origin.len()];
            for lane in (0..WIDTH).step_by(simd.lanes::<f32>()) {
                let value = shorten(simd.load(x, lane) - simd.load(self.origin, lane));
                value.store(&mut out[..], lane);
                (simd.load(&sums[..], lane) + value).store(&mut sums[..], lane);
            }
        }
        sums
    }
}
