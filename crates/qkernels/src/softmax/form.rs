//! What the paths for short and long rows need to know of a form of softmax, and of its input.

use gi_intrinsics::{Simd, Vector, Widen};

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
    /// What is worked out once, for all rows.
    type Shared;

    /// As [`Kernel::WANTS_LOOKUP`](gi_intrinsics::Kernel::WANTS_LOOKUP).
    const WANTS_LOOKUP: bool = false;

    fn share<S: Simd>(self, simd: S, row_len: usize) -> Self::Shared;

    /// Its slowest pass prefetches the input that lies `ahead`, for a later row.
    fn row<S: Simd>(
        self,
        simd: S,
        shared: &Self::Shared,
        x: X,
        ahead: usize,
        out: &mut [Self::Out],
    );

    /// Does as many of the first rows as it has a faster way for, and returns their number. They
    /// come out as from [`row`](Self::row).
    #[inline(always)]
    fn overlapped_rows<S: Simd>(
        self,
        _simd: S,
        _x: X,
        _row_len: usize,
        _is_far: bool,
        _out: &mut [Self::Out],
    ) -> usize {
        0
    }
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
