//! The tiles of x86 and WebAssembly, which load each word of inputs into all lanes.

use bytemuck::must_cast_slice;
use gi_intrinsics::Simd;

use super::tile::{Tile, Tiling, load};
use crate::linear::{
    layout::{InputForm, UNSIGNED},
    scratch::{Arranged, DEPTH, ROWS, Rows, Sums, WORDS},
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
        if Self::reads_in_place(x) {
            return;
        }
        let flip = simd.splat(if QUADS { x.flip ^ UNSIGNED } else { x.flip });
        for (row, words) in arranged.as_chunks_mut::<WORDS>().0[..x.count].iter_mut().enumerate() {
            // Whole vectors, unless the last would pass the end.
            let (row, lanes) = (&x.bytes[row * x.stride..], simd.lanes::<u8>());
            simd.for_each_block(
                &row[..row.len().min(x.len.next_multiple_of(lanes))],
                lanes,
                #[inline(always)]
                |at, block| {
                    // The next strip's inputs arrive while this one is multiplied.
                    simd.prefetch(block, ROWS * x.stride);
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
        let (words, stride) = match Self::reads_in_place(x) {
            true => (x.bytes, x.stride),
            false => (must_cast_slice(arranged), 4 * WORDS),
        };
        let x = Rows { bytes: words, stride, ..x };
        let mut row = 0;
        // As many accumulators as leave registers for the operands. AVX-512 has twice as many.
        if const { matches!(S::BACKEND, gi_intrinsics::Backend::Avx512) } {
            if x.count >= 4 {
                return Self::multiply_rows::<S, 8>(simd, 0, x, tile, sums);
            }
        } else {
            // Three rows run as four, and nobody reads the spare one's sums.
            while row + 3 <= x.count {
                Self::multiply_rows::<S, 4>(simd, row, x, tile, sums);
                row += 4;
            }
        }
        for row in row..x.count {
            Self::multiply_rows::<S, 1>(simd, row, x, tile, sums);
        }
    }
}

impl<const QUADS: bool> Broadcast<QUADS> {
    /// Whether `x` is whole words of unsigned inputs already. Rows that are a multiple of 2 KB apart
    /// would crowd into two sets of the cache.
    #[inline(always)]
    fn reads_in_place(x: Rows) -> bool {
        QUADS && x.flip == UNSIGNED && x.len.is_multiple_of(4) && !x.stride.is_multiple_of(2048)
    }

    /// `x` is arranged, or needs no arranging.
    #[inline(always)]
    fn multiply_rows<S: Simd, const R: usize>(
        simd: S,
        first: usize,
        x: Rows,
        tile: Tile,
        sums: &mut Sums,
    ) {
        let len = tile.lines.len();
        let mut words: [[&[[u8; 4]]; 2]; R] = [[&[]; 2]; R];
        for row in 0..R {
            // Inputs in place end with their last row, so spare rows repeat it.
            let source = if QUADS { (first + row).min(x.count - 1) } else { first + row };
            let even = x.bytes[source * x.stride..].as_chunks().0;
            let odd = if QUADS { even } else { &even[ODD..] };
            words[row] = [&even[..len], &odd[..len]];
        }
        let mut products = [[simd.splat(0); 2]; R];
        for index in 0..len {
            let line = &tile.lines[index];
            if R == 1 {
                // A lone row waits for memory.
                simd.prefetch(line, 2048);
                simd.prefetch(line, 2048 + 64);
            }
            let [left, right] = load(simd, line);
            if QUADS {
                for row in 0..R {
                    let inputs = simd.splat(u32::from_ne_bytes(words[row][0][index])).cast();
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
                    let inputs = simd.splat(u32::from_ne_bytes(words[row][odd][index])).cast();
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
