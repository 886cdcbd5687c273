//! Long rows of 8-bit codes.
//!
//! A row has at most 256 different outputs, and only those near its maximum rise above the zero
//! point. They are computed once, then looked up.

use gi_intrinsics::{Simd, Vector};

use super::{
    form::{Form, LongRow},
    planes::Planes,
    rows::RowSum,
    tables::TableForm,
};
use crate::{
    Code,
    element::load_steps,
    elementwise::{for_each_overlapping_block, has_byte_shuffle, quarters},
    target::is_plain,
};

impl<I: Code, const INTEGER: bool> LongRow<&[I]> for TableForm<'_, INTEGER> {
    type Shared = Option<Planes<INTEGER>>;

    const WANTS_LOOKUP: bool = true;

    #[inline(always)]
    fn share<S: Simd>(self, simd: S, row_len: usize) -> Self::Shared {
        Planes::new(simd, self.weights, row_len)
    }

    #[inline(always)]
    fn row<S: Simd>(self, simd: S, planes: &Self::Shared, x: &[I], ahead: usize, out: &mut [u8]) {
        let x = &x[..out.len()];
        if const { is_plain::<S>() } {
            return self.plain_row(x, out);
        }
        let max = row_max(simd, x);
        let factor = self.factor(match planes {
            Some(planes) if const { S::HAS_LOOKUP } => planes.row_sum(x, max, ahead),
            _ => self.row_sum(x, max, ahead),
        });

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
    fn plain_row<I: Code>(self, x: &[I], out: &mut [u8]) {
        let max = x.iter().fold(I::wrapping_from(I::LEAST), |max, &code| max.max(code));
        // As in `RowSum`. One block needs no `f64`, which a microcontroller has only in software.
        let block_sum =
            |x: &[I]| x.iter().map(|&code| self.weights[distance(code, max)]).sum::<f32>();
        let sum = match x.len() {
            ..=256 => block_sum(x),
            _ => x.chunks(256).map(|x| f64::from(block_sum(x))).sum::<f64>() as f32,
        };
        let factor = 1.0 / (sum * self.output_scale);
        // Most of a long row lies so far from its maximum that it gives the zero point.
        let zero = self.encoder.encode_one(self.encoder.zero.into());
        for (out, &code) in out.iter_mut().zip(x) {
            let weight = self.weights[distance(code, max)];
            *out = if weight * factor < 0.125 { zero } else { self.code(weight, factor) };
        }
    }

    #[inline(always)]
    fn row_sum<I: Code, S: Simd>(self, x: &[I], max: Vector<I, S>, ahead: usize) -> Vector<f32, S> {
        let simd = max.simd();
        let mut sum = RowSum::new(simd);
        simd.for_each_block(
            x,
            simd.lanes::<u8>(),
            #[inline(always)]
            |start, x| {
                simd.prefetch(x, ahead);
                let steps = load_steps(x, max);
                let weights = quarters!(simd, |at| {
                    let weight = self.weigh(steps[at / simd.lanes::<f32>()].round_to_f32());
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
    let lanes = simd.lanes::<u8>();
    if const { S::HAS_LOOKUP } {
        return for_each_overlapping_block(
            simd,
            (x, out),
            lanes,
            #[inline(always)]
            |_, (x, out)| {
                let distances = (max - simd.load(x, 0)).cast::<u8>();
                (distances.lookup_256(outputs) ^ zero).store(out, 0);
            },
        );
    }
    let tables = &outputs.as_chunks::<16>().0[..above_zero.div_ceil(16)];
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
