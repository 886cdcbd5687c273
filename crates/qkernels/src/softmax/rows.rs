//! What the three forms share: checks, threads, the choice of path, and a long row's sum.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use super::{
    form::{Form, LongRow, Source},
    short_rows::{self, ShortRows},
};
use crate::{Error, elementwise::GRAIN, error::check_rows};

/// `x` is as long as `out`.
#[inline]
pub(super) fn each_row<F: LongRow<X>, X: Source<F::Out>>(
    cpu: Cpu,
    x: X,
    row_len: usize,
    form: F,
    out: &mut [F::Out],
) -> Result<(), Error> {
    check_rows(out.len(), row_len)?;
    // Decided for the whole call, so that threads do not change the order of a sum.
    let batched =
        (1..=F::SHORT_ROW).contains(&row_len) && out.len() >= short_rows::FEWEST_ROWS * row_len;
    cpu.for_each_part(out, GRAIN.next_multiple_of(row_len), |start, out| {
        let x = x.skip(start);
        if batched {
            cpu.run(ShortRows { x, row_len, form, out });
        } else {
            cpu.run(LongRows { x, row_len, form, out });
        }
    });
    Ok(())
}

struct LongRows<'a, X, F: Form> {
    x: X,
    row_len: usize,
    form: F,
    out: &'a mut [F::Out],
}

impl<F: LongRow<X>, X: Source<F::Out>> Kernel for LongRows<'_, X, F> {
    type Output = ();

    const WANTS_LOOKUP: bool = F::WANTS_LOOKUP;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, row_len, form, out } = self;
        // A small input is likely to be cached, and prefetching would only get in the way.
        let ahead = if out.len() >= GRAIN { row_len.max(1024) } else { 0 };
        let shared = form.share(simd, row_len);
        let done = form.overlapped_rows(simd, x, row_len, ahead > 0, out);
        for (row, out) in out.chunks_exact_mut(row_len).enumerate().skip(done) {
            form.row(simd, &shared, x.skip(row * row_len), ahead, out);
        }
    }
}

/// The sum of a row's weights: short `f32` sums, added in `f64`. Exact for 16-bit integers.
pub(super) struct RowSum<S: Simd> {
    recent: Vector<f32, S>,
    earlier: Vector<f64, S>,
}

impl<S: Simd> RowSum<S> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self { recent: simd.splat(0.0), earlier: simd.splat(0.0) }
    }

    /// Adds the weights of the block that starts at `start`.
    #[inline(always)]
    pub(super) fn add(&mut self, start: usize, [a, b, c, d]: [Vector<f32, S>; 4]) {
        self.recent += (a + b) + (c + d);
        if (start / a.simd().lanes::<u8>()) % 32 == 31 {
            self.flush();
        }
    }

    #[inline(always)]
    fn flush(&mut self) {
        self.earlier += self.recent.widen(0) + self.recent.widen(1);
        self.recent = self.recent.simd().splat(0.0);
    }

    /// The total, in every lane.
    #[inline(always)]
    pub(super) fn total(mut self) -> Vector<f32, S> {
        self.flush();
        self.earlier.simd().splat(self.earlier.sum() as f32)
    }
}
