//! Arm's tiles, which load 16 inputs of a row at once and take them from a register four at a time.

use bytemuck::{must_cast_slice, must_cast_slice_mut};
use gi_intrinsics::{Simd, Vector};

use super::tile::{Tile, Tiling, load};
use crate::linear::{
    layout::{InputForm, PANEL, STEP},
    scratch::{Arranged, ROWS, Rows, Sums},
};

/// The inputs of one step, for each row.
type Step = [[i8; 16]; ROWS];

#[inline(always)]
fn steps(arranged: &Arranged) -> &[Step] {
    must_cast_slice::<i32, i8>(arranged).as_chunks().0.as_chunks().0
}

/// Runs `$body` with the constant `$line` as each line of a step.
macro_rules! for_each_line {
    ($line:ident in [$($value:literal),*] $body:block) => {$({
        const $line: usize = $value;
        $body
    })*};
}

/// Fills the steps with the inputs XOR `flip`. With `PAIRED`, a vector has eight inputs of each of
/// two rows: a step has the first eight of all rows, then the others.
#[inline(always)]
fn arrange<S: Simd, const PAIRED: bool>(x: Rows, flip: Vector<u8, S>, arranged: &mut Arranged) {
    let simd = flip.simd();
    let bytes = must_cast_slice_mut::<i32, u8>(arranged);
    let steps: &mut [[[u8; 16]; ROWS]] = bytes.as_chunks_mut().0.as_chunks_mut().0;
    // Rows are read in whole steps unless the last would pass the end. Missing rows repeat it.
    let last = (x.count - 1) * x.stride;
    let whole = x.len.div_ceil(16).min(x.bytes[last..].len() / 16).min(steps.len());
    let mut rows: [&[[u8; 16]]; ROWS] = [&[]; ROWS];
    for row in 0..ROWS {
        rows[row] = x.bytes[last.min(row * x.stride)..][..16 * whole].as_chunks().0;
    }
    let mut inputs = [flip; ROWS];
    for index in 0..whole {
        for row in 0..ROWS {
            inputs[row] = simd.load(&rows[row][index], 0) ^ flip;
        }
        write_step::<S, PAIRED>(inputs, &mut steps[index]);
    }
    if 16 * whole < x.len {
        for row in 0..x.count.min(ROWS) {
            inputs[row] = simd.load(x.bytes, row * x.stride + 16 * whole) ^ flip;
        }
        write_step::<S, PAIRED>(inputs, &mut steps[whole]);
    }
}

#[inline(always)]
fn write_step<S: Simd, const PAIRED: bool>(
    inputs: [Vector<u8, S>; ROWS],
    step: &mut [[u8; 16]; ROWS],
) {
    for pair in 0..ROWS / 2 {
        let (upper, lower) = (inputs[2 * pair], inputs[2 * pair + 1]);
        if PAIRED {
            let [first, second] = upper.cast::<u64>().interleave(lower.cast());
            first.cast().store(&mut step[pair], 0);
            second.cast().store(&mut step[ROWS / 2 + pair], 0);
        } else {
            upper.store(&mut step[2 * pair], 0);
            lower.store(&mut step[2 * pair + 1], 0);
        }
    }
}

/// `R` rows from `first` on, times `V` vectors of columns, by the dot product instruction.
#[inline(always)]
fn multiply_by_lane<S: Simd, const R: usize, const V: usize>(
    simd: S,
    first: usize,
    arranged: &Arranged,
    tile: Tile,
    sums: &mut Sums,
) {
    let mut totals = tile.resume::<S, R, V>(simd, first, sums);
    let lines = tile.lines.as_chunks::<STEP>().0;
    let steps = &steps(arranged)[..lines.len()];
    macro_rules! take {
        ($lines:expr, $step:expr) => {
            let mut inputs = [simd.splat(0); R];
            for row in 0..R {
                inputs[row] = simd.load(&$step[first.min(ROWS - R) + row], 0);
            }
            for_each_line!(LINE in [0, 1, 2, 3] {
                let weights = load::<S, V>(simd, &$lines[LINE]);
                for row in 0..R {
                    for v in 0..V {
                        totals[row][v] = totals[row][v].dot_lane::<LINE>(weights[v].cast(), inputs[row]);
                    }
                }
            });
        };
    }
    let ((lines, last_lines), (steps, last_step)) =
        (lines.as_chunks::<2>(), steps.as_chunks::<2>());
    // Two steps at a time, to halve the cost of the loop.
    for (lines, steps) in lines.iter().zip(steps) {
        take!(lines[0], steps[0]);
        take!(lines[1], steps[1]);
    }
    if let ([lines], [step]) = (last_lines, last_step) {
        take!(lines, step);
    }
    tile.store(totals, first, sums);
}

/// A whole strip by 8 columns, with the dot product.
pub(in crate::linear) struct Lanes;

impl Tiling for Lanes {
    #[inline(always)]
    fn width<S: Simd>(_: S) -> usize {
        8
    }

    #[inline(always)]
    fn arrange<S: Simd>(simd: S, x: Rows, arranged: &mut Arranged) {
        // With a constant, the loop for signed inputs only copies.
        match x.flip {
            0 => arrange::<S, false>(x, simd.splat(0), arranged),
            flip => arrange::<S, false>(x, simd.splat(flip), arranged),
        }
    }

    #[inline(always)]
    fn multiply<S: Simd>(simd: S, _: Rows, arranged: &Arranged, tile: Tile, sums: &mut Sums) {
        multiply_by_lane::<S, ROWS, 2>(simd, 0, arranged, tile, sums);
    }
}

