//! Runs one kernel body with parameters for a whole tensor, or for each index of an axis.

use core::ops::Range;

use bytemuck::Pod;
use gi_intrinsics::{Cpu, Simd, Vector};

use crate::{
    Axis, Error,
    elementwise::{Elementwise, GRAIN, map, map_on_this_thread, quarters},
    encode::Encoder,
    error::check_len,
};

const WORDS: usize = 4;

/// The elements whose constants are spelt out at a time.
pub(super) const TILE: usize = 256;

/// Channels whose runs are shorter than this share vectors, through a [`Tile`].
const SHORT_RUN: usize = 32;

/// What a kernel needs to know of one channel.
#[derive(Clone, Copy, Debug)]
pub(super) struct Channel {
    /// Integers, or the bits of floats; the kernel knows which.
    pub(super) words: [i32; WORDS],
    pub(super) encoder: Encoder,
}

/// The constants of the channel that each element of a block belongs to.
pub(super) trait Constants: Copy {
    /// Word `index` for the elements from `at` on.
    fn word<S: Simd>(self, simd: S, index: usize, at: usize) -> Vector<i32, S>;
    /// The least and greatest level for the whole block.
    fn clamp<S: Simd>(self, simd: S) -> [Vector<i8, S>; 2];
}

/// Word `index` for a whole block, in two vectors. It fits 16 bits.
#[inline(always)]
pub(super) fn narrow_word<S: Simd>(
    simd: S,
    constants: impl Constants,
    index: usize,
) -> [Vector<i16, S>; 2] {
    let [a, b, c, d] = quarters!(simd, |at| constants.word(simd, index, at));
    [Vector::narrow([a, b]), Vector::narrow([c, d])]
}

/// An [`Elementwise`] operation whose constants may vary by channel.
pub(super) trait PerChannel<T>: Copy + Sync {
    type Out: Pod + Send;

    /// As [`Elementwise::IS_LONG`].
    const IS_LONG: bool = false;

    /// As [`Elementwise::HAS_FOURS`].
    const HAS_FOURS: bool = false;

    /// As [`Elementwise::STREAMS`].
    const STREAMS: bool = false;

    /// Whether it has a [`plain`](Self::plain) loop for the scalar back end.
    const HAS_PLAIN: bool = false;

    /// A run of one channel, one element at a time.
    fn plain(self, _channel: Channel, _x: &[T], _out: &mut [Self::Out]) {}

    fn block<S: Simd>(self, simd: S, constants: impl Constants, x: &[T], out: &mut [Self::Out]);

    /// Four whole blocks of one channel.
    fn four_blocks<S: Simd>(self, _simd: S, _channel: Channel, _x: &[T], _out: &mut [Self::Out]) {}
}

#[inline]
pub(super) fn map_per_tensor<T: Sync, K: PerChannel<T>>(
    cpu: Cpu,
    x: &[T],
    op: K,
    channel: Channel,
    out: &mut [K::Out],
) -> Result<(), Error> {
    map(cpu, x, (op, channel), out)
}

pub(super) fn map_per_axis<T: Sync, K: PerChannel<T>, P: Sync>(
    cpu: Cpu,
    x: &[T],
    axis: Axis,
    op: K,
    params: &[P],
    channel: impl Fn(&P) -> Channel + Sync,
    out: &mut [K::Out],
) -> Result<(), Error> {
    check_len(axis.elements(), x.len())?;
    check_len(axis.elements(), out.len())?;
    check_len(axis.extent(), params.len())?;
    if x.is_empty() {
        return Ok(());
    }
    let channel = |index: usize| channel(&params[index]);
    cpu.for_each_part(out, GRAIN, |start, out| {
        let x = &x[start..start + out.len()];
        if axis.inner() >= SHORT_RUN {
            for (index, run) in runs(axis, start, x.len()) {
                map_on_this_thread(cpu, &x[run.clone()], &(op, channel(index)), &mut out[run]);
            }
            return;
        }
        // The constants repeat with this period, so each tile is filled once and reused.
        let period = tile_period(axis.extent() * axis.inner()).min(x.len());
        let mut tile = Tile::EMPTY;
        for column in (0..period).step_by(TILE) {
            let width = TILE.min(period - column);
            for (index, run) in runs(axis, start + column, width) {
                tile.fill(run, channel(index));
            }
            for (x, out) in x[column..].chunks(period).zip(out[column..].chunks_mut(period)) {
                let width = width.min(x.len());
                map_on_this_thread(cpu, &x[..width], &(op, &tile), &mut out[..width]);
            }
        }
    });
    Ok(())
}

