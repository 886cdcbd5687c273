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
        cpu.for_each_part(&mut self.panels, 1, |start, panels| {
            for (panel, right) in panels.iter_mut().zip(x.chunks(depth).skip(start)) {
                for (out, left) in panel.chunks_mut(WIDTH).zip(x.chunks(depth)) {
                    Product { out, left, first: 0, right }.add(cpu);
                }
            }
        });
    }

    /// Replaces a symmetric matrix by the R of RᵀR (Cholesky). A pivot that rounding has pushed
    /// under `least_pivot` is raised to it, so this cannot fail.
    pub(super) fn factor(&mut self, cpu: Cpu, least_pivot: f32) {
        for index in 0..self.panels.len() {
            let (done, later) = self.panels.split_at_mut(index + 1);
            let (diagonal, start) = (&mut done[index], index * WIDTH);
            factor_band(cpu, diagonal, start, Pivots::Own { least: least_pivot });
            cpu.for_each_part(later, 1, |_, panels| {
                for panel in panels {
                    factor_band(cpu, panel, start, Pivots::In(diagonal));
                }
            });
        }
    }
}

/// Where a band of rows meets the diagonal.
#[derive(Clone, Copy)]
enum Pivots<'a> {
    /// In the panel that is being factored.
    Own { least: f32 },
    /// In an earlier one, which is finished.
    In(&'a [Row]),
}

impl<'a> Pivots<'a> {
    /// The rows from `start` on of that panel, given those of the one that is being factored.
    fn rows(self, start: usize, own: &'a [Row]) -> &'a [Row] {
        if let Self::In(panel) = self { &panel[start..][..own.len()] } else { own }
    }
}

/// Factors up to 64 rows of a panel from `start` on. Those above them are finished.
fn factor_band(cpu: Cpu, panel: &mut [Row], start: usize, pivots: Pivots) {
    let end = panel.len().min(start + WIDTH);
    let (above, band) = panel[..end].split_at_mut(start);
    Product { out: band, left: pivots.rows(0, above), first: 0, right: above }.subtract(cpu);
    for first in (0..band.len()).step_by(TILE) {
        let (done, rest) = band.split_at_mut(first);
        let out = &mut rest[..TILE];
        Product { out, left: pivots.rows(start, done), first, right: done }.subtract(cpu);
        for i in 0..TILE {
            let column = first + i;
            let in_column = |out: &[Row], row: usize| pivots.rows(start + first, out)[row][column];
            for row in 0..i {
                let (factor, source) = (in_column(out, row), out[row]);
                out[i].iter_mut().zip(*source).for_each(|(x, y)| *x -= factor * y);
            }
            let root = match pivots {
                Pivots::Own { least } => {
                    out[i][..column].fill(0.0);
                    out[i][column] = out[i][column].max(least);
                    libm::sqrtf(out[i][column])
                }
                Pivots::In(_) => in_column(out, i),
            };
            let inverse = root.recip();
            out[i].iter_mut().for_each(|x| *x *= inverse);
        }
    }
}
