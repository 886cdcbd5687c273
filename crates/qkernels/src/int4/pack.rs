//! One code to a byte, and two.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use super::layout::{Blocks, GROUP, Layout, Places};
use crate::{Error, error::check_len};

/// The rows that are turned into columns at a time.
pub(super) const BAND: usize = 32;

/// Stores `codes`, which are in the tensor's order, in the layout of `blocks`. A code outside −8 to
/// 7 saturates.
///
/// # Errors
/// [`Error::Length`] unless `codes` matches the axis and `out` has [`Blocks::code_bytes`].
pub fn pack(cpu: Cpu, codes: &[i8], blocks: Blocks, out: &mut [u8]) -> Result<(), Error> {
    blocks.check(codes.len(), out.len(), blocks.count(), None)?;
    out.fill(0);
    let width = blocks.axis.inner();
    if blocks.layout == Layout::DequantizeLinear {
        write_run(cpu, codes, 0, 0, out);
        return Ok(());
    }
    blocks.for_each_group(&mut |group| {
        let codes = &codes[group.start..];
        if width == 1 {
            return write_run(
                cpu,
                &codes[..group.rows],
                blocks.flip(),
                blocks.code_places(group.corner).first,
                out,
            );
        }
        for row in (0..group.rows).step_by(BAND) {
            let band = Band {
                codes: &codes[row * width..],
                stride: width,
                rows: BAND.min(group.rows - row),
                columns: group.blocks,
            };
            band.write_columns(cpu, blocks.code_places(group.row(row)), out);
        }
    });
    Ok(())
}

/// Stores `zero_points`, which are in the order that the layout has its scales in. One outside −8
/// to 7 saturates.
///
/// # Errors
/// [`Error::Length`] unless there are [`Blocks::count`], and `out` has
/// [`Blocks::zero_point_bytes`].
pub fn pack_zero_points(
    cpu: Cpu,
    zero_points: &[i8],
    blocks: Blocks,
    out: &mut [u8],
) -> Result<(), Error> {
    check_len(blocks.count(), zero_points.len())?;
    check_len(blocks.zero_point_bytes(), out.len())?;
    out.fill(0);
    let row =
        if blocks.layout == Layout::MatMulNBits { blocks.along } else { blocks.count() }.max(1);
    for (zero_points, out) in zero_points.chunks(row).zip(out.chunks_mut(row.div_ceil(2))) {
        write_run(cpu, zero_points, blocks.flip(), 0, out);
    }
    Ok(())
}

/// Sets the half byte at `place`, which is clear.
#[inline]
pub(super) fn write_one(code: i8, flip: u8, place: usize, out: &mut [u8]) {
    out[place / 2] |= (code.clamp(-8, 7) as u8 & 15 ^ flip) << (4 * (place % 2));
}

#[inline]
pub(super) fn read_one(bytes: &[u8], flip: u8, place: usize) -> i8 {
    (((bytes[place / 2] >> (4 * (place % 2)) ^ flip) << 4) as i8) >> 4
}

/// Sets the half bytes from `place` on, which are clear.
#[inline]
pub(super) fn write_run(cpu: Cpu, mut codes: &[i8], flip: u8, mut place: usize, out: &mut [u8]) {
    if let ([first, rest @ ..], 1) = (codes, place % 2) {
        write_one(*first, flip, place, out);
        (codes, place) = (rest, place + 1);
    }
    let (pairs, last) = codes.as_chunks();
    cpu.run(Pairs { pairs, flip, out: &mut out[place / 2..][..pairs.len()] });
    if let [last] = last {
        write_one(*last, flip, place + 2 * pairs.len(), out);
    }
}

struct Pairs<'a> {
    pairs: &'a [[i8; 2]],
    flip: u8,
    out: &'a mut [u8],
}

impl Kernel for Pairs<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (lanes, flip) = (simd.lanes::<u8>(), simd.splat(self.flip * 0x11));
        simd.for_each_block(
            (self.pairs, self.out),
            lanes,
            #[inline(always)]
            |_, (pairs, out)| {
                let mut halves = [simd.splat(0i16); 2];
                for half in 0..2 {
                    let codes = simd.load(pairs.as_flattened(), half * lanes);
                    let words = codes.max(simd.splat(-8)).min(simd.splat(7)).cast::<i16>();
                    halves[half] = words & simd.splat(0x0f) | words >> 4 & simd.splat(0xf0);
                }
                (Vector::narrow(halves) ^ flip).store(out, 0);
            },
        );
    }
}

/// Up to [`BAND`] rows of up to [`GROUP`] codes.
#[derive(Clone, Copy)]
pub(super) struct Band<'a> {
    pub(super) codes: &'a [i8],
    pub(super) stride: usize,
    pub(super) rows: usize,
    pub(super) columns: usize,
}

impl Band<'_> {
    /// Stores each column from its place on, which is even, as `MatMulNBits` does.
    #[inline]
    pub(super) fn write_columns(self, cpu: Cpu, places: Places, out: &mut [u8]) {
        let mut words = [[0; GROUP]; BAND / 8];
        cpu.run(Transpose { band: self, words: &mut words });
        for column in 0..self.columns.min(GROUP) {
            let bytes = words.each_ref().map(|row| row[column].to_le_bytes());
            let (bytes, out) = (bytes.as_flattened(), &mut out[places.of(column) / 2..]);
            // A copy of a constant length needs no call.
            if self.rows == BAND {
                out[..BAND / 2].copy_from_slice(bytes);
            } else {
                out[..self.rows.div_ceil(2)].copy_from_slice(&bytes[..self.rows.div_ceil(2)]);
            }
        }
    }
}

/// Gathers eight rows of each column into a word.
struct Transpose<'a> {
    band: Band<'a>,
    words: &'a mut [[i32; GROUP]; BAND / 8],
}

impl Kernel for Transpose<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Band { codes, stride, rows, columns } = self.band;
        for row in 0..rows {
            simd.for_each_block(
                (&codes[row * stride..][..columns], &mut self.words[row / 8][..]),
                simd.lanes::<i32>(),
                #[inline(always)]
                |_, (codes, words)| {
                    let codes =
                        simd.load_as::<i32, i8>(codes, 0).max(simd.splat(-8)).min(simd.splat(7));
                    (simd.load(words, 0) | (codes + simd.splat(8)) << (4 * (row % 8)) as u32)
                        .store(words, 0);
                },
            );
        }
    }
}
