//! The cut of a matrix product into strips.

use core::ops::Range;

use gi_intrinsics::Cpu;

use super::{
    blocks,
    layer::{Area, Layer, Sink, pieces},
    layout::Layout,
    scratch::{Aligned, Arranged, NO_SUMS, ROWS, Rows, Source, with_arranged},
    strip::{Columns, Strip},
};

/// Multiplies the rows of `source` by the `packed` weights.
pub(crate) fn multiply(
    cpu: Cpu,
    source: &mut dyn Source,
    (layout, packed): (&Layout, &[u8]),
    area: Area,
    sink: &mut dyn Sink,
) {
    let Aligned(sums) = &mut Aligned(NO_SUMS);
    let mut start = area.columns.start;
    with_arranged(layout.inputs, |arranged: &mut Arranged| {
        // These weights stay in the cache while all rows pass.
        while start < area.columns.end {
            let (group, columns) = Columns::of_strip(layout, packed, start..area.columns.end);
            let (columns, count) = (&columns, columns.count);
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
    fn rows(&mut self, rows: Range<usize>, group: usize, first: usize) -> Rows<'_> {
        let Layout { inputs, groups, flip, .. } = *self.layout;
        let stride = groups * inputs;
        let bytes = &self.x[rows.start * stride + group * inputs + first..];
        Rows { bytes, stride, count: rows.len(), len: inputs - first, flip }
    }
}

impl Layer for Matrix<'_> {
    fn layout(&self) -> &Layout {
        self.layout
    }

    fn sum(&self, cpu: Cpu, area: Area, sink: &mut dyn Sink) {
        let (source, weights) = (&mut { *self }, (self.layout, self.packed));
        match self.layout.matrix_unit(cpu, area.rows.len()) {
            Some(unit) => blocks::multiply((cpu, unit), source, weights, area, sink),
            None => multiply(cpu, source, weights, area, sink),
        }
    }
}
