//! Short rows, many at a time.
//!
//! Only the maximum and the sum go row by row. Each is spread over its row's place in a second
//! buffer, so that the costly stages run flat, on full vectors.

use gi_intrinsics::{Kernel, Lane, MAX_VECTOR_BYTES, Simd, Vector};

use super::rows::{Form, Source};
use crate::elementwise::quarters;

/// With fewer rows, clearing the buffers costs more than batching saves.
pub(super) const FEWEST_ROWS: usize = 4;

const BATCH: usize = 1024;

/// A batch, and room for the vectors of its last row to run over.
#[repr(align(64))]
struct Buffer([f32; BATCH + MAX_VECTOR_BYTES]);

impl Buffer {
    /// The remainder changes nothing, and spares a bounds check.
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, at: usize) -> Vector<f32, S> {
        simd.load(&self.0, at % BATCH)
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, at: usize, value: Vector<f32, S>) {
        value.store(&mut self.0, at % BATCH);
    }
}

pub(super) struct ShortRows<'a, X, F: Form> {
    pub(super) x: X,
    pub(super) row_len: usize,
    pub(super) form: F,
    pub(super) out: &'a mut [F::Out],
}

impl<F: Form, X: Source<F::Out>> Kernel for ShortRows<'_, X, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, row_len, form, out } = self;
        let (mut values, mut per_row) = (Buffer([0.0; _]), Buffer([0.0; _]));
        let (block, batch) = (simd.lanes::<u8>(), BATCH / row_len * row_len);
        for (index, out) in out.chunks_mut(batch).enumerate() {
            let (x, len) = (x.skip(index * batch), out.len());
            simd.for_each_block(
                x.of(out),
                block,
                #[inline(always)]
                |start, x| {
                    simd.prefetch(x, batch);
                    quarters!(simd, |at| values.store(start + at, simd.load_as(x, at)));
                },
            );
            fold_rows(
                &values,
                len,
                row_len,
                simd.splat(f32::NEG_INFINITY),
                Vector::max,
                keep,
                &mut per_row,
            );
            for start in (0..len).step_by(block) {
                quarters!(simd, |at| {
                    let offset = values.load(simd, start + at) - per_row.load(simd, start + at);
                    values.store(start + at, form.weigh(offset));
                });
            }
            fold_rows(
                &values,
                len,
                row_len,
                simd.splat(0.0),
                core::ops::Add::add,
                #[inline(always)]
                |sum| form.factor(sum),
                &mut per_row,
            );
            simd.for_each_block(
                out,
                block,
                #[inline(always)]
                |start, out| {
                    let weights = quarters!(simd, |at| values.load(simd, start + at));
                    form.write(weights, quarters!(simd, |at| per_row.load(simd, start + at)), out);
                },
            );
        }
    }
}

#[inline(always)]
fn keep<T: Lane, S: Simd>(x: Vector<T, S>) -> Vector<T, S> {
    x
}

/// Combines each row of `values`, and fills the row's place in `results` with the finished result.
#[inline(always)]
fn fold_rows<S: Simd>(
    values: &Buffer,
    len: usize,
    row_len: usize,
    identity: Vector<f32, S>,
    combine: impl Fn(Vector<f32, S>, Vector<f32, S>) -> Vector<f32, S> + Copy,
    finish: impl Fn(Vector<f32, S>) -> Vector<f32, S>,
    results: &mut Buffer,
) {
    let (simd, lanes) = (identity.simd(), identity.simd().lanes::<f32>());
    let last = (row_len - 1) / lanes * lanes;
    let in_row = simd.first_lanes::<f32>(row_len - last);
    // Rows of one or two vectors get loops of their own, without the inner ones.
    macro_rules! rows {
        ($last:expr) => {
            let mut row = 0;
            while row < len {
                let mut folded = in_row.select(values.load(simd, row + $last), identity);
                for k in 0..$last / lanes {
                    folded = combine(folded, values.load(simd, row + k * lanes));
                }
                let result = finish(folded.fold_lanes(combine));
                // The last store runs into the next row, which then overwrites it.
                for k in 0..$last / lanes + 1 {
                    results.store(row + k * lanes, result);
                }
                row += row_len;
            }
        };
    }
    if last == lanes {
        rows!(lanes);
    } else if last == 0 {
        rows!(0);
    } else {
        rows!(last);
    }
}
