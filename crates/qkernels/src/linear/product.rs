//! The cut of a matrix product into strips.

use core::ops::Range;

use bytemuck::must_cast_slice;
use gi_intrinsics::Cpu;

use super::{
    layer::{Area, Layer, Sink, pieces},
    layout::{Layout, PANEL},
    scratch::{Arranged, COLUMNS, ROWS, Rows, Sums, with_arranged},
    strip::{Columns, Strip},
};

/// Where the rows of a product come from.
pub(crate) trait Source {
    /// The inputs that a group has in `rows`, from number `first` on: all of them, or a multiple of 16.
    fn rows(&mut self, rows: Range<usize>, group: usize, first: usize) -> Rows<'_>;
}

/// Multiplies the rows of `source` by the `packed` weights.
pub(crate) fn multiply(
    cpu: Cpu,
    source: &mut dyn Source,
    (layout, packed): (&Layout, &[u8]),
    area: Area,
    sink: &mut dyn Sink,
) {
    let zero_points = must_cast_slice(&packed[layout.panels_bytes()..packed.len() - Layout::BYTES]);
    let (group_outputs, panel_lines) = (layout.group_outputs(), layout.panel_lines());
    let (mut sums, mut start) = (Sums::ZERO, area.columns.start);
    let sums = &mut sums;
    with_arranged(layout.inputs, |arranged: &mut Arranged| {
        // These weights stay in the cache while all rows pass.
        while start < area.columns.end {
            let (group, within) = (start / group_outputs, start % group_outputs);
            let count = COLUMNS.min(group_outputs - within).min(area.columns.end - start);
            let panel = group * layout.group_panels() + within / PANEL;
            let columns = &Columns {
                panels: &packed.as_chunks().0[panel * panel_lines..],
                panel_lines,
                place: within % PANEL,
                count,
                zero_points: zero_points.get(start..start + count).unwrap_or_default(),
            };
            sink.start(start..start + count);
            for rows in pieces(area.rows.clone(), ROWS) {
                let mut first = 0;
                while first < layout.inputs {
                    let x = &source.rows(rows.clone(), group, first);
                    cpu.run(Strip { x, first, columns, arranged, sums });
                    first += x.len;
                }
                sink.take(rows.len(), sums);
            }
            start += count;
        }
    });
}

/// A product whose rows lie in memory. Each has the inputs of all groups.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub(crate) x: &'a [u8],
    pub(crate) layout: &'a Layout,
    pub(crate) packed: &'a [u8],
}

impl Source for Matrix<'_> {
    fn rows(&mut self, rows: Range<usize>, group: usize, _: usize) -> Rows<'_> {
        let Layout { inputs, groups, flip, .. } = *self.layout;
        let stride = groups * inputs;
        let bytes = &self.x[rows.start * stride + group * inputs..];
        Rows { bytes, stride, count: rows.len(), len: inputs, flip }
    }
}

impl Layer for Matrix<'_> {
    fn layout(&self) -> &Layout {
        self.layout
    }

    fn sum(&self, cpu: Cpu, area: Area, sink: &mut dyn Sink) {
        multiply(cpu, &mut { *self }, (self.layout, self.packed), area, sink);
    }
}
