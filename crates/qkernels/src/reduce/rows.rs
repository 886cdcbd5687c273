//! Reducing along the last axis, where the elements of a total are contiguous.
//!
//! The kernel walks four rows at once. That hides the latency of each row's chain, and main
//! memory serves four distant streams faster than one. A long row is cut into four.

use core::ops::Range;

use gi_intrinsics::{Cpu, Kernel, MAX_VECTOR_BYTES, Simd, Vector};

use super::reduction::{GRAIN_BYTES, Reduction};

/// An indexed reduction notes which stretch of a row holds its value, and then searches only that.
const SEARCH_VECTORS: usize = 256;

/// The length from which a row is cut into four. A shorter one is within the span of any reduction.
const SHORTEST_CUT: usize = 512;

/// Rows of this many bytes are unlikely to be cached, and are prefetched [`READ_AHEAD`] bytes ahead.
const FAR_BYTES: usize = 1 << 16;
const READ_AHEAD: usize = 2048;

/// The total of one row, which is not empty.
#[inline]
pub(super) fn reduce_one<R: Reduction>(cpu: Cpu, row: &[R::Element]) -> R::Total {
    if row.len() < SHORTEST_CUT { cpu.run(ShortRow::<R>(row)) } else { reduce_long::<R>(cpu, row) }
}

/// The totals of the first rows of `x`. The last few rows of a tensor are summed in another order,
/// so `x` must reach to its end, and start at a multiple of four rows.
pub(super) fn reduce_many<R: Reduction>(
    cpu: Cpu,
    x: &[R::Element],
    extent: usize,
    totals: &mut [R::Total],
) {
    let with_room = x.len().saturating_sub(MAX_VECTOR_BYTES) / extent;
    let in_fours = totals.len().min(with_room) / 4 * 4;
    cpu.run(Rows::<R> { x, extent, totals: &mut totals[..in_fours] });
    locate::<R>(cpu, x, extent, &mut totals[..in_fours]);
    for row in in_fours..totals.len() {
        totals[row] = reduce_one::<R>(cpu, &x[row * extent..][..extent]);
    }
}

#[inline(never)]
fn reduce_long<R: Reduction>(cpu: Cpu, row: &[R::Element]) -> R::Total {
    let reduce_range =
        |range: Range<usize>| R::shift(reduce_quarters::<R>(cpu, &row[range.clone()]), range.start);
    let grain = GRAIN_BYTES / size_of::<R::Element>();
    let mut total = [cpu.fold_ranges(row.len(), grain, reduce_range, R::merge)];
    locate::<R>(cpu, row, row.len(), &mut total);
    total[0]
}

fn reduce_quarters<R: Reduction>(cpu: Cpu, row: &[R::Element]) -> R::Total {
    // Aligned loads are faster, but a float sum must not depend on the address.
    let head =
        if R::EXACT { row.as_ptr().align_offset(MAX_VECTOR_BYTES).min(row.len()) } else { 0 };
    let extent = (row.len() - head) / (4 * MAX_VECTOR_BYTES) * MAX_VECTOR_BYTES;
    let mut quarters = [R::total(R::IDENTITY); 4];
    cpu.run(Rows::<R> { x: &row[head..], extent, totals: &mut quarters });

    let mut total = R::total(R::IDENTITY);
    for (index, quarter) in quarters.into_iter().enumerate() {
        total = R::merge(total, R::shift(quarter, head + index * extent));
    }
    for end in [0..head, head + 4 * extent..row.len()] {
        if !end.is_empty() {
            total = R::merge(total, R::shift(cpu.run(ShortRow::<R>(&row[end.clone()])), end.start));
        }
    }
    total
}

#[inline]
fn locate<R: Reduction>(cpu: Cpu, x: &[R::Element], extent: usize, totals: &mut [R::Total]) {
    if const { R::INDEXED } {
        cpu.run(Locate(Rows::<R> { x, extent, totals }));
    }
}

struct ShortRow<'a, R: Reduction>(&'a [R::Element]);

impl<R: Reduction> Kernel for ShortRow<'_, R> {
    type Output = R::Total;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> R::Total {
        let [partials] = fold::<R, S, 1>(simd, [self.0], self.0.len(), false);
        let mut total = R::collapse(partials);
        R::locate(simd, self.0, &mut total);
        total
    }
}

/// A multiple of four rows. `x` has room to load the end of each as a whole vector.
struct Rows<'a, R: Reduction> {
    x: &'a [R::Element],
    extent: usize,
    totals: &'a mut [R::Total],
}

impl<R: Reduction> Kernel for Rows<'_, R> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, extent, totals } = self;
        let (apart, is_far) = (totals.len() / 4, extent * size_of::<R::Element>() >= FAR_BYTES);
        let span = if R::INDEXED { SEARCH_VECTORS } else { R::SPAN } * simd.lanes::<R::Lane>();
        simd.for_each_round(
            x,
            apart,
            extent,
            extent.next_multiple_of(simd.lanes::<R::Lane>()),
            #[inline(always)]
            |first, whole_rows| {
                let mut start = 0;
                while start < extent {
                    let mut rows = whole_rows;
                    for stream in 0..4 {
                        rows[stream] = &whole_rows[stream][start..];
                    }
                    let partials = fold::<R, S, 4>(simd, rows, span.min(extent - start), is_far);
                    for stream in 0..4 {
                        let (old, new) =
                            (&mut totals[first + stream * apart], R::collapse(partials[stream]));
                        *old = if start == 0 { new } else { R::merge(*old, R::shift(new, start)) };
                    }
                    start += span;
                }
            },
        );
    }
}

/// The partials of the first `len` elements of each of `rows`.
#[inline(always)]
fn fold<R: Reduction, S: Simd, const N: usize>(
    simd: S,
    rows: [&[R::Element]; N],
    len: usize,
    prefetches: bool,
) -> [Vector<R::Lane, S>; N] {
    let (lanes, identity) = (simd.lanes::<R::Lane>(), simd.splat(R::IDENTITY));
    let dense = R::DENSITY * lanes;
    let (mut partials, mut at) = ([identity; N], 0);
    while len - at >= 4 * dense {
        for row in 0..N {
            let block = &rows[row][..len][at..][..4 * dense];
            if prefetches {
                for line in 0..size_of_val(block).div_ceil(64) {
                    simd.prefetch(block, (READ_AHEAD + 64 * line) / size_of::<R::Element>());
                }
            }
            let mut terms = [identity; 4];
            for term in 0..4 {
                terms[term] = R::load_dense(simd, &block[term * dense..][..dense]);
            }
            partials[row] = R::absorb(partials[row], terms);
        }
        at += 4 * dense;
    }
    while len - at >= lanes {
        for row in 0..N {
            let term = R::term(simd.load_as(&rows[row][..len][at..][..lanes], 0));
            partials[row] = R::combine(partials[row], term);
        }
        at += lanes;
    }
    if at < len {
        let present = simd.first_lanes(len - at);
        for row in 0..N {
            // Reading on into the next row is cheaper than a partial load.
            let rest = if N > 1 { &rows[row][at..][..lanes] } else { &rows[row][at..len] };
            let term = present.select(R::term(simd.load_as(rest, 0)), identity);
            partials[row] = R::combine(partials[row], term);
        }
    }
    partials
}

struct Locate<'a, R: Reduction>(Rows<'a, R>);

impl<R: Reduction> Kernel for Locate<'_, R> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Rows { x, extent, totals } = self.0;
        for (row, total) in totals.iter_mut().enumerate() {
            R::locate(simd, &x[row * extent..], total);
        }
    }
}
