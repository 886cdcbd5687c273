//! The tiles of x86 and WebAssembly, which load each word of inputs into all lanes.

use gi_intrinsics::Simd;

use super::tile::{Tile, Tiling, load};
use crate::linear::{
    layout::InputForm,
    scratch::{Arranged, DEPTH, Rows, Sums, WORDS},
};

/// With `QUADS`, a word is four unsigned inputs.
///
/// Without, inputs are widened to 16 bits: the even ones fill the first half of a row, and the odd
/// ones the second. Weights are widened by one operation each, to 256 times their value. The inputs
/// are negated, so that 512 such products fit a lane even at their extremes.
pub(in crate::linear) struct Broadcast<const QUADS: bool>;

/// Where a row's odd inputs start, in words.
const ODD: usize = DEPTH / 8;

const _: () = assert!(DEPTH / 2 <= 512);

impl<const QUADS: bool> Tiling for Broadcast<QUADS> {
    const FORM: InputForm = if QUADS { InputForm::Unsigned } else { InputForm::Signed };
    const DEPTH: usize = if QUADS { DEPTH } else { DEPTH / 2 };

    #[inline(always)]
    fn width<S: Simd>(simd: S) -> usize {
        2 * simd.lanes::<i32>()
    }

    #[inline(always)]
    fn arrange<S: Simd>(simd: S, x: Rows, arranged: &mut Arranged) {
        let flip = simd.splat(if QUADS { x.flip ^ 0x80 } else { x.flip });
        for (row, words) in arranged.as_chunks_mut::<WORDS>().0[..x.count].iter_mut().enumerate() {
            // Whole vectors, unless the last would pass the end.
            let (row, lanes) = (&x.bytes[row * x.stride..], simd.lanes::<u8>());
            simd.for_each_block(
                &row[..row.len().min(x.len.next_multiple_of(lanes))],
                lanes,
                #[inline(always)]
                |at, block| {
                    let bytes = (simd.load(block, 0) ^ flip).cast::<i16>();
                    // The bound always holds; stating it removes the checks from the stores.
                    let at = (at / 4).min(Self::DEPTH / 4 - simd.lanes::<i32>());
                    if QUADS {
                        bytes.cast().store(words, at);
                    } else {
                        (-(bytes << 8 >> 8)).cast().store(words, at);
                        (-(bytes >> 8)).cast().store(words, ODD + at);
                    }
                },
            );
        }
    }

    #[inline(always)]
    fn multiply<S: Simd>(simd: S, x: Rows, arranged: &Arranged, tile: Tile, sums: &mut Sums) {
        let tile = Tile { lines: &tile.lines[..x.len.div_ceil(4)], ..tile };
        let mut row = 0;
        // As many accumulators as leave registers for the operands. AVX-512 has twice as many.
        if const { matches!(S::BACKEND, gi_intrinsics::Backend::Avx512) } {
            if x.count >= 4 {
                return Self::multiply_rows::<S, 8>(simd, 0, arranged, tile, sums);
            }
        } else {
            while row + 3 <= x.count {
                Self::multiply_rows::<S, 4>(simd, row, arranged, tile, sums);
                row += 4;
            }
        }
        for row in row..x.count {
            Self::multiply_rows::<S, 1>(simd, row, arranged, tile, sums);
        }
    }
}

impl<const QUADS: bool> Broadcast<QUADS> {
    #[inline(always)]
    fn multiply_rows<S: Simd, const R: usize>(
        simd: S,
        first: usize,
        arranged: &Arranged,
        tile: Tile,
        sums: &mut Sums,
    ) {
        let words = &arranged.as_chunks::<WORDS>().0[first..][..R];
        let mut products = [[simd.splat(0); 2]; R];
        for (line, index) in tile.lines.iter().zip(0..Self::DEPTH / 4) {
            if R == 1 {
                // A lone row waits for memory.
                simd.prefetch(line, 2048);
                simd.prefetch(line, 2048 + 64);
            }
            let [left, right] = load(simd, line);
            if QUADS {
                for row in 0..R {
                    let inputs = simd.splat(words[row][index]).cast();
                    products[row][0] = products[row][0].dot_quads(inputs, left.cast());
                    products[row][1] = products[row][1].dot_quads(inputs, right.cast());
                }
                continue;
            }
            let (left, right, high) = (left.cast::<i16>(), right.cast::<i16>(), simd.splat(!0xff));
            for odd in 0..2 {
                let (left, right) =
                    if odd == 1 { (left & high, right & high) } else { (left << 8, right << 8) };
                for row in 0..R {
                    let inputs = simd.splat(words[row][odd * ODD + index]).cast();
                    products[row][0] = products[row][0].dot_pairs(left, inputs);
                    products[row][1] = products[row][1].dot_pairs(right, inputs);
                }
            }
        }
        for row in 0..R {
            let [mut totals] = tile.resume::<S, 1, 2>(simd, first + row, sums);
            for v in 0..2 {
                totals[v] += if QUADS { products[row][v] } else { -(products[row][v] >> 8) };
            }
            tile.store([totals], first + row, sums);
        }
    }
}
