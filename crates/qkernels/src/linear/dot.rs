//! The dot product.

use bytemuck::must_cast_slice;
use gi_intrinsics::{Cpu, Kernel, Product, Simd};

use crate::{Code, Error, error::check_len};

/// The most products whose sum always fits `i32`.
const SPAN: usize = 1 << 16;

/// The distance of a prefetch, in bytes.
const READ_AHEAD: usize = 4096;

/// `Σ a·b`, exactly. `a` may be `i8` or `u8`.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
///
/// ```
/// let sum = qkernels::linear::dot(qkernels::Cpu::detect(), &[255u8; 4], &[-128; 4])?;
/// assert_eq!(sum, -130_560);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[inline]
pub fn dot<Q: Code>(cpu: Cpu, a: &[Q], b: &[i8]) -> Result<i64, Error> {
    check_len(a.len(), b.len())?;
    let part = |range: core::ops::Range<usize>| cpu.run(Dot { a: &a[range.clone()], b: &b[range] });
    Ok(cpu.fold_ranges(a.len(), 16 * SPAN, part, |a, b| a + b))
}

struct Dot<'a, Q> {
    a: &'a [Q],
    b: &'a [i8],
}

impl<Q: Code> Kernel for Dot<'_, Q> {
    type Output = i64;

    const WANTS_DOT: bool = true;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> i64 {
        let (lanes, is_signed) = (simd.lanes::<u8>(), Q::LEAST < 0);
        let mut total = 0;
        for (a, b) in self.a.chunks(SPAN).zip(self.b.chunks(SPAN)) {
            let (mut sums, mut excess) = ([simd.splat(0); 4], [simd.splat(0); 4]);
            simd.for_each_block(
                (must_cast_slice::<Q, u8>(a), b),
                4 * lanes,
                #[inline(always)]
                |_, (a, b)| {
                    for k in 0..4 {
                        let at = k * lanes;
                        if self.a.len() > SPAN {
                            simd.prefetch(a, at + READ_AHEAD);
                            simd.prefetch(b, at + READ_AHEAD);
                        }
                        if !is_signed {
                            sums[k] = sums[k].dot_quads(simd.load(a, at), simd.load(b, at));
                        } else if const {
                            matches!(S::PRODUCT, Product::Wide | Product::Lanes | Product::Matrices)
                        } {
                            sums[k] =
                                sums[k].dot_signed_quads(simd.load(a, at).cast(), simd.load(b, at));
                        } else if S::HAS_DOT {
                            // One side must be unsigned: add 128 to it, and take that off later.
                            let (offset, b) = (simd.splat(128), simd.load(b, at));
                            sums[k] = sums[k].dot_quads(simd.load(a, at) ^ offset, b);
                            excess[k] = excess[k].dot_quads(offset, b);
                        } else {
                            let (a, half) = (must_cast_slice::<u8, i8>(a), at + lanes / 2);
                            sums[k] = sums[k]
                                .dot_pairs(simd.load_as(a, at), simd.load_as(b, at))
                                .dot_pairs(simd.load_as(a, half), simd.load_as(b, half));
                        }
                    }
                },
            );
            let excess = excess[0] + excess[1] + excess[2] + excess[3];
            total += i64::from((sums[0] + sums[1] + sums[2] + sums[3] - excess).sum());
        }
        total
    }
}
