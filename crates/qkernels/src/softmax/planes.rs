//! The sum of a row's weights by byte lookups, for back ends where those beat the exponential.
//!
//! Weights become integers, and each of their bytes gets a table: a plane.

use gi_intrinsics::{Simd, Vector};

use crate::{Code, elementwise::quarters};

/// What a float weight of 1 becomes.
const ONE: f32 = (1 << 30) as f32;

/// Rounding moves a float weight by at most 2⁻³¹, and the sum is at least 1. So up to this length
/// the sum is within 2⁻¹³, as with the exponential.
const LONGEST_FLOAT_ROW: usize = 1 << 18;

/// A 16-bit lane takes two bytes from each vector, and holds those of this many.
const SPAN: usize = i16::MAX as usize / (2 * 255);

/// Byte `k` of each weight, by distance from the maximum. `INTEGER` weights have only two.
pub(super) struct Planes<const INTEGER: bool>([[u8; 256]; 4]);

impl<const INTEGER: bool> Planes<INTEGER> {
    const USED: usize = if INTEGER { 2 } else { 4 };
    const SCALE: f32 = if INTEGER { 1.0 } else { ONE };

    /// `None` where they would be slower, or too coarse for rows of `row_len`.
    #[inline(always)]
    pub(super) fn new<S: Simd>(simd: S, weights: &[f32; 256], row_len: usize) -> Option<Self> {
        if const { !S::HAS_LOOKUP } || !INTEGER && row_len > LONGEST_FLOAT_ROW {
            return None;
        }
        let (mut planes, lanes) = ([[0; 256]; 4], simd.lanes::<f32>());
        for start in (0..256).step_by(simd.lanes::<u8>()) {
            let whole = quarters!(simd, |at| {
                (simd.load(weights, start + at) * simd.splat(Self::SCALE)).round_to_i32()
            });
            for k in 0..Self::USED {
                let bytes =
                    quarters!(simd, |at| whole[at / lanes] >> (8 * k as u32) & simd.splat(0xff));
                Vector::<u8, S>::narrow(bytes).store(&mut planes[k], start);
            }
        }
        Some(Self(planes))
    }

    /// The sum of the weights of `x`, in every lane. It prefetches what lies `ahead`.
    #[inline(always)]
    pub(super) fn row_sum<I: Code, S: Simd>(
        &self,
        x: &[I],
        max: Vector<I, S>,
        ahead: usize,
    ) -> Vector<f32, S> {
        let (simd, lanes) = (max.simd(), max.simd().lanes::<u8>());
        let mut total = 0;
        for span in x.chunks(SPAN * lanes) {
            let mut sums = [simd.splat(0i16); 4];
            simd.for_each_block(
                span,
                lanes,
                #[inline(always)]
                |_, x| {
                    simd.prefetch(x, ahead);
                    let distances = (max - simd.load(x, 0)).cast::<u8>();
                    let present = simd.first_lanes(x.len());
                    for k in 0..Self::USED {
                        let bytes = distances.lookup_256(&self.0[k]);
                        sums[k] += present.select(bytes, simd.splat(0)).add_pairs();
                    }
                },
            );
            // Two planes at a time, since their sum fits 32 bits.
            for pair in 0..Self::USED / 2 {
                let low = sums[2 * pair].add_pairs::<i32>();
                let high = sums[2 * pair + 1].add_pairs::<i32>();
                total += i64::from((low + (high << 8)).sum()) << (16 * pair);
            }
        }
        simd.splat(total as f32 / Self::SCALE)
    }
}
