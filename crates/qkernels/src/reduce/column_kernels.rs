//! The vector loops that run down columns, one lane for each.
//!
//! A load may run past the last wanted column. The lanes that it fills there are never used.

use gi_intrinsics::{Kernel, Lane, Simd, Vector};

use super::reduction::Reduction;

/// A lane for each column and, for an indexed reduction, the tag of the row that it came from.
pub(super) struct Partials<'a, R: Reduction> {
    pub(super) values: &'a mut [R::Lane],
    pub(super) tags: &'a mut [R::Lane],
}

/// One vector of [`Partials`].
#[derive(Clone, Copy)]
struct Tagged<L: Lane, S: Simd> {
    value: Vector<L, S>,
    tag: Vector<L, S>,
}

/// Selects between two candidates, of which `earlier` wins a tie.
#[inline(always)]
fn select_in_order<R: Reduction, S: Simd>(
    earlier: Tagged<R::Lane, S>,
    later: Tagged<R::Lane, S>,
) -> Tagged<R::Lane, S> {
    let wins = R::beats(later.value, earlier.value);
    Tagged {
        value: wins.select(later.value, earlier.value),
        tag: wins.select(later.tag, earlier.tag),
    }
}

/// Starts the partials of `blocks` blocks, side by side, from a few rows of each.
pub(super) struct FewRows<'a, R: Reduction> {
    /// From the first wanted column of the first row on. Elements past its end count as absent.
    pub(super) x: &'a [R::Element],
    pub(super) blocks: usize,
    /// At most 32, so that any reduction can take them in one by one.
    pub(super) rows: usize,
    pub(super) stride: usize,
    pub(super) width: usize,
    pub(super) first_row: usize,
    pub(super) partials: Partials<'a, R>,
}

impl<R: Reduction> Kernel for FewRows<'_, R> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, blocks, rows, stride, width, first_row, partials } = self;
        let identity = simd.splat(R::IDENTITY);
        for block in 0..blocks {
            let mut column = 0;
            while column < width {
                let mut best = Tagged { value: identity, tag: simd.splat(R::tag(0)) };
                for row in 0..rows {
                    let value = simd.load_or(x, (block * rows + row) * stride + column, identity);
                    if const { R::INDEXED } {
                        let tag = simd.splat(R::tag(first_row + row));
                        best = select_in_order::<R, S>(best, Tagged { value, tag });
                    } else {
                        best.value = R::combine(best.value, R::term(value));
                    }
                }
                // The next block overwrites what this puts past the last column.
                best.value.store(partials.values, block * width + column);
                if const { R::INDEXED } {
                    best.tag.store(partials.tags, block * width + column);
                }
                column += simd.lanes::<R::Lane>();
            }
        }
    }
}

/// Takes the first `4 * steps` rows of `x` into the partials, as four distant streams.
pub(super) struct ManyRows<'a, R: Reduction> {
    /// Like the partials, it has room for a whole vector at the last column.
    pub(super) x: &'a [R::Element],
    pub(super) steps: usize,
    pub(super) stride: usize,
    pub(super) width: usize,
    pub(super) partials: Partials<'a, R>,
}

impl<R: Reduction> Kernel for ManyRows<'_, R> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, steps, stride, width, partials } = self;
        let lanes = simd.lanes::<R::Lane>();
        let width = width.next_multiple_of(lanes);
        let (values, tags) = (&mut partials.values[..width], &mut partials.tags[..width]);
        for step in 0..steps {
            let (mut rows, mut row_tags) = ([x; 4], [simd.splat(R::IDENTITY); 4]);
            for stream in 0..4 {
                let row = stream * steps + step;
                rows[stream] = &x[row * stride..][..width];
                row_tags[stream] = simd.splat(R::tag(row));
            }
            let mut column = 0;
            while width >= lanes && column <= width - lanes {
                let mut terms = [simd.splat(R::IDENTITY); 4];
                for stream in 0..4 {
                    terms[stream] = R::term(simd.load_as(rows[stream], column));
                }
                let old = simd.load(values, column);
                if const { R::INDEXED } {
                    let stream = {
                        #[inline(always)]
                        |stream: usize| Tagged { value: terms[stream], tag: row_tags[stream] }
                    };
                    let new = select_in_order::<R, S>(
                        select_in_order::<R, S>(stream(0), stream(1)),
                        select_in_order::<R, S>(stream(2), stream(3)),
                    );
                    let old_tag = simd.load(tags, column);
                    let wins =
                        R::beats(new.value, old) | !R::beats(old, new.value) & new.tag.lt(old_tag);
                    wins.select(new.value, old).store(values, column);
                    wins.select(new.tag, old_tag).store(tags, column);
                } else {
                    R::absorb(old, terms).store(values, column);
                }
                column += lanes;
            }
        }
    }
}

/// Merges partials into totals. These are plain loops, which the compiler vectorizes.
pub(super) struct Drain<'a, R: Reduction> {
    pub(super) partials: Partials<'a, R>,
    /// The row of tag 0. If that is 0, the totals are overwritten.
    pub(super) first_row: usize,
    /// How many indices of the axis one row holds.
    pub(super) side_by_side: usize,
    pub(super) totals: &'a mut [R::Total],
}

impl<R: Reduction> Kernel for Drain<'_, R> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Self { partials, first_row, side_by_side, totals } = self;
        let (values, tags) = (&partials.values[..totals.len()], &partials.tags[..totals.len()]);
        for column in 0..totals.len() {
            let index = (first_row + R::row(tags[column])) * side_by_side;
            let total = R::shift(R::total(values[column]), index);
            totals[column] = if first_row == 0 { total } else { R::merge(totals[column], total) };
        }
    }
}

/// Merges each of `later`, whose indices are `offset` too low, into the same column of `totals`.
pub(super) struct Merge<'a, R: Reduction> {
    pub(super) later: &'a [R::Total],
    pub(super) offset: usize,
    pub(super) totals: &'a mut [R::Total],
}

impl<R: Reduction> Kernel for Merge<'_, R> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        for (total, &later) in self.totals.iter_mut().zip(self.later) {
            *total = R::merge(*total, R::shift(later, self.offset));
        }
    }
}
