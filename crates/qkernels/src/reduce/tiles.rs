//! Cutting the output into parts for threads and into tiles that fit the stack, and choosing the
//! kernels for a shape.

use gi_intrinsics::{Cpu, Kernel, MAX_VECTOR_BYTES, Simd};

use super::{
    columns::{Columns, Stage, is_short, side_by_side},
    reduction::{GRAIN_BYTES, Reduction},
    rows,
    scratch::{Scratch, TILE, with_scratch},
};
use crate::Axis;

/// Writes `finish(total)` for each output. The lengths agree with `axis`.
#[inline]
pub(super) fn reduce<R: Reduction, O: Copy + Send>(
    cpu: Cpu,
    x: &[R::Element],
    axis: Axis,
    finish: impl Fn(R::Total) -> O + Copy + Sync,
    out: &mut [O],
) {
    if x.is_empty() {
        out.fill(finish(R::total(R::IDENTITY)));
    } else if let [only] = out {
        *only = finish(rows::reduce_one::<R>(cpu, x));
    } else {
        for_each_tile::<R, O>(cpu, x, axis, &|tile, out| tile.finish(cpu, finish, out), out);
    }
}

/// The totals of some consecutive outputs.
pub(super) struct Tile<'a, R: Reduction> {
    scratch: &'a Scratch<'a, R>,
    stage: Stage,
}

impl<R: Reduction> Tile<'_, R> {
    /// Writes `finish(total)` for each.
    #[inline]
    pub(super) fn finish<O>(self, cpu: Cpu, finish: impl Fn(R::Total) -> O, out: &mut [O]) {
        cpu.run(Finish { tile: self, finish, out });
    }
}

/// Calls `body` with each tile, of at most [`TILE`] outputs, and its part of `out`. The tensor is
/// not empty.
#[inline(never)]
pub(super) fn for_each_tile<R: Reduction, O: Send>(
    cpu: Cpu,
    x: &[R::Element],
    axis: Axis,
    body: &(impl Fn(Tile<R>, &mut [O]) + Sync),
    out: &mut [O],
) {
    let (extent, inner) = (axis.extent(), axis.inner());
    let room = if inner == 1 || is_short(extent, inner) {
        out.len() + MAX_VECTOR_BYTES
    } else {
        inner * side_by_side::<R>(extent, inner)
    };
    // Neither a block that fits a tile nor a group of four rows is ever cut.
    let outputs = GRAIN_BYTES / (extent * size_of::<R::Element>());
    let grain = outputs.max(1).next_multiple_of(if inner == 1 && outputs >= 4 {
        4
    } else {
        inner.min(TILE)
    });
    cpu.for_each_part(out, grain, |first, out| {
        with_scratch::<R>(room, &mut |scratch| {
            let mut done = 0;
            while done < out.len() {
                let most = TILE.min(out.len() - done);
                let (count, stage) = reduce_tile(cpu, x, axis, first + done, most, scratch);
                body(Tile { scratch, stage }, &mut out[done..][..count]);
                done += count;
            }
        });
    });
}

/// Reduces up to `most` outputs, from `first` on, into `scratch`, and says how many.
fn reduce_tile<R: Reduction>(
    cpu: Cpu,
    x: &[R::Element],
    axis: Axis,
    first: usize,
    most: usize,
    scratch: &mut Scratch<R>,
) -> (usize, Stage) {
    let (extent, inner) = (axis.extent(), axis.inner());
    let (block, column) = (first / inner, first % inner);
    let x = &x[block * extent * inner + column..];
    if inner == 1 {
        // Few enough rows that they are still in the cache when an index is looked for.
        let rows = GRAIN_BYTES / 4 / (extent * size_of::<R::Element>()) / 4 * 4;
        if rows == 0 || axis.outer() < 4 {
            scratch.totals[0] = rows::reduce_one::<R>(cpu, &x[..extent]);
            return (1, Stage::Totals);
        }
        rows::reduce_many::<R>(cpu, x, extent, &mut scratch.totals[..rows.min(most)]);
        return (rows.min(most), Stage::Totals);
    }

    let width = most.min(inner - column);
    let columns = Columns { x, extent, inner, width };
    if is_short(extent, inner) {
        // The last block needs room for a whole vector.
        let blocks = (most.min(TILE - MAX_VECTOR_BYTES) / inner).max(1);
        scratch.reduce_short(cpu, columns, blocks);
        (blocks * width, Stage::Partials)
    } else {
        (width, scratch.reduce_long(cpu, columns))
    }
}

/// Plain loops, which the compiler vectorizes.
struct Finish<'a, R: Reduction, F, O> {
    tile: Tile<'a, R>,
    finish: F,
    out: &'a mut [O],
}

impl<R: Reduction, F: Fn(R::Total) -> O, O> Kernel for Finish<'_, R, F, O> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Self { tile: Tile { scratch, stage }, finish, out } = self;
        match stage {
            Stage::Partials => {
                for ((out, &value), &tag) in
                    out.iter_mut().zip(&*scratch.values).zip(&*scratch.tags)
                {
                    *out = finish(R::shift(R::total(value), R::row(tag)));
                }
            }
            Stage::Totals => {
                for (out, &total) in out.iter_mut().zip(&*scratch.totals) {
                    *out = finish(total);
                }
            }
        }
    }
}
