//! Softmax of floats.

use gi_intrinsics::{Cpu, Simd, Vector, Widen};

use super::{
    exp::{Exp, RATES},
    form::{Form, InPlace, LongRow, Source},
    rows::{RowSum, each_row},
};
use crate::{
    Error, Float,
    elementwise::quarters,
    error::{check_len, check_rows},
    target::is_x86,
};

/// The first and the last row are not overlapped, so fewer rows gain nothing.
const FEWEST_OVERLAPPED: usize = 4;

/// The distances of prefetches, in elements.
const READ_AHEAD: usize = 1024;
const WRITE_AHEAD: usize = 512;

/// `exp(beta·(x − max)) / Σ exp(beta·(x − max))` over each row, to within 10⁻⁷ + 10⁻⁵ of the result
/// at any row length. The last bits differ between back ends.
///
/// A `beta` outside 10⁻⁶ to 10⁶ takes a slow scalar path.
///
/// An element of −∞ gives 0. A row with a NaN or +∞, or with only −∞, gives NaN throughout.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length; [`Error::EmptyAxis`] if `row_len` is 0;
/// [`Error::PartialRow`]; [`Error::Beta`] unless `beta` is finite and positive.
#[inline]
pub fn softmax<F: Float>(
    cpu: Cpu,
    x: &[F],
    row_len: usize,
    beta: f32,
    out: &mut [f32],
) -> Result<(), Error> {
    check_len(x.len(), out.len())?;
    if RATES.contains(&beta) {
        return each_row(cpu, x, row_len, Exp::fine(beta), out);
    }
    check_beta(beta).and(check_rows(x.len(), row_len))?;
    out.iter_mut().zip(x).for_each(|(out, &x)| *out = x.into());
    in_f64(out, row_len, beta);
    Ok(())
}

/// [`softmax`] that overwrites its input.
///
/// # Errors
/// As for [`softmax`].
#[inline]
pub fn in_place(cpu: Cpu, x: &mut [f32], row_len: usize, beta: f32) -> Result<(), Error> {
    if RATES.contains(&beta) {
        return each_row(cpu, InPlace, row_len, Exp::fine(beta), x);
    }
    check_beta(beta).and(check_rows(x.len(), row_len))?;
    in_f64(x, row_len, beta);
    Ok(())
}

pub(super) fn check_beta(beta: f32) -> Result<(), Error> {
    if beta.is_finite() && beta > 0.0 { Ok(()) } else { Err(Error::Beta(beta)) }
}

/// For a β too extreme for the vector exponential.
#[cold]
fn in_f64(x: &mut [f32], row_len: usize, beta: f32) {
    for row in x.chunks_exact_mut(row_len) {
        let max = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let weight = |x: f32| libm::exp(f64::from(beta) * f64::from(x - max));
        let sum: f64 = row.iter().copied().map(weight).sum();
        row.iter_mut().for_each(|x| *x = (weight(*x) / sum) as f32);
    }
}

impl Form for Exp<5> {
    type Out = f32;

    const SHORT_ROW: usize = 64;

    #[inline(always)]
    fn weigh<S: Simd>(self, offset: Vector<f32, S>) -> Vector<f32, S> {
        self.apply(offset)
    }

    #[inline(always)]
    fn factor<S: Simd>(self, sum: Vector<f32, S>) -> Vector<f32, S> {
        sum.simd().splat(1.0) / sum
    }

    #[inline(always)]
    fn write<S: Simd>(
        self,
        weights: [Vector<f32, S>; 4],
        factors: [Vector<f32, S>; 4],
        out: &mut [f32],
    ) {
        for k in 0..4 {
            (weights[k] * factors[k]).store(out, k * weights[k].simd().lanes::<f32>());
        }
    }
}

impl<X: Source<f32>> LongRow<X> for Exp<5> {
    type Shared = ();

    #[inline(always)]
    fn share<S: Simd>(self, _: S, _: usize) {}

    #[inline(always)]
    fn row<S: Simd>(self, simd: S, _: &(), x: X, ahead: usize, out: &mut [f32]) {
        let max = maximum(simd, x.of(out));
        let mut sum = RowSum::new(simd);
        simd.for_each_block(
            &mut *out,
            simd.lanes::<u8>(),
            #[inline(always)]
            |start, out| {
                let x = x.skip(start);
                if ahead > 0 {
                    prefetch(simd, x.of(out), ahead, out);
                }
                sum.add(start, self.weigh_block(x, max, out));
            },
        );
        self.scale(self.factor(sum.total()), out);
    }

