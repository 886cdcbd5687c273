//! The kernel of the matrix product: a few rows times a few panels, in the back end's tiles.

use core::ops::Range;

use bytemuck::must_cast_slice;
use gi_intrinsics::{Kernel, Product, Simd};

use super::{
    layout::{FORMS, Layout, Line, PANEL, STEP},
    scratch::{Arranged, COLUMNS, Rows, Sums},
    tiling::{Broadcast, Differences, Lanes, Matrices, Plain, RowByRow, Tile, Tiling},
};

/// The weights of a strip's columns.
#[derive(Clone, Copy)]
pub(super) struct Columns<'a> {
    /// From the panel of the first column on.
    pub(super) panels: &'a [Line],
    pub(super) panel_lines: usize,
    /// The first column's place in its panel: 0, unless strips are narrower than panels.
    pub(super) place: usize,
    pub(super) count: usize,
    /// One for each column, or none if all are 0.
    pub(super) zero_points: &'a [i8],
}

impl<'a> Columns<'a> {
    /// As many of the `wanted` columns as a strip takes, from the first on, with their group.
    #[inline(always)]
    pub(super) fn of_strip(
        layout: &Layout,
        packed: &'a [u8],
        wanted: Range<usize>,
    ) -> (usize, Self) {
        let zero_points = &packed[layout.panels_bytes()..packed.len() - Layout::BYTES];
        let (group_outputs, panel_lines) = (layout.group_outputs(), layout.panel_lines());
        let (group, within) = (wanted.start / group_outputs, wanted.start % group_outputs);
        let count = COLUMNS.min(group_outputs - within).min(wanted.len());
        let panel = group * layout.group_panels() + within / PANEL;
        let zero_points = zero_points.get(wanted.start..wanted.start + count).unwrap_or_default();
        let columns = Self {
            panels: &packed.as_chunks().0[panel * panel_lines..],
            panel_lines,
            place: within % PANEL,
            count,
            zero_points: must_cast_slice(zero_points),
        };
        (group, columns)
    }
}

/// Takes `x`, the inputs of some rows from number `first` on, into their sums. The sums start anew
/// where `first` is 0.
pub(super) struct Strip<'a> {
    pub(super) x: &'a Rows<'a>,
    pub(super) first: usize,
    pub(super) columns: &'a Columns<'a>,
    pub(super) arranged: &'a mut Arranged,
    pub(super) sums: &'a mut Sums,
}

impl Kernel for Strip<'_> {
    type Output = ();

    const WANTS_DOT: bool = true;

    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        // Constant conditions, so that a back end compiles only its own tilings.
        if const { matches!(S::PRODUCT, Product::Plain) } {
            self.multiply::<S, Plain>(simd);
        } else if const { matches!(S::PRODUCT, Product::Quads) } {
            self.multiply::<S, Broadcast<true>>(simd);
        } else if const { matches!(S::PRODUCT, Product::Wide) } {
            self.multiply::<S, Differences>(simd);
        } else if const { matches!(S::PRODUCT, Product::Lanes) } {
            match self.x.count {
                ..6 => self.multiply::<S, RowByRow>(simd),
                _ => self.multiply::<S, Lanes>(simd),
            }
        } else if const { matches!(S::PRODUCT, Product::Matrices) } {
            match self.x.count {
                ..4 => self.multiply::<S, RowByRow>(simd),
                _ => self.multiply::<S, Matrices>(simd),
            }
        } else {
            self.multiply::<S, Broadcast<false>>(simd);
        }
        if !self.columns.zero_points.is_empty() {
            self.subtract_zero_points();
        }
    }
}

impl Strip<'_> {
    #[inline(always)]
    fn multiply<S: Simd, T: Tiling>(&mut self, simd: S) {
        let Columns { panels, panel_lines, place, count, .. } = *self.columns;
        let place = if const { COLUMNS < PANEL } { place } else { 0 };
        let mut done = 0;
        while done < self.x.len {
            let len = (self.x.len - done).min(T::DEPTH);
            let (x, first) =
                (Rows { bytes: &self.x.bytes[done..], len, ..*self.x }, self.first + done);
            T::arrange(simd, x, self.arranged);
            let lines = first / 4..first / 4 + len.div_ceil(4 * STEP) * STEP;
            let (mut column, mut panel) = (0, 0);
            while column < count {
                // With the line after it, so that it can be shifted.
                let bytes = panels[panel..][..=panel_lines].as_flattened();
                let end = count.min(column + PANEL);
                while column < end {
                    let shift = 4 * ((place + column) % PANEL);
                    let shifted = bytes[shift..][..bytes.len() - size_of::<Line>()].as_chunks().0;
                    let offsets = &shifted[panel_lines - FORMS + T::FORM as usize];
                    let offsets = if first == 0 { Some(offsets) } else { None };
                    let tile = Tile { offsets, lines: &shifted[lines.clone()], column };
                    T::multiply(simd, x, self.arranged, tile, self.sums);
                    column += T::width(simd);
                }
                panel += panel_lines;
            }
            done += len;
        }
    }

    /// The compiler vectorizes these loops with the back end's instructions.
    #[inline(always)]
    fn subtract_zero_points(self) {
        for (row, sums) in self.sums[..self.x.count].iter_mut().enumerate() {
            let mut total = 0i32;
            for byte in self.x.row(row) {
                total = total.wrapping_add(((byte ^ self.x.flip) as i8).into());
            }
            for (sum, &zero_point) in sums.iter_mut().zip(self.columns.zero_points) {
                *sum = sum.wrapping_sub(total.wrapping_mul(zero_point.into()));
            }
        }
    }
}