/// One row by a whole panel, with the dot product: for strips that are mostly empty.
pub(in crate::linear) struct RowByRow;

impl Tiling for RowByRow {
    #[inline(always)]
    fn width<S: Simd>(_: S) -> usize {
        PANEL
    }

    #[inline(always)]
    fn arrange<S: Simd>(simd: S, x: Rows, arranged: &mut Arranged) {
        arrange::<S, false>(x, simd.splat(x.flip), arranged);
    }

    #[inline(always)]
    fn multiply<S: Simd>(simd: S, x: Rows, arranged: &Arranged, tile: Tile, sums: &mut Sums) {
        for row in 0..x.count {
            multiply_by_lane::<S, 1, { PANEL / 4 }>(simd, row, arranged, tile, sums);
        }
    }
}

/// A whole strip by 8 columns, with the matrix instruction. An accumulator is two rows of two.
pub(in crate::linear) struct Matrices;

impl Tiling for Matrices {
    #[inline(always)]
    fn width<S: Simd>(_: S) -> usize {
        8
    }

    #[inline(always)]
    fn arrange<S: Simd>(simd: S, x: Rows, arranged: &mut Arranged) {
        arrange::<S, true>(x, simd.splat(x.flip), arranged);
    }

    #[inline(always)]
    fn multiply<S: Simd>(simd: S, _: Rows, arranged: &Arranged, tile: Tile, sums: &mut Sums) {
        let mut totals = exchange_halves(tile.resume::<S, ROWS, 2>(simd, 0, sums));
        for (lines, step) in tile.lines.as_chunks::<STEP>().0.iter().zip(steps(arranged)) {
            for_each_line!(LINE in [0, 2] {
                let first = load::<S, 2>(simd, &lines[LINE]);
                let second = load::<S, 2>(simd, &lines[LINE + 1]);
                // Eight weights for each of two columns.
                let weights = [first[0].interleave(second[0]), first[1].interleave(second[1])];
                for pair in 0..ROWS / 2 {
                    let inputs = simd.load(&step[LINE / 2 * ROWS / 2 + pair], 0);
                    for v in 0..2 {
                        for half in 0..2 {
                            let total = &mut totals[2 * pair + half][v];
                            *total = total.dot_matrices(inputs, weights[v][half].cast());
                        }
                    }
                }
            });
        }
        tile.store(exchange_halves(totals), 0, sums);
    }
}

/// Turns two rows of four columns into two squares, and back.
#[inline(always)]
fn exchange_halves<S: Simd>(mut rows: [[Vector<i32, S>; 2]; ROWS]) -> [[Vector<i32, S>; 2]; ROWS] {
    for pair in 0..ROWS / 2 {
        for v in 0..2 {
            let [left, right] =
                rows[2 * pair][v].cast::<u64>().interleave(rows[2 * pair + 1][v].cast());
            (rows[2 * pair][v], rows[2 * pair + 1][v]) = (left.cast(), right.cast());
        }
    }
    rows
}

/// Two rows by 16 columns, on plain NEON: two products of bytes share each 16-bit lane.
pub(in crate::linear) struct Differences;

impl Tiling for Differences {
    const FORM: InputForm = InputForm::Alternating;

    #[inline(always)]
    fn width<S: Simd>(_: S) -> usize {
        16
    }

    #[inline(always)]
    fn arrange<S: Simd>(simd: S, x: Rows, arranged: &mut Arranged) {
        let odd_lines = simd.splat(u64::MAX << 32).cast();
        arrange::<S, true>(x, simd.splat(x.flip) ^ odd_lines, arranged);
    }

    #[inline(always)]
    fn multiply<S: Simd>(simd: S, x: Rows, arranged: &Arranged, tile: Tile, sums: &mut Sums) {
        for pair in 0..x.count / 2 {
            Self::multiply_rows::<S, 2>(simd, 2 * pair, arranged, tile, sums);
        }
        if x.count % 2 == 1 {
            Self::multiply_rows::<S, 1>(simd, x.count - 1, arranged, tile, sums);
        }
    }
}

impl Differences {
    #[inline(always)]
    fn multiply_rows<S: Simd, const R: usize>(
        simd: S,
        first: usize,
        arranged: &Arranged,
        tile: Tile,
        sums: &mut Sums,
    ) {
        // Each column has two lanes.
        let mut halves = [[[simd.splat(0); 2]; 4]; R];
        // Half a step at a time: with more, the compiler runs out of registers.
        let half_steps = steps(arranged).as_flattened().as_chunks::<{ ROWS / 2 }>().0;
        for ([even, odd], pairs) in tile.lines.as_chunks().0.iter().zip(half_steps) {
            let (even, odd) = (load::<S, 4>(simd, even), load::<S, 4>(simd, odd));
            let inputs = simd.load(&pairs[first % ROWS / 2], 0);
            let quads = [
                [inputs.quad::<0>(), inputs.quad::<1>()],
                [inputs.quad::<2>(), inputs.quad::<3>()],
            ];
            for v in 0..4 {
                for row in 0..R {
                    let added = quads[row][0].mul_wide(even[v].cast());
                    let taken = quads[row][1].mul_wide(odd[v].cast());
                    for half in 0..2 {
                        halves[row][v][half] += (added[half] - taken[half]).add_pairs::<i32>();
                    }
                }
            }
        }
        let mut totals = tile.resume::<S, R, 4>(simd, first, sums);
        for row in 0..R {
            for v in 0..4 {
                let [even, odd] = halves[row][v][0].deinterleave(halves[row][v][1]);
                totals[row][v] += even + odd;
            }
        }
        tile.store(totals, first, sums);
    }
}
