//! Cutting the output into parts for threads and into tiles that fit the stack, and choosing the
//! kernels for a shape.

use gi_intrinsics::{Cpu, Kernel, Simd};

use super::{
    GRAIN_BYTES,
    columns::{Columns, Scratch, is_short},
    reduction::Reduction,
    rows,
};
use crate::Axis;

/// The outputs in a tile: enough that its part of a row streams well from memory.
const LARGE_TILE: usize = 1024;
/// The tile for bare metal, where stacks are small, and for inputs that would not repay the time
/// to clear a large one.
const SMALL_TILE: usize = 128;
const SMALL_INPUT: usize = 4096;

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
    } else if cfg!(target_os = "none") || x.len() <= SMALL_INPUT {
        reduce_parts::<R, O, SMALL_TILE>(cpu, x, axis, finish, out);
    } else {
        reduce_parts::<R, O, LARGE_TILE>(cpu, x, axis, finish, out);
    }
}

#[inline(never)]
fn reduce_parts<R: Reduction, O: Send, const N: usize>(
    cpu: Cpu,
    x: &[R::Element],
    axis: Axis,
    finish: impl Fn(R::Total) -> O + Copy + Sync,
    out: &mut [O],
) {
    // A block that fits a tile is never cut.
    let outputs = GRAIN_BYTES / (axis.extent() * size_of::<R::Element>());
    let grain = outputs.max(1).next_multiple_of(axis.inner().min(N));
    cpu.for_each_part(out, grain, |mut first, mut out| {
        let mut scratch = Scratch::<R, N>::new();
        while !out.is_empty() {
            let count = reduce_tile(cpu, x, axis, first, out.len().min(N), &mut scratch);
            let (tile, rest) = out.split_at_mut(count);
            cpu.run(Finish { totals: &scratch.totals, finish, out: tile });
            (first, out) = (first + count, rest);
        }
    });
}

/// Puts the totals of up to `most` outputs, from `first` on, in `scratch`, and says how many.
fn reduce_tile<R: Reduction, const N: usize>(
    cpu: Cpu,
    x: &[R::Element],
    axis: Axis,
    first: usize,
    most: usize,
    scratch: &mut Scratch<R, N>,
) -> usize {
    let (extent, inner) = (axis.extent(), axis.inner());
    let (block, column) = (first / inner, first % inner);
    let x = &x[block * extent * inner + column..];
    if inner == 1 {
        // Few enough rows that they are still in the cache when an index is looked for.
        let rows = GRAIN_BYTES / 4 / (extent * size_of::<R::Element>()) / 4 * 4;
        if rows == 0 || axis.outer() < 4 {
            scratch.totals[0] = rows::reduce_one::<R>(cpu, &x[..extent]);
            return 1;
        }
        rows::reduce_many::<R>(cpu, x, extent, &mut scratch.totals[..rows.min(most)]);
        return rows.min(most);
    }

    let width = most.min(inner - column);
    let columns = Columns { x, extent, inner, width };
    if is_short(extent, inner) {
        let blocks = (most / inner).max(1);
        scratch.reduce_short(cpu, columns, blocks);
        blocks * width
    } else {
        scratch.reduce_long(cpu, columns);
        width
    }
}

/// A plain loop, which the compiler vectorizes.
struct Finish<'a, T, F, O> {
    totals: &'a [T],
    finish: F,
    out: &'a mut [O],
}

impl<T: Copy, F: Fn(T) -> O, O> Kernel for Finish<'_, T, F, O> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        for (out, &total) in self.out.iter_mut().zip(self.totals) {
            *out = (self.finish)(total);
        }
    }
}
