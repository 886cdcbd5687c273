//! What the three forms share: checks, threads, the choice of path, and a long row's sum.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector, Widen};

use super::short_rows::{self, ShortRows};
use crate::{Error, elementwise::GRAIN};

/// The arithmetic of one form of softmax.
pub(super) trait Form: Copy + Sync {
    type Out: Send;

    /// Rows up to this long go faster many at a time.
    const SHORT_ROW: usize;

    /// The weights of elements that lie this far from their row's maximum.
    fn weigh<S: Simd>(self, offset: Vector<f32, S>) -> Vector<f32, S>;

    /// A value that can stand in for every row's maximum without overflow or underflow, if any.
    #[inline(always)]
    fn centre<S: Simd>(self) -> Option<f32> {
        None
    }

    /// What scales a row's weights, given their sum.
    fn factor<S: Simd>(self, sum: Vector<f32, S>) -> Vector<f32, S>;

    /// Writes one block of outputs.
    fn write<S: Simd>(
        self,
        weights: [Vector<f32, S>; 4],
        factors: [Vector<f32, S>; 4],
        out: &mut [Self::Out],
    );
}

/// A form's way through one long row of `X`.
pub(super) trait LongRow<X>: Form {
    /// Its slowest pass prefetches the input that lies `ahead`, for a later row.
    fn row<S: Simd>(self, simd: S, x: X, ahead: usize, out: &mut [Self::Out]);
}

/// Where the input is: in a slice of its own, or in the output.
pub(super) trait Source<O>: Copy + Sync {
    type Element: Widen<f32>;

    /// The source of the outputs from `start` on.
    fn skip(self, start: usize) -> Self;

    /// The inputs of `out`, which starts where this source does.
    fn of<'a>(&'a self, out: &'a [O]) -> &'a [Self::Element];
}

impl<T: Widen<f32>, O> Source<O> for &[T] {
    type Element = T;

    #[inline(always)]
    fn skip(self, start: usize) -> Self {
        &self[start..]
    }

    #[inline(always)]
    fn of<'a>(&'a self, out: &'a [O]) -> &'a [T] {
        &self[..out.len()]
    }
}

#[derive(Clone, Copy)]
pub(super) struct InPlace;

impl Source<f32> for InPlace {
    type Element = f32;

    #[inline(always)]
    fn skip(self, _: usize) -> Self {
        self
    }

    #[inline(always)]
    fn of<'a>(&'a self, out: &'a [f32]) -> &'a [f32] {
        out
    }
}

#[inline]
pub(super) fn check_rows(len: usize, row_len: usize) -> Result<(), Error> {
    match len.checked_rem(row_len) {
        None => Err(Error::EmptyAxis),
        Some(0) => Ok(()),
        Some(_) => Err(Error::PartialRow { len, row_len }),
    }
}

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
    let batched = row_len <= F::SHORT_ROW && out.len() >= short_rows::FEWEST_ROWS * row_len;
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

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, row_len, form, out } = self;
        // A small input is likely to be cached, and prefetching would only get in the way.
        let ahead = if out.len() >= GRAIN { row_len.max(1024) } else { 0 };
        for (row, out) in out.chunks_exact_mut(row_len).enumerate() {
            form.row(simd, x.skip(row * row_len), ahead, out);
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
        let total = self.earlier.fold_lanes(core::ops::Add::add);
        total.simd().splat(total.first() as f32)
    }
}
