//! The matrix product behind the Hessian, its factors and the rounding.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use super::panel::{Row, WIDTH};

/// The rows of the result that are computed together.
pub(super) const TILE: usize = 4;

/// So many rows of each factor, and a tile of the result, fit the first-level cache.
const PIECE: usize = 64;

/// Below this, the product of two values could be subnormal, and so inexact.
const NEGLIGIBLE: f32 = 1e-18;

/// `x` to 12 significant bits. The product of two such values is exact in `f32`, so a fused
/// multiply-add gives the same bits as a multiplication and an addition.
#[inline(always)]
pub(super) fn shorten<S: Simd>(x: Vector<f32, S>) -> Vector<f32, S> {
    let simd = x.simd();
    let short = ((x.cast::<i32>() + simd.splat(0x800)) & simd.splat(!0xfff)).cast();
    x.abs().lt(simd.splat(NEGLIGIBLE)).select(simd.splat(0.0), short)
}

/// [`shorten`] for one value.
pub(super) fn shorten_one(x: f32) -> f32 {
    if x.abs() < NEGLIGIBLE { 0.0 } else { f32::from_bits((x.to_bits() + 0x800) & !0xfff) }
}

/// Σᵣ `left[r][first + i]` · `right[r]` for each row i of `out`, which has whole tiles.
pub(super) struct Product<'a> {
    pub(super) out: &'a mut [Row],
    pub(super) left: &'a [Row],
    pub(super) first: usize,
    pub(super) right: &'a [Row],
}

impl Product<'_> {
    /// Adds it to `out`. Both factors have been [shortened](shorten).
    pub(super) fn add(self, cpu: Cpu) {
        self.in_pieces::<false>(cpu);
    }

    /// Subtracts it from `out`, rounding each term first.
    pub(super) fn subtract(self, cpu: Cpu) {
        self.in_pieces::<true>(cpu);
    }

    fn in_pieces<const SUBTRACT: bool>(self, cpu: Cpu) {
        let Self { out, left, first, right } = self;
        for (left, right) in left.chunks(PIECE).zip(right.chunks(PIECE)) {
            cpu.run(Update::<SUBTRACT>(Product { out, left, first, right }));
        }
    }
}

struct Update<'a, const SUBTRACT: bool>(Product<'a>);

impl<const SUBTRACT: bool> Kernel for Update<'_, SUBTRACT> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Product { out, left, first, right } = self.0;
        let lanes = simd.lanes::<f32>();
        // Only AVX-512 has the registers for a whole row.
        let vectors = if lanes == 16 { 4 } else { 2 };
        for (tile, out) in out.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
            let column = (first + tile * TILE).min(WIDTH - TILE);
            for part in 0..WIDTH / (vectors * lanes) {
                let start = part * vectors * lanes;
                let mut sums = [[simd.splat(0.0); 4]; TILE];
                for i in 0..TILE {
                    for v in 0..vectors {
                        sums[i][v] = simd.load(&out[i][..], start + v * lanes);
                    }
                }
                for (a, b) in left.iter().zip(right) {
                    let mut loaded = [simd.splat(0.0); 4];
                    for v in 0..vectors {
                        loaded[v] = simd.load(&b[..], start + v * lanes);
                    }
                    for i in 0..TILE {
                        let factor = simd.splat(a[column + i]);
                        for v in 0..vectors {
                            sums[i][v] = match SUBTRACT {
                                true => sums[i][v] - factor * loaded[v],
                                false => factor.mul_add(loaded[v], sums[i][v]),
                            };
                        }
                    }
                }
                for i in 0..TILE {
                    for v in 0..vectors {
                        sums[i][v].store(&mut out[i][..], start + v * lanes);
                    }
                }
            }
        }
    }
}