    /// The exponentials leave the caches idle, and the other two passes the multipliers. So one
    /// loop weighs a row, finds the maximum of the next, and scales the one before.
    #[inline(always)]
    fn overlapped_rows<S: Simd>(
        self,
        simd: S,
        x: X,
        row_len: usize,
        is_far: bool,
        out: &mut [f32],
    ) -> usize {
        let rows = out.len() / row_len;
        if const { !is_x86::<S>() } || rows < FEWEST_OVERLAPPED {
            return 0;
        }
        self.row(simd, &(), x, 0, &mut out[..row_len]);
        let mut max = maximum(simd, x.skip(row_len).of(&out[row_len..][..row_len]));
        // The first row is finished, and this leaves it as it is.
        let mut factor = simd.splat(1.0);
        for row in 1..rows - 1 {
            let (before, rest) = out[(row - 1) * row_len..].split_at_mut(row_len);
            let (this, next) = rest.split_at_mut(row_len);
            let x = x.skip(row * row_len);
            let next_x = x.skip(row_len);
            let (mut sum, mut next_max) = (RowSum::new(simd), simd.splat(f32::NEG_INFINITY));
            simd.for_each_block(
                (before, this, next_x.of(&next[..row_len])),
                simd.lanes::<u8>(),
                #[inline(always)]
                |start, (before, this, next)| {
                    if is_far {
                        prefetch(simd, next, READ_AHEAD, this);
                    }
                    next_max = next_max.max(block_maxima(simd, next));
                    self.scale_block(factor, before);
                    sum.add(start, self.weigh_block(x.skip(start), max, this));
                },
            );
            (max, factor) = (next_max.fold_lanes(Vector::max), self.factor(sum.total()));
        }
        self.scale(factor, &mut out[(rows - 2) * row_len..][..row_len]);
        rows - 1
    }
}

impl Exp<5> {
    /// Writes the weights of a block, and returns them.
    #[inline(always)]
    fn weigh_block<S: Simd>(
        self,
        x: impl Source<f32>,
        max: Vector<f32, S>,
        out: &mut [f32],
    ) -> [Vector<f32, S>; 4] {
        let simd = max.simd();
        quarters!(simd, |at| {
            let x = simd.load_or(x.of(out), at, simd.splat(f32::NEG_INFINITY));
            let weight = self.apply(x - max);
            weight.store(out, at);
            weight
        })
    }

    #[inline(always)]
    fn scale<S: Simd>(self, factor: Vector<f32, S>, row: &mut [f32]) {
        let simd = factor.simd();
        simd.for_each_block(
            row,
            simd.lanes::<u8>(),
            #[inline(always)]
            |_, block| self.scale_block(factor, block),
        );
    }

    #[inline(always)]
    fn scale_block<S: Simd>(self, factor: Vector<f32, S>, block: &mut [f32]) {
        let simd = factor.simd();
        self.write(quarters!(simd, |at| simd.load(block, at)), [factor; 4], block);
    }
}

/// In every lane. It may drop a NaN, but that one's weight is NaN, and so then is the sum.
#[inline(always)]
fn maximum<S: Simd, T: Widen<f32>>(simd: S, row: &[T]) -> Vector<f32, S> {
    let mut max = simd.splat(f32::NEG_INFINITY);
    simd.for_each_block(
        row,
        simd.lanes::<u8>(),
        #[inline(always)]
        |_, block| max = max.max(block_maxima(simd, block)),
    );
    max.fold_lanes(Vector::max)
}

#[inline(always)]
fn block_maxima<S: Simd, T: Widen<f32>>(simd: S, block: &[T]) -> Vector<f32, S> {
    let [a, b, c, d] = quarters!(simd, |at| simd.load_or(block, at, simd.splat(f32::NEG_INFINITY)));
    a.max(b).max(c.max(d))
}

/// Asks for the block of inputs that lies `ahead`, and for one of outputs.
#[inline(always)]
fn prefetch<S: Simd, T>(simd: S, x: &[T], ahead: usize, out: &[f32]) {
    for line in 0..simd.lanes::<u8>().div_ceil(16) {
        simd.prefetch(x, ahead + 16 * line);
        simd.prefetch(out, WRITE_AHEAD + 16 * line);
    }
}
