//! The tile of CPUs without vectors: one row by four columns, which fits a Cortex-M's registers.

use bytemuck::{must_cast, must_cast_slice};
use gi_intrinsics::{Simd, dot_word};

use super::tile::{Tile, Tiling};
use crate::linear::{
    layout::Line,
    scratch::{Arranged, Rows, Sums},
};

/// Reads the inputs where they are.
pub(in crate::linear) struct Plain;

const WIDTH: usize = 4;

impl Tiling for Plain {
    const DEPTH: usize = 1 << 30;

    #[inline(always)]
    fn width<S: Simd>(_: S) -> usize {
        WIDTH
    }

    #[inline(always)]
    fn arrange<S: Simd>(_: S, _: Rows, _: &mut Arranged) {}

    #[inline(always)]
    fn multiply<S: Simd>(_: S, x: Rows, _: &Arranged, tile: Tile, sums: &mut Sums) {
        let flip = u32::from_ne_bytes([x.flip; 4]);
        for row in 0..x.count {
            let sums = &mut sums[row].as_chunks_mut::<WIDTH>().0[tile.column / WIDTH];
            if let Some(offsets) = tile.offsets {
                for column in 0..WIDTH {
                    sums[column] = i32::from_le_bytes(offsets.as_chunks().0[column]);
                }
            }
            let (words, rest) = x.row(row).as_chunks();
            take_words(words, flip, tile.lines, sums);
            if let [first, ..] = *rest {
                // One to three inputs are left. Repeats fill the word, and meet weights of 0.
                let word = [first, rest[rest.len() / 2], rest[rest.len() - 1], 0];
                take_words(&[word], flip, &tile.lines[words.len()..], sums);
            }
        }
    }
}

/// Out of line, so that the loop has all the registers.
#[inline(never)]
fn take_words(words: &[[u8; 4]], flip: u32, lines: &[Line], sums: &mut [i32; WIDTH]) {
    let [mut a, mut b, mut c, mut d] = *sums;
    for (&word, line) in words.iter().zip(lines) {
        let inputs = must_cast(u32::from_ne_bytes(word) ^ flip);
        let weights = must_cast_slice::<u8, i8>(line).as_chunks().0;
        // Written out, since a build for size unrolls nothing.
        a = dot_word(a, inputs, weights[0]);
        b = dot_word(b, inputs, weights[1]);
        c = dot_word(c, inputs, weights[2]);
        d = dot_word(d, inputs, weights[3]);
    }
    *sums = [a, b, c, d];
}
