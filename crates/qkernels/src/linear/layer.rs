//! What products and convolutions share: a layer makes its sums a strip at a time, and a sink
//! writes them out.

use core::ops::Range;

use gi_intrinsics::{Cpu, MatrixUnit};

use super::{
    layout::Layout,
    scratch::{COLUMNS, ROWS, Sums},
};

/// The products in one thread's part: about a tenth of a millisecond of work.
const GRAIN: usize = 1 << 22;
/// The same on a matrix unit.
const MATRIX_UNIT_GRAIN: usize = 8 * GRAIN;

/// A rectangle of the results. A row is one row of a matrix, or one pixel.
#[derive(Clone)]
pub(crate) struct Area {
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
}

/// Weights, with their inputs.
pub(crate) trait Layer: Sync {
    fn layout(&self) -> &Layout;

    /// Hands `sink` the sums of `area`: all rows of some columns, then of the next.
    fn sum(&self, cpu: Cpu, area: Area, sink: &mut dyn Sink);
}

/// Where the sums of an [`Area`] go.
pub(crate) trait Sink {
    /// The strips that follow have these columns, and start from the area's first row.
    fn start(&mut self, columns: Range<usize>);

    /// The sums of the next `rows` rows. It may change them.
    fn take(&mut self, rows: usize, sums: &mut Sums);
}

/// A place in the results of an [`Area`].
pub(super) struct Cursor<'a, T> {
    out: &'a mut [T],
    first_column: usize,
    row: usize,
    /// The length of a row of `out`.
    pub(super) stride: usize,
    /// The columns of the present strips, within such a row.
    pub(super) columns: Range<usize>,
}

impl<'a, T> Cursor<'a, T> {
    pub(super) fn new(out: &'a mut [T], area: &Area) -> Self {
        Self {
            out,
            first_column: area.columns.start,
            row: 0,
            stride: area.columns.len(),
            columns: 0..0,
        }
    }

    pub(super) fn start(&mut self, columns: &Range<usize>) {
        self.columns = columns.start - self.first_column..columns.end - self.first_column;
        self.row = 0;
    }

    /// The next `rows` rows, whole.
    #[inline]
    pub(super) fn advance(&mut self, rows: usize) -> &mut [T] {
        self.row += rows;
        &mut self.out[(self.row - rows) * self.stride..self.row * self.stride]
    }
}

/// Calls `body` with each thread's part of `out`. Threads share out rows, or the columns of a lone
/// row.
#[inline(always)]
pub(super) fn for_each_area<T: Send>(
    cpu: Cpu,
    layout: &Layout,
    out: &mut [T],
    body: impl Fn(Area, &mut [T]) + Sync,
) {
    let Layout { inputs, outputs, groups, .. } = *layout;
    if out.is_empty() {
        return;
    }
    let is_lone = out.len() == outputs && groups == 1;
    let has_matrix_unit = layout.matrix_unit(cpu, out.len() / outputs).is_some();
    let (rows, products) =
        if has_matrix_unit { (MatrixUnit::ROWS, MATRIX_UNIT_GRAIN) } else { (ROWS, GRAIN) };
    let unit = if is_lone { COLUMNS } else { outputs.saturating_mul(rows) };
    // Short sums cost more in writing than in multiplying.
    let grain = (products / inputs.max(64)).max(1).next_multiple_of(unit);
    cpu.for_each_part(out, grain, |start, out| {
        let end = start + out.len();
        let area = match is_lone {
            true => Area { rows: 0..1, columns: start..end },
            false => Area { rows: start / outputs..end / outputs, columns: 0..outputs },
        };
        body(area, out);
    });
}

/// `range` in pieces of at most `size`.
#[inline(always)]
pub(crate) fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = range.start;
    core::iter::from_fn(move || {
        let piece = start..range.end.min(start.saturating_add(size));
        start = piece.end;
        (piece.start < piece.end).then_some(piece)
    })
}
