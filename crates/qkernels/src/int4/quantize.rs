//! Floats to codes, scales and zero points.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use super::{
    layout::{Blocks, GROUP, Group, Layout, Lines},
    pack::{BAND, Band, write_one, write_run},
};
use crate::{
    Error, Float,
    elementwise::quarters,
    float_bits::{Extremes, INFINITY, magnitude, round_away},
};

/// Rounds each block to the nearest codes of its range, as ONNX Runtime's `MatMulNBitsQuantizer`
/// does by default.
///
/// With `zero_points`, the range is extended to hold 0 and spans all 16 codes. Without, the value
/// of largest magnitude (the negative one of a pair) gets code −8, so a scale may be negative.
/// Codes are computed in `f32` from the reciprocal of the scale as it is stored, and ties go up.
///
/// A block that holds a NaN or an infinity gets a NaN scale, and −8 for its codes and zero point.
///
/// # Errors
/// [`Error::Length`] unless `x` matches the axis and the outputs have the sizes that `blocks` gives.
pub fn quantize<F: Float>(
    cpu: Cpu,
    x: &[F],
    blocks: Blocks,
    codes: &mut [u8],
    scales: &mut [F],
    mut zero_points: Option<&mut [u8]>,
) -> Result<(), Error> {
    blocks.check(x.len(), codes.len(), scales.len(), zero_points.as_deref().map(<[u8]>::len))?;
    codes.fill(0);
    zero_points.as_deref_mut().unwrap_or_default().fill(0);
    let (width, flip, symmetric) = (blocks.axis.inner(), blocks.flip(), zero_points.is_none());
    let (mut chosen, mut spread, mut stored) = (Lines::EMPTY, Lines::EMPTY, [F::zeroed(); GROUP]);
    let mut band = [[0; GROUP]; BAND];
    blocks.for_each_group(&mut |group| {
        let x = &x[group.start..];
        cpu.run(Choose { x, blocks, group, symmetric, scales: &mut stored, lines: &mut chosen });
        for block in 0..group.blocks {
            scales[group.scales.of(block)] = stored[block];
            if let Some(zero_points) = &mut zero_points {
                write_one(
                    chosen.zeros[block] as i8 - 8,
                    flip,
                    group.zero_points.of(block),
                    zero_points,
                );
            }
        }
        let place = |row: usize| blocks.code_places(group.row(row));
        if width == 1 {
            for (index, x) in x[..group.rows].chunks(GROUP).enumerate() {
                spread.spread(&chosen, blocks.len, index * GROUP, x.len());
                cpu.run(Round {
                    x,
                    stride: 0,
                    columns: x.len(),
                    lines: &spread,
                    out: &mut band[..1],
                });
                write_run(cpu, &band[0][..x.len()], flip, place(index * GROUP).first, codes);
            }
            return;
        }
        for first in (0..group.rows).step_by(BAND) {
            let (rows, columns) = (BAND.min(group.rows - first), group.blocks);
            cpu.run(Round {
                x: &x[first * width..],
                stride: width,
                columns,
                lines: &chosen,
                out: &mut band[..rows],
            });
            if blocks.layout == Layout::MatMulNBits {
                Band { codes: band.as_flattened(), stride: GROUP, rows, columns }.write_columns(
                    cpu,
                    place(first),
                    codes,
                );
            } else {
                for row in 0..rows {
                    write_run(cpu, &band[row][..columns], flip, place(first + row).first, codes);
                }
            }
        }
    });
    Ok(())
}

/// Finds a group's scales, their reciprocals, and its zero points plus 8.
struct Choose<'a, F> {
    x: &'a [F],
    blocks: Blocks,
    group: Group,
    symmetric: bool,
    scales: &'a mut [F; GROUP],
    lines: &'a mut Lines,
}

impl<F: Float> Kernel for Choose<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, blocks, group, symmetric, scales, lines } = self;
        let (lanes, width) = (simd.lanes::<f32>(), blocks.axis.inner());
        let (mut lows, mut highs) = ([1u32 << 31; GROUP], [0i32; GROUP]);
        if width == 1 {
            for (block, x) in (0..GROUP).zip(x[..group.rows].chunks(blocks.len)) {
                let mut seen = Extremes::zero(simd);
                simd.for_each_block(
                    x,
                    lanes,
                    #[inline(always)]
                    |_, x| seen = seen.with(simd.load_as(x, 0)),
                );
                lows[block] = seen.low.fold_lanes(Vector::max).first();
                highs[block] = seen.high.fold_lanes(Vector::max).first();
            }
        } else {
            for row in 0..group.rows {
                simd.for_each_block(
                    (&x[row * width..][..group.blocks], &mut lows[..], &mut highs[..]),
                    lanes,
                    #[inline(always)]
                    |_, (x, lows, highs)| {
                        let seen = Extremes { low: simd.load(lows, 0), high: simd.load(highs, 0) }
                            .with(simd.load_as(x, 0));
                        seen.low.store(lows, 0);
                        seen.high.store(highs, 0);
                    },
                );
            }
        }

        let (zero, last, infinity) = (simd.splat(0.0), simd.splat(15.0), simd.splat(f32::INFINITY));
        for index in 0..group.blocks.min(GROUP).div_ceil(lanes) {
            let at = index * lanes;
            let (low, high) =
                (simd.load(&lows, at).cast::<f32>(), simd.load(&highs, at).cast::<f32>());
            let is_finite = magnitude(low).max(high.cast()).lt(simd.splat(INFINITY)).cast();
            let (scale, zero_point) = if symmetric {
                (high.gt(-low).select(high, low) * simd.splat(-0.125), simd.splat(8.0))
            } else {
                let scale =
                    (high - low).lt(infinity).select((high - low) / last, high / last - low / last);
                let steps = (is_finite & scale.gt(zero)).select(-low / scale, zero);
                (scale, round_away(steps.min(last)).round_to_f32())
            };
            is_finite.select(scale, simd.splat(f32::NAN)).store_as(scales, at);
            let gain = simd.splat(1.0) / simd.load_as(scales, at);
            gain.abs().eq(infinity).select(zero, gain).store(&mut lines.factors, at);
            zero_point.store(&mut lines.zeros, at);
        }
    }
}

/// Writes a row of codes for each row of `out`.
struct Round<'a, F> {
    x: &'a [F],
    stride: usize,
    columns: usize,
    lines: &'a Lines,
    out: &'a mut [[i8; GROUP]],
}

impl<F: Float> Kernel for Round<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, stride, columns, lines, out } = self;
        let lanes = simd.lanes::<i8>();
        for (row, out) in out.iter_mut().enumerate() {
            simd.for_each_block(
                &x[row * stride..][..columns],
                lanes,
                #[inline(always)]
                |start, x| {
                    // The bound always holds; stating it removes the checks from the loads.
                    let start = start.min(GROUP - lanes);
                    let codes = quarters!(simd, |at| {
                        // Rows lie too far apart for the CPU to foresee the next group's.
                        simd.prefetch(x, GROUP + at);
                        let steps =
                            simd.load_as::<f32, F>(x, at) * simd.load(&lines.factors, start + at);
                        let code = steps + simd.load(&lines.zeros, start + at);
                        round_away(code.max(simd.splat(0.0)).min(simd.splat(15.0)))
                    });
                    (Vector::narrow(codes) - simd.splat(8)).store(out, start);
                },
            );
        }
    }
}