/// The largest multiple of `row` that fits a tile, in whole blocks if possible; else `row`.
fn tile_period(row: usize) -> usize {
    let whole_blocks = row.saturating_mul(64 >> row.trailing_zeros().min(6));
    let unit = if whole_blocks <= TILE { whole_blocks } else { row };
    (TILE / unit).max(1) * unit
}

/// Each stretch of one channel in the `len` elements from `start` on: its index along the axis,
/// and its place among those elements.
#[inline]
fn runs(axis: Axis, start: usize, len: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let (mut index, mut at) = (start / axis.inner() % axis.extent(), 0);
    let mut end = axis.inner() - start % axis.inner();
    core::iter::from_fn(move || {
        let run = (at < len).then_some((index, at..end.min(len)));
        index = if index + 1 < axis.extent() { index + 1 } else { 0 };
        (at, end) = (end, end.saturating_add(axis.inner()));
        run
    })
}

impl Constants for Channel {
    #[inline(always)]
    fn word<S: Simd>(self, simd: S, index: usize, _: usize) -> Vector<i32, S> {
        simd.splat(self.words[index])
    }

    #[inline(always)]
    fn clamp<S: Simd>(self, simd: S) -> [Vector<i8, S>; 2] {
        [simd.splat(self.encoder.least), simd.splat(self.encoder.greatest)]
    }
}

impl<T, K: PerChannel<T>> Elementwise<&[T]> for (K, Channel) {
    type Out = K::Out;

    const IS_LONG: bool = K::IS_LONG;
    const HAS_FOURS: bool = K::HAS_FOURS;
    const STREAMS: bool = K::STREAMS;
    const HAS_PLAIN: bool = K::HAS_PLAIN;

    #[inline(always)]
    fn plain(&self, x: &[T], out: &mut [K::Out]) {
        self.0.plain(self.1, x, out);
    }

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[T], out: &mut [K::Out]) {
        self.0.block(simd, self.1, x, out);
    }

    #[inline(always)]
    fn four_blocks<S: Simd>(&self, simd: S, x: &[T], out: &mut [K::Out]) {
        self.0.four_blocks(simd, self.1, x, out);
    }
}

/// Constants for each of [`TILE`] elements, and room for [`Tile::fill`] to run over.
pub(super) struct Tile {
    words: [[i32; TILE + FILL]; WORDS],
    clamp: [[i8; TILE + FILL]; 2],
}

/// Stores of a fixed size beat a `fill` of a few elements. The next run overwrites the excess.
const FILL: usize = 8;

impl Tile {
    pub(super) const EMPTY: Self = Self { words: [[0; _]; _], clamp: [[0; _]; _] };

    #[inline]
    fn fill(&mut self, run: Range<usize>, channel: Channel) {
        for at in run.step_by(FILL).map(|at| at % TILE) {
            for (row, word) in self.words.iter_mut().zip(channel.words) {
                row[at..at + FILL].fill(word);
            }
            self.clamp[0][at..at + FILL].fill(channel.encoder.least);
            self.clamp[1][at..at + FILL].fill(channel.encoder.greatest);
        }
    }
}

/// A tile, and the start of a block in it.
impl Constants for (&Tile, usize) {
    #[inline(always)]
    fn word<S: Simd>(self, simd: S, index: usize, at: usize) -> Vector<i32, S> {
        simd.load(&self.0.words[index], self.1 + at)
    }

    #[inline(always)]
    fn clamp<S: Simd>(self, simd: S) -> [Vector<i8, S>; 2] {
        [simd.load(&self.0.clamp[0], self.1), simd.load(&self.0.clamp[1], self.1)]
    }
}

impl<T, K: PerChannel<T>> Elementwise<&[T]> for (K, &Tile) {
    type Out = K::Out;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, start: usize, x: &[T], out: &mut [K::Out]) {
        // The bound always holds; stating it removes the checks from the tile's loads.
        self.0.block(simd, (self.1, start.min(TILE - simd.lanes::<u8>())), x, out);
    }
}
