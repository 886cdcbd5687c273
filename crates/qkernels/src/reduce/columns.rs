//! Reducing along any axis but the last, where the elements of a total lie a row apart.
//!
//! Narrow rows are taken 2ᵏ at a time as one wide row, so that they fill whole vectors, and its
//! totals are folded in half k times at the end. How a column is summed depends on the shape
//! alone, never on which of its neighbours are reduced with it.

use gi_intrinsics::{Cpu, MAX_VECTOR_BYTES};

use super::{
    GRAIN_BYTES,
    column_kernels::{Drain, FewRows, ManyRows, Merge, Partials},
    reduction::Reduction,
};

/// The working memory for up to `N` columns, a multiple of [`MAX_VECTOR_BYTES`].
#[repr(C, align(64))]
pub(super) struct Scratch<R: Reduction, const N: usize> {
    values: [R::Lane; N],
    tags: [R::Lane; N],
    pub(super) totals: [R::Total; N],
}

/// Some columns of a block of `extent` rows of `inner` elements.
#[derive(Clone, Copy)]
pub(super) struct Columns<'a, T> {
    /// From the first wanted column of the first row on.
    pub(super) x: &'a [T],
    pub(super) extent: usize,
    pub(super) inner: usize,
    pub(super) width: usize,
}

/// Whether blocks of this shape go through [`Scratch::reduce_short`].
pub(super) fn is_short(extent: usize, inner: usize) -> bool {
    // Down a column of a larger block, each load would touch a cache line that is then lost.
    extent < 8 || extent <= 32 && inner <= 128
}

impl<R: Reduction, const N: usize> Scratch<R, N> {
    #[inline]
    pub(super) fn new() -> Self {
        let lanes = [R::Lane::default(); N];
        Self { values: lanes, tags: lanes, totals: [R::Total::default(); N] }
    }

    /// Puts the totals of `blocks` consecutive blocks in `self.totals`.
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
        self.drain(cpu, blocks * width, 0, 1);
    }

    /// Puts the totals of one block in `self.totals`.
    pub(super) fn reduce_long(&mut self, cpu: Cpu, columns: Columns<R::Element>) {
        let widest = columns.inner.min(N);
        let segments = columns.extent * widest * size_of::<R::Element>() / GRAIN_BYTES;
        if segments < 2 {
            self.reduce_segment(cpu, columns);
        } else {
            self.reduce_segments(cpu, columns, segments.min(4 * N / widest));
        }
    }

    /// Cuts the axis into at most `segments` parts, which threads can share.
    #[inline(never)]
    fn reduce_segments(&mut self, cpu: Cpu, columns: Columns<R::Element>, segments: usize) {
        let Columns { x, extent, inner, width } = columns;
        let rows = extent.div_ceil(segments).next_multiple_of(MAX_VECTOR_BYTES);
        let mut all = [[R::Total::default(); N]; 4];
        let all = &mut all.as_flattened_mut()[..extent.div_ceil(rows) * width];
        cpu.for_each_part(all, width, |start, part| {
            let mut scratch = Self::new();
            for (segment, totals) in (start / width..).zip(part.chunks_exact_mut(width)) {
                let first = segment * rows;
                let (x, extent) = (&x[first * inner..], rows.min(extent - first));
                scratch.reduce_segment(cpu, Columns { x, extent, inner, width });
                totals.copy_from_slice(&scratch.totals[..width]);
            }
        });
        let totals = &mut self.totals[..width];
        totals.copy_from_slice(&all[..width]);
        for (segment, later) in all.chunks_exact(width).enumerate().skip(1) {
            cpu.run(Merge::<R> { later, offset: segment * rows, totals });
        }
    }

    fn reduce_segment(&mut self, cpu: Cpu, columns: Columns<R::Element>) {
        let Columns { x, extent, inner, width } = columns;
        let x = &x[..(extent - 1) * inner + width];
        let mut side_by_side = Self::side_by_side(extent, inner);
        let (stride, wide) = (side_by_side * inner, side_by_side * width);
        let rows = extent.div_ceil(side_by_side);
        // The rows that can be loaded as whole vectors. The last may be incomplete.
        let padded = stride.next_multiple_of(MAX_VECTOR_BYTES / size_of::<R::Lane>());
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
            let x = &x[first * stride..];
            cpu.run(ManyRows { x, steps, stride, width: wide, partials: self.partials() });
            self.drain(cpu, wide, first, side_by_side);
        }

        while side_by_side > 1 {
            side_by_side /= 2;
            let (totals, later) = self.totals.split_at_mut(side_by_side * inner);
            cpu.run(Merge::<R> { later, offset: side_by_side, totals });
        }
    }

    /// How many rows to take as one. A wider row has less overhead in the loop but more totals
    /// to fold at the end, so it has to be earned by a longer axis.
    fn side_by_side(extent: usize, inner: usize) -> usize {
        let mut count = 1;
        while count * inner <= N / 2 {
            let narrow = count * inner * size_of::<R::Lane>() <= 256;
            if extent / count < if narrow { 32 } else { 512 } {
                break;
            }
            count *= 2;
        }
        count
    }

    fn partials(&mut self) -> Partials<'_, R> {
        Partials { values: &mut self.values, tags: &mut self.tags }
    }

    fn drain(&mut self, cpu: Cpu, count: usize, first_row: usize, side_by_side: usize) {
        let partials = Partials::<R> { values: &mut self.values, tags: &mut self.tags };
        cpu.run(Drain { partials, first_row, side_by_side, totals: &mut self.totals[..count] });
    }
}
