//! Reducing along any axis but the last, where the elements of a total lie a row apart.
//!
//! Narrow rows are taken 2ᵏ at a time as one wide row, so that they fill whole vectors, and its
//! totals are folded in half k times at the end. How a column is summed depends on the shape
//! alone, never on which of its neighbours are reduced with it.

use gi_intrinsics::{Cpu, MAX_VECTOR_BYTES};

use super::{
    column_kernels::{Drain, FewRows, Merge},
    reduction::{GRAIN_BYTES, ManyRows, Partials, Reduction},
    scratch::{Scratch, TILE, with_scratch},
};

/// Some columns of a block of `extent` rows of `inner` elements.
#[derive(Clone, Copy)]
pub(super) struct Columns<'a, T> {
    /// From the first wanted column of the first row on.
    pub(super) x: &'a [T],
    pub(super) extent: usize,
    pub(super) inner: usize,
    pub(super) width: usize,
}

/// Where the results of a tile are in its [`Scratch`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// The lanes have taken in the whole axis.
    Partials,
    Totals,
}

/// Whether blocks of this shape go through [`Scratch::reduce_short`].
pub(super) fn is_short(extent: usize, inner: usize) -> bool {
    // Down a column of a larger block, each load would touch a cache line that is then lost.
    extent < 8 || extent <= 96 && extent * inner <= 4096
}

/// How many rows to take as one. A wider row has less overhead in the loop but more totals
/// to fold at the end, so it has to be earned by a longer axis.
pub(super) fn side_by_side<R: Reduction>(extent: usize, inner: usize) -> usize {
    let mut count = 1;
    while count * inner <= TILE / 2 {
        let narrow = count * inner * size_of::<R::Lane>() <= 256;
        if extent / count < if narrow { 32 } else { 512 } {
            break;
        }
        count *= 2;
    }
    count
}

impl<R: Reduction> Scratch<'_, R> {
    /// Reduces `blocks` consecutive blocks, as far as [`Stage::Partials`].
    pub(super) fn reduce_short(&mut self, cpu: Cpu, columns: Columns<R::Element>, blocks: usize) {
        let Columns { x, extent: rows, inner: stride, width } = columns;
        cpu.run(FewRows {
            x,
            blocks,
            rows,
            stride,
            width,
            first_row: 0,
            partials: self.partials(),
        });
    }

    /// Reduces one block.
    pub(super) fn reduce_long(&mut self, cpu: Cpu, columns: Columns<R::Element>) -> Stage {
        let widest = columns.inner.min(TILE);
        let segments = columns.extent * widest * size_of::<R::Element>() / GRAIN_BYTES;
        if segments < 2 {
            self.reduce_segment(cpu, columns, Stage::Partials)
        } else {
            self.reduce_segments(cpu, columns, segments.min(4 * TILE / widest));
            Stage::Totals
        }
    }

    /// Cuts the axis into at most `segments` parts, which threads can share.
    #[inline(never)]
    fn reduce_segments(&mut self, cpu: Cpu, columns: Columns<R::Element>, segments: usize) {
        let Columns { x, extent, inner, width } = columns;
        let rows = extent.div_ceil(segments).next_multiple_of(MAX_VECTOR_BYTES);
        let mut all = [R::Total::default(); 4 * TILE];
        let all = &mut all[..extent.div_ceil(rows) * width];
        let room = self.totals.len();
        cpu.for_each_part(all, width, |start, part| {
            with_scratch::<R>(room, &mut |scratch| {
                for (segment, totals) in (start / width..).zip(part.chunks_exact_mut(width)) {
                    let first = segment * rows;
                    let (x, extent) = (&x[first * inner..], rows.min(extent - first));
                    scratch.reduce_segment(cpu, Columns { x, extent, inner, width }, Stage::Totals);
                    totals.copy_from_slice(&scratch.totals[..width]);
                }
            });
        });
        let totals = &mut self.totals[..width];
        totals.copy_from_slice(&all[..width]);
        for (segment, later) in all.chunks_exact(width).enumerate().skip(1) {
            cpu.run(Merge::<R> { later, offset: segment * rows, totals });
        }
    }

    /// Goes at least as far as the `least` stage.
    fn reduce_segment(&mut self, cpu: Cpu, columns: Columns<R::Element>, least: Stage) -> Stage {
        let Columns { x, extent, inner, width } = columns;
        let x = &x[..(extent - 1) * inner + width];
        let mut side_by_side = side_by_side::<R>(extent, inner);
        let (stride, wide) = (side_by_side * inner, side_by_side * width);
        let rows = extent.div_ceil(side_by_side);
        // The rows that can be loaded as whole vectors. The last may be incomplete.
        let padded = stride.next_multiple_of(MAX_VECTOR_BYTES / size_of::<R::Lane>() * R::DENSITY);
        let roomy_rows = ((extent * inner + stride).saturating_sub(padded) / stride).min(rows - 1);

        for first in (0..rows).step_by(R::SPAN) {
            let count = R::SPAN.min(rows - first);
            let steps = count.min(roomy_rows.saturating_sub(first)) / 4;
            cpu.run(FewRows {
                x: x.get((first + 4 * steps) * stride..).unwrap_or_default(),
                blocks: 1,
                rows: count - 4 * steps,
                stride,
                width: wide,
                first_row: 4 * steps,
                partials: self.partials(),
            });
            if steps > 0 {
                let (x, partials) = (&x[first * stride..], self.partials());
                R::absorb_rows(cpu, ManyRows { x, steps, stride, width: wide, partials });
            }
            if least == Stage::Partials && count == extent {
                return Stage::Partials;
            }
            let partials = Partials::<R> { values: self.values, tags: self.tags };
            cpu.run(Drain {
                partials,
                first_row: first,
                side_by_side,
                totals: &mut self.totals[..wide],
            });
        }

        while side_by_side > 1 {
            side_by_side /= 2;
            let (totals, later) = self.totals.split_at_mut(side_by_side * inner);
            cpu.run(Merge::<R> { later, offset: side_by_side, totals });
        }
        Stage::Totals
    }

    fn partials(&mut self) -> Partials<'_, R> {
        Partials { values: self.values, tags: self.tags }
    }
}
