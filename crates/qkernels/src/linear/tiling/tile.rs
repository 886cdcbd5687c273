//! What the product asks of a way to multiply.

use gi_intrinsics::{Simd, Vector};

use crate::linear::{
    layout::{InputForm, Line},
    scratch::{Arranged, COLUMNS, DEPTH, Rows, Sums},
};

/// An order for a strip's inputs, and the loop that multiplies them by a few columns of weights.
pub(in crate::linear) trait Tiling {
    const FORM: InputForm = InputForm::Signed;

    /// The most inputs of a row that it takes at a time: a multiple of 16.
    const DEPTH: usize = DEPTH;

    /// The columns of a tile. They divide a panel.
    fn width<S: Simd>(simd: S) -> usize;

    fn arrange<S: Simd>(simd: S, x: Rows, arranged: &mut Arranged);

    /// Takes all of `x` into the sums of the tile's columns. Partial sums may wrap: the whole was
    /// shown to fit when the weights were packed.
    fn multiply<S: Simd>(simd: S, x: Rows, arranged: &Arranged, tile: Tile, sums: &mut Sums);
}

/// Some columns of a panel, and some of their lines. The lines are shifted to start at those columns.
#[derive(Clone, Copy)]
pub(in crate::linear) struct Tile<'a> {
    /// What the sums start from, if these are their first lines.
    pub(in crate::linear) offsets: Option<&'a Line>,
    /// Whole steps.
    pub(in crate::linear) lines: &'a [Line],
    /// Within the strip.
    pub(in crate::linear) column: usize,
}

/// The first `V` vectors of a line.
#[inline(always)]
pub(super) fn load<S: Simd, const V: usize>(simd: S, line: &Line) -> [Vector<i32, S>; V] {
    let mut vectors = [simd.splat(0); V];
    for v in 0..V {
        vectors[v] = simd.load(line, v * simd.lanes::<u8>()).cast();
    }
    vectors
}

// A tile has `V` vectors of columns. The bounds below always hold; stating them removes the checks
// from the loads and stores.
impl Tile<'_> {
    /// The sums so far of `R` rows from `first` on.
    #[inline(always)]
    pub(super) fn resume<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        first: usize,
        sums: &Sums,
    ) -> [[Vector<i32, S>; V]; R] {
        if let Some(offsets) = self.offsets {
            return [load(simd, offsets); R];
        }
        let (rows, lanes) = (&sums[first..][..R], simd.lanes::<i32>());
        let mut vectors = [[simd.splat(0); V]; R];
        for row in 0..R {
            for v in 0..V {
                let at = self.column.min(COLUMNS - V * lanes) + v * lanes;
                vectors[row][v] = simd.load(&rows[row], at);
            }
        }
        vectors
    }

    #[inline(always)]
    pub(super) fn store<S: Simd, const R: usize, const V: usize>(
        self,
        vectors: [[Vector<i32, S>; V]; R],
        first: usize,
        sums: &mut Sums,
    ) {
        let (rows, lanes) = (&mut sums[first..][..R], vectors[0][0].simd().lanes::<i32>());
        for row in 0..R {
            for v in 0..V {
                let at = self.column.min(COLUMNS - V * lanes) + v * lanes;
                vectors[row][v].store(&mut rows[row], at);
            }
        }
    }
}
