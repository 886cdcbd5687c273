//! Softmax of floats.

use gi_intrinsics::{Cpu, Simd, Vector};

use super::{
    exp::{Exp, RATES},
    form::{Form, InPlace, LongRow, Source},
    rows::{RowSum, each_row},
};
use crate::{
    Error, Float,
    elementwise::quarters,
    error::{check_len, check_rows},
};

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

    /// The maximum may drop a NaN, but its weight is NaN, and so then is the sum.
    #[inline(always)]
    fn row<S: Simd>(self, simd: S, _: &(), x: X, ahead: usize, out: &mut [f32]) {
        let block = simd.lanes::<u8>();
        let nothing = simd.splat(f32::NEG_INFINITY);
        let mut max = nothing;
        simd.for_each_block(
            x.of(out),
            block,
            #[inline(always)]
            |_, x| {
                let [a, b, c, d] = quarters!(simd, |at| simd.load_or(x, at, nothing));
                max = max.max(a.max(b).max(c.max(d)));
            },
        );
        let max = max.fold_lanes(Vector::max);

        let mut sum = RowSum::new(simd);
        simd.for_each_block(
            &mut *out,
            block,
            #[inline(always)]
            |start, out| {
                let x = x.skip(start);
                if ahead > 0 {
                    for line in 0..block.div_ceil(16) {
                        simd.prefetch(x.of(out), ahead + 16 * line);
                        simd.prefetch(out, 512 + 16 * line);
                    }
                }
                let weights = quarters!(simd, |at| {
                    let weight = self.apply(simd.load_or(x.of(out), at, nothing) - max);
                    weight.store(out, at);
                    weight
                });
                sum.add(start, weights);
            },
        );

        let factor = self.factor(sum.total());
        simd.for_each_block(
            out,
            block,
            #[inline(always)]
            |_, out| self.write(quarters!(simd, |at| simd.load(out, at)), [factor; 4], out),
        );
    }
}
