//! Short rows, many at a time.
//!
//! Only the maximum and the sum go row by row. Each is spread over its row's place in a second
//! buffer, so that the costly stages run flat, on full vectors.

use gi_intrinsics::{Kernel, Lane, MAX_VECTOR_BYTES, Simd, Vector};

use super::form::{Form, Source};
use crate::elementwise::quarters;

/// With fewer rows, clearing the buffers costs more than batching saves.
pub(super) const FEWEST_ROWS: usize = 4;

const BATCH: usize = 1024;

/// A batch, and room for the vectors of its last row to run over.
#[repr(align(64))]
struct Buffer([f32; BATCH + MAX_VECTOR_BYTES]);

impl Buffer {
    /// Everything from `at` on. The remainder changes nothing, and spares the bounds checks.
    #[inline(always)]
    fn rest(&self, at: usize) -> &[f32] {
        &self.0[at % BATCH..]
    }

    #[inline(always)]
    fn rest_mut(&mut self, at: usize) -> &mut [f32] {
        &mut self.0[at % BATCH..]
    }

    #[inline(always)]
    fn load_block<S: Simd>(&self, simd: S, start: usize) -> [Vector<f32, S>; 4] {
        quarters!(simd, |at| simd.load(self.rest(start), at))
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
            let centre = form.centre::<S>();
            simd.for_each_block(
                x.of(out),
                block,
                #[inline(always)]
                |start, x| {
                    for line in 0..(block * size_of::<X::Element>()).div_ceil(64) {
                        simd.prefetch(x, batch + line * 64 / size_of::<X::Element>());
                    }
                    let place = values.rest_mut(start);
                    if let Some(centre) = centre {
                        quarters!(simd, |at| form
                            .weigh(simd.load_as(x, at) - simd.splat(centre))
                            .store(place, at));
                    } else {
                        quarters!(simd, |at| simd.load_as(x, at).store(place, at));
                    }
                },
            );
            if centre.is_none() {
                let nothing = simd.splat(f32::NEG_INFINITY);
                fold_rows(&values, len, row_len, nothing, Vector::max, keep, &mut per_row);
                for start in (0..len).step_by(block) {
                    let (x, max) = (values.rest_mut(start), per_row.rest(start));
                    quarters!(simd, |at| form
                        .weigh(simd.load(x, at) - simd.load(max, at))
                        .store(x, at));
                }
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
                    form.write(values.load_block(simd, start), per_row.load_block(simd, start), out)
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
                let (whole, end) = values.rest(row)[..$last + lanes].split_at($last);
                let mut folded = in_row.select(simd.load(end, 0), identity);
                for whole in whole.chunks_exact(lanes) {
                    folded = combine(folded, simd.load(whole, 0));
                }
                let result = finish(folded.fold_lanes(combine));
                // The last store runs into the next row, which then overwrites it.
                for place in results.rest_mut(row)[..$last + lanes].chunks_exact_mut(lanes) {
                    result.store(place, 0);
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
