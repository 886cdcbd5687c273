//! The vector loops of the matrix product: a few rows times a few panels.

use gi_intrinsics::{Backend, Kernel, Simd, Vector};

use super::weights::{HEADER, Line, PANEL, panel_lines};

/// Stacks on bare metal are small.
const IS_SMALL: bool = cfg!(target_os = "none");

/// The most rows in a strip.
pub(super) const ROWS: usize = 8;
/// The most columns in a strip.
pub(super) const COLUMNS: usize = if IS_SMALL { 64 } else { 256 };
/// The lines of a panel that are taken at a time.
const LINES: usize = if IS_SMALL { 32 } else { 256 };

/// A word for each line, and one cache line more, so that rows fall in different sets of the cache.
type Words = [i32; LINES + if IS_SMALL { 0 } else { 16 }];

#[repr(C, align(64))]
pub(super) struct Scratch {
    pub(super) sums: [[i32; COLUMNS]; ROWS],
    /// Each row's inputs as signed bytes where there is VNNI. Elsewhere they are widened to 16
    /// bits: the even ones, then the odd ones.
    inputs: [[Words; 2]; ROWS],
    /// The sum of each row's inputs.
    totals: [i32; ROWS],
}

impl Scratch {
    #[inline]
    pub(super) fn new() -> Self {
        Self { sums: [[0; _]; _], inputs: [[[0; _]; _]; _], totals: [0; _] }
    }
}

/// Leaves in `scratch.sums` the accumulators of the rows of `x` and the first `columns` of `panels`.
pub(super) struct Strip<'a> {
    pub(super) x: &'a [u8],
    /// The XOR that makes the inputs signed.
    pub(super) flip: u8,
    pub(super) inputs: usize,
    pub(super) panels: &'a [Line],
    pub(super) columns: usize,
    pub(super) scratch: &'a mut Scratch,
}

impl Kernel for Strip<'_> {
    type Output = ();

    const WANTS_DOT: bool = true;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, flip, inputs, panels, columns, scratch } = self;
        let (rows, width) = (x.len() / inputs, 2 * simd.lanes::<i32>());
        for first in (0..inputs).step_by(4 * LINES) {
            let count = (inputs - first).min(4 * LINES);
            for row in 0..rows {
                scratch.totals[row] = spread(
                    simd,
                    &x[row * inputs + first..][..count],
                    flip,
                    &mut scratch.inputs[row],
                );
            }
            for column in (0..columns).step_by(width) {
                let panel = &panels[column / PANEL * panel_lines(inputs)..];
                let lines = &panel[HEADER + first / 4..][..count.div_ceil(4)];
                let tile = Tile { header: &panel[..HEADER], lines, column, is_first: first == 0 };
                let mut row = 0;
                // As many accumulators as leave registers for the operands.
                if const { matches!(S::BACKEND, Backend::Avx512 | Backend::Neon) } {
                    if rows == 8 {
                        row += tile.multiply::<S, 8>(simd, row, scratch);
                    }
                } else {
                    while rows - row >= 4 {
                        row += tile.multiply::<S, 4>(simd, row, scratch);
                    }
                }
                while row < rows {
                    row += tile.multiply::<S, 1>(simd, row, scratch);
                }
            }
        }
    }
}

/// Fills one row of [`Scratch::inputs`], with zeros after `x`, and returns its sum.
#[inline(always)]
fn spread<S: Simd>(simd: S, x: &[u8], flip: u8, [even, odd]: &mut [Words; 2]) -> i32 {
    let (flip, mut total) = (simd.splat(flip), simd.splat(0));
    simd.for_each_block(
        x,
        simd.lanes::<u8>(),
        #[inline(always)]
        |at, x| {
            let bytes = (simd.load_or(x, 0, flip) ^ flip).cast::<i16>();
            // The bound always holds; stating it removes the checks from the stores.
            let at = (at / 4).min(LINES - simd.lanes::<i32>());
            if S::HAS_DOT {
                bytes.cast().store(even, at);
                total = total.dot_quads(simd.splat(1), bytes.cast());
            } else {
                let (low, high) = (bytes << 8 >> 8, bytes >> 8);
                low.cast().store(even, at);
                high.cast().store(odd, at);
                total += (low + high).add_pairs();
            }
        },
    );
    total.sum()
}

/// Two vectors of columns, and some of their lines.
#[derive(Clone, Copy)]
struct Tile<'a> {
    header: &'a [Line],
    lines: &'a [Line],
    column: usize,
    /// Whether these are their first lines.
    is_first: bool,
}

impl Tile<'_> {
    /// Takes the lines into the sums of `R` rows from `first` on, and returns `R`.
    #[inline(always)]
    fn multiply<S: Simd, const R: usize>(
        self,
        simd: S,
        first: usize,
        scratch: &mut Scratch,
    ) -> usize {
        let (lanes, first) = (simd.lanes::<i32>(), first.min(ROWS - R));
        let column = self.column.min(COLUMNS - 2 * lanes);
        let mut sums = [[simd.splat(0); 2]; R];
        for (line, index) in self.lines.iter().zip(0..LINES) {
            if R == 1 {
                // A lone row waits for memory.
                simd.prefetch(line, 2048);
                simd.prefetch(line, 2048 + 64);
            }
            let (left, right) = (
                self.vector(simd, line, 0).cast::<u16>(),
                self.vector(simd, line, 1).cast::<u16>(),
            );
            if S::HAS_DOT {
                for row in 0..R {
                    let inputs = simd.splat(scratch.inputs[first + row][0][index]).cast();
                    sums[row][0] = sums[row][0].dot_quads(left.cast(), inputs);
                    sums[row][1] = sums[row][1].dot_quads(right.cast(), inputs);
                }
                continue;
            }
            for odd in 0..2 {
                let low = simd.splat(0xff);
                let (left, right) =
                    if odd == 1 { (left >> 8, right >> 8) } else { (left & low, right & low) };
                for row in 0..R {
                    let inputs = simd.splat(scratch.inputs[first + row][odd][index]).cast();
                    sums[row][0] = sums[row][0].dot_pairs(left.cast(), inputs);
                    sums[row][1] = sums[row][1].dot_pairs(right.cast(), inputs);
                }
            }
        }
        // Partial sums may wrap. The whole was shown to fit when the weights were packed.
        for row in 0..R {
            for half in 0..2 {
                let (place, at) = (&mut scratch.sums[first + row], column + half * lanes);
                let before = if self.is_first {
                    self.vector(simd, &self.header[0], half)
                } else {
                    simd.load(place, at)
                };
                let zero_points = self.vector(simd, &self.header[1], half)
                    * simd.splat(scratch.totals[first + row]);
                (before + sums[row][half] - zero_points).store(place, at);
            }
        }
        R
    }

    #[inline(always)]
    fn vector<S: Simd>(self, simd: S, line: &Line, half: usize) -> Vector<i32, S> {
        let bytes = simd.lanes::<u8>();
        let at = (4 * (self.column % PANEL)).min(size_of::<Line>() - 2 * bytes);
        simd.load(line, at + half * bytes).cast()
    }
}
