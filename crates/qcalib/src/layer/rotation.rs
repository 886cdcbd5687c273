//! Rotation by blocks (QuaRot, Ashkboos et al. 2024).

use alloc::{vec, vec::Vec};
use core::f64::consts::TAU;

use gi_intrinsics::{Cpu, Kernel, Simd};

use super::moments::check_rows;
use super::weights::Weights;
use crate::Error;

const LONGEST_BLOCK: usize = 1024;

/// An orthogonal matrix that mixes each run of a few channels, so that a huge value is spread over
/// its run and one scale serves them all. Rotate a product's input and its weights alike, and the
/// product stays what it was.
///
/// It is a Hadamard matrix if the block is a power of two, and otherwise a Hartley matrix, whose
/// entries are at most √2 times as large. Its rows have fixed, pseudo-random signs, so that an
/// offset which all channels share is spread too.
///
/// ```
/// use qcalib::{Cpu, layer::Rotation};
///
/// let mut row = [0.0; 16];
/// row[3] = 100.0;
/// let rotated = Rotation::new(16)?.rotate_rows(Cpu::detect(), &row)?;
/// assert!(rotated.iter().all(|x| x.abs() == 25.0));
/// # Ok::<(), qcalib::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Rotation {
    block: usize,
    matrix: Vec<f32>,
}

impl Rotation {
    /// For runs of `block` channels.
    ///
    /// # Errors
    /// [`Error::Parameter`] unless the block is from 2 to 1024.
    pub fn new(block: usize) -> Result<Self, Error> {
        let is_valid = (2..=LONGEST_BLOCK).contains(&block);
        Error::check_parameter("the block", "from 2 to 1024", block as f64, is_valid)?;
        let norm = libm::sqrt(block as f64).recip();
        let mut matrix = Vec::with_capacity(block * block);
        for row in 0..block {
            let gain = norm * random_sign(row);
            matrix.extend((0..block).map(|column| (gain * entry(block, row, column)) as f32));
        }
        Ok(Self { block, matrix })
    }

    /// The number of channels that are mixed.
    pub fn block(&self) -> usize {
        self.block
    }

    /// The square matrix, row by row. An engine multiplies each run of the input, as a row, by it.
    pub fn matrix(&self) -> &[f32] {
        &self.matrix
    }

    /// Rotates rows of an input, whose width is a multiple of the block.
    ///
    /// # Errors
    /// [`Error::Length`] unless `x` holds whole blocks.
    pub fn rotate_rows(&self, cpu: Cpu, x: &[f32]) -> Result<Vec<f32>, Error> {
        check_rows(x, self.block)?;
        let mut out = vec![0.0; x.len()];
        cpu.run(Multiply { left: x, right: &self.matrix, depth: self.block, out: &mut out });
        Ok(out)
    }

    /// The weights that read the rotated input, in the same layout.
    ///
    /// # Errors
    /// [`Error::Parameter`] unless the weights are a matrix whose inputs fill whole blocks.
    pub fn rotate_weights(&self, cpu: Cpu, weights: Weights) -> Result<Vec<f32>, Error> {
        let (block, axis) = (self.block, weights.axis);
        let is_matrix = axis.outer() == 1 || axis.inner() == 1;
        let fits = is_matrix && weights.inputs().is_multiple_of(block);
        Error::check_parameter("the block", "a divisor of a matrix's inputs", block as f64, fits)?;
        if axis.outer() == 1 {
            return self.rotate_rows(cpu, weights.values);
        }
        let transposed = |at: usize| self.matrix[at % block * block + at / block];
        let inverse: Vec<f32> = (0..block * block).map(transposed).collect();
        let mut rotated = vec![0.0; weights.values.len()];
        let slab = block * weights.outputs();
        for (right, out) in weights.values.chunks(slab).zip(rotated.chunks_mut(slab)) {
            cpu.run(Multiply { left: &inverse, right, depth: block, out });
        }
        Ok(rotated)
    }
}

/// Before it is normalised.
fn entry(block: usize, row: usize, column: usize) -> f64 {
    if block.is_power_of_two() {
        return if (row & column).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
    }
    let angle = TAU * (row * column % block) as f64 / block as f64;
    libm::cos(angle) + libm::sin(angle)
}

/// The top bit of a multiplicative hash.
fn random_sign(index: usize) -> f64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = (index as u64 + 1).wrapping_mul(ODD);
    let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(ODD);
    if mixed >> 63 == 0 { 1.0 } else { -1.0 }
}

/// `out = left · right`, where `right` has `depth` rows. No multiply-add is fused, so that every
/// back end gives the same bits.
struct Multiply<'a> {
    left: &'a [f32],
    right: &'a [f32],
    depth: usize,
    out: &'a mut [f32],
}

impl Kernel for Multiply<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        /// Sums that are under way together, which hides the latency of an addition.
        const VECTORS: usize = 4;
        let (lanes, width) = (simd.lanes::<f32>(), self.right.len() / self.depth);
        let whole = width - width % (VECTORS * lanes);
        for (left, out) in self.left.chunks_exact(self.depth).zip(self.out.chunks_exact_mut(width))
        {
            for start in (0..whole).step_by(VECTORS * lanes) {
                let mut sums = [simd.splat(0.0_f32); VECTORS];
                for (&factor, row) in left.iter().zip(self.right.chunks_exact(width)) {
                    let tile = &row[start..][..VECTORS * lanes];
                    for at in 0..VECTORS {
                        sums[at] += simd.splat(factor) * simd.load(tile, at * lanes);
                    }
                }
                for at in 0..VECTORS {
                    sums[at].store(out, start + at * lanes);
                }
            }
            for start in (whole..width).step_by(lanes) {
                let mut sum = simd.splat(0.0_f32);
                for (&factor, row) in left.iter().zip(self.right.chunks_exact(width)) {
                    sum += simd.splat(factor) * simd.load(row, start);
                }
                sum.store(out, start);
            }
        }
    }
}
