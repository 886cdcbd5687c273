//! Reducing along the last axis, where the elements of a total are contiguous.
//!
//! The kernel walks four rows at once. That hides the latency of each row's chain, and main
//! memory serves four distant streams faster than one. A long row is cut into four.

use core::ops::Range;

use gi_intrinsics::{Cpu, Kernel, Simd};

use super::{GRAIN_BYTES, reduction::Reduction};

/// An indexed reduction notes which stretch of a row holds its value, and then searches only that.
const SEARCH_VECTORS: usize = 256;

/// The length from which a row is worth cutting into four.
const SHORTEST_CUT: usize = 1024;

/// The total of one row, which is not empty.
#[inline]
pub(super) fn reduce_one<R: Reduction>(cpu: Cpu, row: &[R::Element]) -> R::Total {
    let mut total = [R::Total::default()];
    if row.len() < SHORTEST_CUT {
        cpu.run(Rows::<R> { x: row, extent: row.len(), totals: &mut total });
    } else {
        let grain = GRAIN_BYTES / size_of::<R::Element>();
        let reduce_range = |range: Range<usize>| {
            R::shift(reduce_quarters::<R>(cpu, &row[range.clone()]), range.start)
        };
        total = [cpu.fold_ranges(row.len(), grain, reduce_range, R::merge)];
    }
    locate::<R>(cpu, row, row.len(), &mut total);
    total[0]
}

/// The totals of the first rows of `x`.
pub(super) fn reduce_many<R: Reduction>(
    cpu: Cpu,
    x: &[R::Element],
    extent: usize,
    totals: &mut [R::Total],
) {
    cpu.run(Rows::<R> { x, extent, totals });
    locate::<R>(cpu, x, extent, totals);
}

fn reduce_quarters<R: Reduction>(cpu: Cpu, row: &[R::Element]) -> R::Total {
    // Whole vectors on every back end.
    let quarter = row.len() / 256 * 64;
    let mut total = R::total(R::IDENTITY);
    for (start, extent, count) in [(0, quarter, 4), (4 * quarter, row.len() - 4 * quarter, 1)] {
        if extent > 0 {
            let totals = &mut [total; 4][..count];
            cpu.run(Rows::<R> { x: &row[start..], extent, totals });
            for (index, &part) in totals.iter().enumerate() {
                total = R::merge(total, R::shift(part, start + index * extent));
            }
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

/// Elements of `x` past the last row may be read, but do not count.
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
        let apart = totals.len() / 4;
        for row in 0..apart {
            let four = fold::<R, S, 4>(simd, &x[row * extent..], extent, apart * extent);
            for stream in 0..4 {
                totals[row + stream * apart] = four[stream];
            }
        }
        for row in 4 * apart..totals.len() {
            [totals[row]] = fold::<R, S, 1>(simd, &x[row * extent..], extent, 0);
        }
    }
}

/// The totals of `N` rows that start `spacing` apart. A row's arithmetic does not depend on `N`.
#[inline(always)]
fn fold<R: Reduction, S: Simd, const N: usize>(
    simd: S,
    x: &[R::Element],
    extent: usize,
    spacing: usize,
) -> [R::Total; N] {
    let lanes = simd.lanes::<R::Lane>();
    let dense = R::DENSITY * lanes;
    let span = if R::INDEXED { SEARCH_VECTORS } else { R::SPAN } * lanes;
    let identity = simd.splat(R::IDENTITY);
    let mut totals = [R::total(R::IDENTITY); N];
    let mut start = 0;
    while start < extent {
        let len = span.min(extent - start);
        let (mut rows, mut partials) = ([x; N], [identity; N]);
        for row in 0..N {
            rows[row] = &x[row * spacing + start..][..len];
        }

        for block in 0..len / (4 * dense) {
            for row in 0..N {
                let block = &rows[row][block * 4 * dense..][..4 * dense];
                let mut terms = [identity; 4];
                for term in 0..4 {
                    terms[term] = R::load_dense(simd, &block[term * dense..][..dense]);
                }
                partials[row] = R::absorb(partials[row], terms);
            }
        }

        // Reading on into the next row and masking that off is cheaper than a partial load.
        let mut at = len - len % (4 * dense);
        while at < len {
            let present = simd.first_lanes(len - at);
            for row in 0..N {
                let loaded = simd.load_as(x, row * spacing + start + at);
                let term = present.select(R::term(loaded), identity);
                partials[row] = R::combine(partials[row], term);
            }
            at += lanes;
        }

        for row in 0..N {
            let total = R::shift(R::collapse(partials[row]), start);
            totals[row] = if start == 0 { total } else { R::merge(totals[row], total) };
        }
        start += len;
    }
    totals
}

struct Locate<'a, R: Reduction>(Rows<'a, R>);

impl<R: Reduction> Kernel for Locate<'_, R> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Rows { x, extent, totals } = self.0;
        for (row, total) in totals.iter_mut().enumerate() {
            R::locate(simd, &x[row * extent..][..extent], total);
        }
    }
}
