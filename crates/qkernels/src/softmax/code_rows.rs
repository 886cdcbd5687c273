//! Long rows of 8-bit codes.
//!
//! A row has at most 256 different outputs, and only those near its maximum rise above the zero
//! point. They are computed once, then looked up.

use gi_intrinsics::{Simd, Vector};

use super::{
    form::{Form, LongRow},
    rows::RowSum,
    tables::TableForm,
};
use crate::{
    Code,
    elementwise::{for_each_overlapping_block, has_byte_shuffle, quarters},
};

impl<I: Code, const INTEGER: bool> LongRow<&[I]> for TableForm<'_, INTEGER> {
    #[inline(always)]
    fn row<S: Simd>(self, simd: S, x: &[I], ahead: usize, out: &mut [u8]) {
        let x = &x[..out.len()];
        let max = row_max(simd, x);
        let factor = self.factor(self.row_sum(x, max, ahead));

        // By distance from the maximum, XORed with the code of probability 0.
        let (mut outputs, mut above_zero) = ([0u8; 256], 0);
        let zero = self.encoder.encode([simd.splat(self.encoder.zero.into()); 4]);
        for start in (0..256).step_by(simd.lanes::<u8>()) {
            let codes =
                self.codes(quarters!(simd, |at| simd.load(self.weights, start + at)), [factor; 4]);
            (codes ^ zero).store(&mut outputs, start);
            let zeros = codes.eq(zero).bits();
            above_zero = start + simd.lanes::<u8>().min(zeros.trailing_zeros() as usize);
            if zeros != 0 {
                break;
            }
        }
        look_up(x, max, &outputs, above_zero, zero, out);
    }
}

/// The maximum, in every lane.
#[inline(always)]
fn row_max<I: Code, S: Simd>(simd: S, x: &[I]) -> Vector<I, S> {
    let least = simd.splat(I::wrapping_from(I::LEAST));
    // The last vector overlaps the one before it.
    let mut max = simd.load_or(x, x.len().saturating_sub(simd.lanes::<I>()), least);
    for x in x.chunks_exact(simd.lanes::<I>()) {
        max = max.max(simd.load(x, 0));
    }
    max.fold_lanes(Vector::max)
}

#[inline(always)]
fn distance<I: Code>(code: I, max: I) -> usize {
    (max.into() - code.into()) as usize % 256
}

impl<const INTEGER: bool> TableForm<'_, INTEGER> {
    #[inline(always)]
    fn row_sum<I: Code, S: Simd>(self, x: &[I], max: Vector<I, S>, ahead: usize) -> Vector<f32, S> {
        let simd = max.simd();
        let (mut sum, float_max) = (RowSum::new(simd), max.widen::<f32>(0));
        simd.for_each_block(
            x,
            simd.lanes::<u8>(),
            #[inline(always)]
            |start, x| {
                simd.prefetch(x, ahead);
                let weights = quarters!(simd, |at| {
                    let weight = self.weigh(simd.load_or(x, at, float_max) - float_max);
                    simd.first_lanes(x.len().saturating_sub(at)).select(weight, simd.splat(0.0))
                });
                sum.add(start, weights);
            },
        );
        sum.total()
    }
}

/// Writes `outputs[max − x] ^ zero`. Only the first `above_zero` outputs are not 0.
#[inline(always)]
fn look_up<I: Code, S: Simd>(
    x: &[I],
    max: Vector<I, S>,
    outputs: &[u8; 256],
    above_zero: usize,
    zero: Vector<u8, S>,
    out: &mut [u8],
) {
    let simd = max.simd();
    if const { !has_byte_shuffle::<S>() } {
        for (out, &code) in out.iter_mut().zip(x) {
            *out = outputs[distance(code, max.first())] ^ zero.first();
        }
        return;
    }
    let tables = &outputs.as_chunks::<16>().0[..above_zero.div_ceil(16)];
    let lanes = simd.lanes::<u8>();
    for_each_overlapping_block(
        simd,
        (x, out),
        4 * lanes,
        #[inline(always)]
        |_, (x, out)| {
            let (mut distances, mut codes) = ([zero; 4], [zero; 4]);
            for k in 0..4 {
                distances[k] = (max - simd.load(x, k * lanes)).cast();
            }
            for &table in tables {
                for k in 0..4 {
                    // Distances outside this table's sixteen saturate to indices that give 0.
                    codes[k] ^= distances[k].saturating_add(simd.splat(128 - 16)).lookup(table);
                    distances[k] -= simd.splat(16);
                }
            }
            for k in 0..4 {
                codes[k].store(out, k * lanes);
            }
        },
    );
}
