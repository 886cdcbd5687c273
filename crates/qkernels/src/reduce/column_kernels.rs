//! The vector loops that run down columns, one lane for each.
//!
//! A load may run past the last wanted column. The lanes that it fills there are never used.

use core::ops::Range;

use gi_intrinsics::{Kernel, Lane, Simd, Vector};

use super::reduction::{ManyRows, Partials, Reduction};

/// One vector of [`Partials`].
#[derive(Clone, Copy)]
struct Tagged<L: Lane, S: Simd> {
    value: Vector<L, S>,
    tag: Vector<L, S>,
}

impl<L: Lane, S: Simd> Tagged<L, S> {
    #[inline(always)]
    fn load(simd: S, values: &[L], tags: &[L], at: usize) -> Self {
        Self {
            value: simd.load(&values[at..][..simd.lanes::<L>()], 0),
            tag: simd.load(&tags[at..][..simd.lanes::<L>()], 0),
        }
    }

    #[inline(always)]
    fn store<R: Reduction>(self, values: &mut [L], tags: &mut [L], at: usize) {
        let lanes = self.value.simd().lanes::<L>();
        self.value.store(&mut values[at..][..lanes], 0);
        if const { R::INDEXED } {
            self.tag.store(&mut tags[at..][..lanes], 0);
        }
    }

    /// Takes in the elements of a later row.
    #[inline(always)]
    fn take<R: Reduction<Lane = L>>(self, later: Self) -> Self {
        if const { R::INDEXED } {
            let stands = R::stands(self.value, later.value);
            Self {
                value: stands.select(self.value, later.value),
                tag: stands.select(self.tag, later.tag),
            }
        } else {
            Self { value: R::combine(self.value, R::term(later.value)), ..self }
        }
    }

    /// Takes in the elements of four rows, in ascending order. The present row may lie among them.
    #[inline(always)]
    fn take_four<R: Reduction<Lane = L>>(self, [a, b, c, d]: [Self; 4]) -> Self {
        if const { R::INDEXED } {
            let new = a.take::<R>(b).take::<R>(c.take::<R>(d));
            let kept = R::stands(self.value, new.value)
                & !(R::stands(new.value, self.value) & new.tag.lt(self.tag));
            // Selecting the value too would compile to a masked store, which is slow on AMD CPUs.
            Self { value: R::combine(self.value, new.value), tag: kept.select(self.tag, new.tag) }
        } else {
            let terms = [R::term(a.value), R::term(b.value), R::term(c.value), R::term(d.value)];
            Self { value: R::absorb(self.value, terms), ..self }
        }
    }
}

/// Starts the partials of `blocks` blocks, side by side, from a few rows of each.
pub(super) struct FewRows<'a, R: Reduction> {
    /// From the first wanted column of the first row on. The last row may stop short.
    pub(super) x: &'a [R::Element],
    pub(super) blocks: usize,
    /// At most 128, so that any reduction can take them in one by one.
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
        let (lanes, identity) = (simd.lanes::<R::Lane>(), simd.splat(R::IDENTITY));
        let padded = width.next_multiple_of(lanes);
        for block in 0..blocks {
            let x = &x[block * rows * stride..];
            // The next block overwrites what this one puts past its last column.
            let values = &mut partials.values[block * width..][..padded];
            let tags = &mut partials.tags[block * width..][..padded];
            let mut roomy_rows = rows;
            while roomy_rows > 0 && (roomy_rows - 1) * stride + padded > x.len() {
                roomy_rows -= 1;
            }

            let mut at = 0;
            while padded - at >= 4 * lanes {
                let best =
                    run_down::<R, S, 4>(simd, x, at, stride, first_row..first_row + roomy_rows);
                for k in 0..4 {
                    best[k].store::<R>(values, tags, at + k * lanes);
                }
                at += 4 * lanes;
            }
            while at < padded {
                let [best] =
                    run_down::<R, S, 1>(simd, x, at, stride, first_row..first_row + roomy_rows);
                best.store::<R>(values, tags, at);
                at += lanes;
            }

            for row in roomy_rows..rows {
                let (x, tag) = (&x[row * stride..], simd.splat(R::tag(first_row + row)));
                simd.for_each_block(
                    &x[..padded.min(x.len())],
                    lanes,
                    #[inline(always)]
                    |at, x| {
                        let new = Tagged { value: simd.load_or(x, 0, identity), tag };
                        Tagged::load(simd, values, tags, at)
                            .take::<R>(new)
                            .store::<R>(values, tags, at);
                    },
                );
            }
        }
    }
}

/// The partials of `K` vectors of columns, from `at` on, over the first rows of `x`.
#[inline(always)]
fn run_down<R: Reduction, S: Simd, const K: usize>(
    simd: S,
    x: &[R::Element],
    mut at: usize,
    stride: usize,
    rows: Range<usize>,
) -> [Tagged<R::Lane, S>; K] {
    let lanes = simd.lanes::<R::Lane>();
    let mut best = [Tagged { value: simd.splat(R::IDENTITY), tag: simd.splat(R::tag(0)) }; K];
    for row in rows {
        let (x, tag) = (&x[at..][..K * lanes], simd.splat(R::tag(row)));
        for k in 0..K {
            best[k] = best[k].take::<R>(Tagged { value: simd.load_as(x, k * lanes), tag });
        }
        at += stride;
    }
    best
}

impl<R: Reduction> Kernel for ManyRows<'_, R> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, steps, stride, width, partials } = self;
        let lanes = simd.lanes::<R::Lane>();
        let width = width.next_multiple_of(lanes);
        let (values, tags) = (&mut partials.values[..width], &mut partials.tags[..width]);
        simd.for_each_round(
            x,
            steps,
            stride,
            width,
            #[inline(always)]
            |step, rows| {
                let mut new =
                    [Tagged { value: simd.splat(R::IDENTITY), tag: simd.splat(R::IDENTITY) }; 4];
                for stream in 0..4 {
                    new[stream].tag = simd.splat(R::tag(stream * steps + step));
                }
                let mut at = 0;
                while width - at >= lanes {
                    for stream in 0..4 {
                        new[stream].value = simd.load_as(&rows[stream][at..][..lanes], 0);
                    }
                    Tagged::load(simd, values, tags, at)
                        .take_four::<R>(new)
                        .store::<R>(values, tags, at);
                    at += lanes;
                }
            },
        );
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
