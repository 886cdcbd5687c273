//! The upper triangle of a square matrix, in panels.

use alloc::{vec, vec::Vec};

use gi_intrinsics::Cpu;

use super::panel::{Row, WIDTH};
use super::product::{Product, TILE};

#[derive(Clone, Debug)]
pub(super) struct Triangle {
    pub(super) size: usize,
    /// Each reaches down to its last diagonal element, in whole tiles.
    pub(super) panels: Vec<Vec<Row>>,
}

impl Triangle {
    pub(super) fn zeros(size: usize) -> Self {
        let height = |panel: usize| size.min((panel + 1) * WIDTH).next_multiple_of(TILE);
        let panels = (0..size.div_ceil(WIDTH)).map(|panel| vec![Row::ZERO; height(panel)]);
        Self { size, panels: panels.collect() }
    }

    /// `element(row, column)` on and above the diagonal.
    pub(super) fn from_fn(size: usize, element: impl Fn(usize, usize) -> f32) -> Self {
        let mut all = Self::zeros(size);
        for (first, panel) in (0..).step_by(WIDTH).zip(&mut all.panels) {
            for (index, row) in panel.iter_mut().enumerate() {
                for column in index.max(first)..size.min(first + WIDTH) {
                    row[column - first] = element(index, column);
                }
            }
        }
        all
    }

    /// Of the symmetric matrix.
    #[inline]
    pub(super) fn get(&self, i: usize, j: usize) -> f32 {
        let (row, column) = (i.min(j), i.max(j));
        self.panels[column / WIDTH][row][column % WIDTH]
    }

    /// Adds XᵀX, for X in panels of `depth` shortened rows each.
    pub(super) fn add_square(&mut self, cpu: Cpu, x: &[Row], depth: usize) {
        /// A piece of each factor and a tile of the result fit the first-level cache.
        const PIECE: usize = 64;
        for (panel, right) in self.panels.iter_mut().zip(x.chunks(depth)) {
            for (out, left) in panel.chunks_mut(WIDTH).zip(x.chunks(depth)) {
                for (left, right) in left.chunks(PIECE).zip(right.chunks(PIECE)) {
                    Product { out, left, first: 0, right }.add(cpu);
                }
            }
        }
    }

    /// Replaces a symmetric matrix by the R of RᵀR (Cholesky). A pivot that rounding has pushed
    /// under `least_pivot` is raised to it, so this cannot fail.
    pub(super) fn factor(&mut self, cpu: Cpu, least_pivot: f32) {
        for index in 0..self.panels.len() {
            let (earlier, rest) = self.panels.split_at_mut(index);
            let panel = &mut rest[0];
            for top in (0..panel.len()).step_by(TILE) {
                let (done, rest) = panel.split_at_mut(top);
                let (out, first) = (&mut rest[..TILE], top % WIDTH);
                let other = earlier.get(top / WIDTH);
                let left = other.map_or(&*done, |other| &other[..top]);
                Product { out, left, first, right: done }.subtract(cpu);
                for i in 0..TILE {
                    let above = |out: &[Row], row: usize| match other {
                        Some(other) => other[top + row][first + i],
                        None => out[row][first + i],
                    };
                    for row in 0..i {
                        let (factor, source) = (above(out, row), out[row]);
                        out[i].iter_mut().zip(*source).for_each(|(x, y)| *x -= factor * y);
                    }
                    if other.is_none() {
                        out[i][..first + i].fill(0.0);
                        out[i][first + i] = out[i][first + i].max(least_pivot);
                    }
                    let root = if other.is_none() { libm::sqrtf } else { core::convert::identity };
                    let inverse = root(above(out, i)).recip();
                    out[i].iter_mut().for_each(|x| *x *= inverse);
                }
            }
        }
    }
}
