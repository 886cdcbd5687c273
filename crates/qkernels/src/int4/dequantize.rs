//! Codes, scales and zero points to floats.

use gi_intrinsics::{Cpu, Kernel, MAX_VECTOR_BYTES, Simd};

use super::{
    layout::{Blocks, GROUP, Lines, Places},
    pack::read_one,
};
use crate::{Error, Float};

/// `(code − zero_point) · scale` for each element, in `f32`, rounded to `F`. `out` is in the
/// tensor's order.
///
/// # Errors
/// [`Error::Length`] unless `out` matches the axis and the inputs have the sizes that `blocks` gives.
pub fn dequantize<F: Float>(
    cpu: Cpu,
    codes: &[u8],
    scales: &[F],
    zero_points: Option<&[u8]>,
    blocks: Blocks,
    out: &mut [F],
) -> Result<(), Error> {
    blocks.check(out.len(), codes.len(), scales.len(), zero_points.map(<[u8]>::len))?;
    let (width, flip) = (blocks.axis.inner(), blocks.flip());
    let (mut stored, mut spread) = (Lines::EMPTY, Lines::EMPTY);
    blocks.for_each_group(&mut |group| {
        for block in 0..group.blocks {
            stored.factors[block] = scales[group.scales.of(block)].into();
            let zero_point =
                zero_points.map(|bytes| read_one(bytes, flip, group.zero_points.of(block)));
            stored.zeros[block] = zero_point.unwrap_or(0).into();
        }
        for row in (0..group.rows).step_by(if width == 1 { GROUP } else { 1 }) {
            let (lines, len) = if width == 1 {
                let len = GROUP.min(group.rows - row);
                spread.spread(&stored, blocks.len, row, len);
                (&spread, len)
            } else {
                (&stored, group.blocks)
            };
            let out = &mut out[group.start + row * width..][..len];
            cpu.run(Restore {
                codes,
                flip,
                places: blocks.code_places(group.row(row)),
                lines,
                out,
            });
        }
    });
    Ok(())
}

/// Writes up to [`GROUP`] consecutive elements.
struct Restore<'a, F> {
    codes: &'a [u8],
    flip: u8,
    places: Places,
    lines: &'a Lines,
    out: &'a mut [F],
}

impl<F: Float> Kernel for Restore<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { codes, flip, places, lines, out } = self;
        // A run may start in the high half of a byte, and so end in one more vector.
        let mut unpacked = [0i8; GROUP + 2 * MAX_VECTOR_BYTES];
        let skipped = if places.step == 1 { places.first % 2 } else { 0 };
        if places.step == 1 {
            let lanes = simd.lanes::<u8>();
            for index in 0..(skipped + out.len()).div_ceil(2 * lanes) {
                let bytes = simd.load(codes, places.first / 2 + index * lanes);
                let halves = (bytes & simd.splat(15)).interleave(bytes >> 4);
                for half in 0..2 {
                    let codes = (halves[half] ^ simd.splat(flip ^ 8)).cast() - simd.splat(8i8);
                    codes.store(&mut unpacked, (2 * index + half) * lanes);
                }
            }
        } else {
            for (index, code) in unpacked[..out.len()].iter_mut().enumerate() {
                *code = read_one(codes, flip, places.of(index));
            }
        }
        let lanes = simd.lanes::<f32>();
        simd.for_each_block(
            (&unpacked[skipped..], out),
            lanes,
            #[inline(always)]
            |at, (codes, out)| {
                let at = at.min(GROUP - lanes);
                let steps = simd.load_as::<f32, i8>(codes, 0) - simd.load(&lines.zeros, at);
                (steps * simd.load(&lines.factors, at)).store_as(out, 0);
            },
        );
    }
}
