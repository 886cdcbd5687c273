//! Floats to blocks.
//!
//! Sixteen blocks go together, so that their scales, with the divisions, take one lane each.

use gi_intrinsics::{Cpu, IntLane, Kernel, Simd, Vector, f16};

use super::format::{BLOCK, E2M1, Format};
use super::search::search;
use crate::{
    Error, Float,
    elementwise::{GRAIN, quarters},
    encode::rarely,
    error::check_len,
    float_bits::{Extremes, INFINITY, magnitude, round_away},
    widen,
};

const BLOCKS: usize = 16;

type Batch = [f32; BLOCKS * BLOCK];

/// Writes blocks of `format`.
///
/// Q8_0 and Q4_0 have the bytes that ggml's reference code gives on x86. So a scale beyond 65504
/// is stored as infinite, and one below 2⁻²⁵ as zero. The formats after MXFP4 get the scales that
/// [`search`] finds when all weights count alike.
///
/// A block that holds a NaN or an infinity gets a NaN scale (`0x7e00`, or `0xff` in MXFP4) and zero
/// bytes for its codes, and reads back as NaN throughout. ggml itself knows no NaN in MXFP4, and
/// reads such a block as zeros.
///
/// # Errors
/// Those of [`Format::bytes_for`] for `x`, and [`Error::Length`] unless `out` has that many bytes.
pub fn quantize<F: Float>(cpu: Cpu, x: &[F], format: Format, out: &mut [u8]) -> Result<(), Error> {
    check_len(format.bytes_for(x.len())?, out.len())?;
    if !format.is_simple() {
        return search(cpu, x, &[], format, out);
    }
    let bytes = format.block_bytes();
    cpu.for_each_part(out, GRAIN / BLOCK * bytes, |start, mut out| {
        let mut x = &x[start / bytes * BLOCK..][..out.len() / bytes * BLOCK];
        if const { size_of::<F>() == size_of::<f32>() } {
            let batches = bytemuck::cast_slice::<F, f32>(x).as_chunks().0;
            encode(cpu, batches, format, out);
            let done = batches.len() * BLOCKS;
            (x, out) = (&x[done * BLOCK..], &mut out[done * bytes..]);
        }
        for (x, out) in x.chunks(BLOCKS * BLOCK).zip(out.chunks_mut(BLOCKS * bytes)) {
            let mut batch = [[0.0; BLOCKS * BLOCK]];
            widen(cpu, x, &mut batch[0][..x.len()]).expect("the lengths are equal");
            encode(cpu, &batch, format, out);
        }
    });
    Ok(())
}

/// Writes as many blocks of a simple format as `out` has room for.
#[inline]
fn encode(cpu: Cpu, x: &[Batch], format: Format, out: &mut [u8]) {
    match format {
        Format::Q8_0 => cpu.run(Encode::<{ Format::Q8_0 as u8 }> { x, out }),
        Format::Q4_0 => cpu.run(Encode::<{ Format::Q4_0 as u8 }> { x, out }),
        _ => cpu.run(Encode::<{ Format::Mxfp4 as u8 }> { x, out }),
    }
}

struct Encode<'a, const FORMAT: u8> {
    x: &'a [Batch],
    out: &'a mut [u8],
}

impl<const FORMAT: u8> Kernel for Encode<'_, FORMAT> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let format = Self::FORMAT;
        let (head, tail) = (format.scale_bytes(), format.code_bytes());
        for (x, out) in self.x.iter().zip(self.out.chunks_mut(BLOCKS * (head + tail))) {
            let scales = Self::scales(simd, x);
            let mut codes = [0; BLOCKS * BLOCK];
            for index in 0..BLOCKS * tail / simd.lanes::<u8>() {
                let start = index * simd.lanes::<u8>();
                Self::codes(simd, x, &scales.gains, start).store(&mut codes, start);
            }
            for (block, out) in (0..BLOCKS).zip(out.chunks_exact_mut(head + tail)) {
                out[..head].copy_from_slice(&scales.stored[block].to_le_bytes()[..head]);
                out[head..].copy_from_slice(&codes[block * tail..][..tail]);
            }
            if scales.not_finite != 0 {
                rarely();
                write_nans(scales.not_finite, format, out);
            }
        }
    }
}

struct Scales {
    /// For MXFP4, the low byte counts.
    stored: [f16; BLOCKS],
    /// What each block's values are multiplied by.
    gains: [f32; BLOCKS],
    /// A bit for each block that holds a NaN or an infinity.
    not_finite: u64,
}

impl<const FORMAT: u8> Encode<'_, FORMAT> {
    const FORMAT: Format = Format::from_id(FORMAT);

    #[inline(always)]
    fn scales<S: Simd>(simd: S, x: &Batch) -> Scales {
        let (lanes, zero) = (simd.lanes::<f32>(), simd.splat(0.0));
        let mut scales = Scales { stored: [f16::ZERO; _], gains: [0.0; _], not_finite: 0 };
        for group in 0..BLOCKS / lanes {
            let first = group * lanes;
            let x = &x[first * BLOCK..][..lanes * BLOCK];
            let peak = if const { matches!(Self::FORMAT, Format::Q4_0) } {
                signed_peaks(simd, x)
            } else {
                peaks(simd, x)
            };
            scales.not_finite |= magnitude(peak).ge(simd.splat(INFINITY)).bits() << first;
            let gain = if const { matches!(Self::FORMAT, Format::Mxfp4) } {
                let exponent = (peak.cast::<i32>() >> 23).max(simd.splat(2)) - simd.splat(2);
                let stored = bytemuck::must_cast_slice_mut(&mut scales.stored);
                Vector::<i16, S>::narrow([exponent; 2]).store(stored, first);
                ((simd.splat(254) - exponent) << 23).cast()
            } else {
                let scale =
                    peak / simd.splat(if Self::FORMAT == Format::Q8_0 { 127.0 } else { -8.0 });
                scale.store_as(&mut scales.stored, first);
                scale.eq(zero).select(zero, simd.splat(1.0) / scale)
            };
            // Where the gain overflows, ggml's conversions give bytes of 0.
            let overflows = gain.abs().eq(simd.splat(f32::INFINITY));
            let gain =
                if Self::FORMAT == Format::Q8_0 { overflows.select(zero, gain) } else { gain };
            gain.store(&mut scales.gains, first);
        }
        scales
    }

    /// One vector of the batch's bytes of codes, from `start` on.
    #[inline(always)]
    fn codes<S: Simd>(simd: S, x: &Batch, gains: &[f32; BLOCKS], start: usize) -> Vector<u8, S> {
        let bytes = Self::FORMAT.code_bytes();
        let codes = quarters!(simd, |at| {
            let block = (start + at) / bytes;
            let (at, gain) = (block * BLOCK + (start + at) % bytes, simd.splat(gains[block]));
            simd.prefetch(x, at + 2 * x.len());
            if const { matches!(Self::FORMAT, Format::Q8_0) } {
                round_away(simd.load(x, at) * gain)
            } else {
                simd.prefetch(x, at + bytes + 2 * x.len());
                Self::nibble(simd.load(x, at) * gain)
                    | Self::nibble(simd.load(x, at + bytes) * gain) << 4
            }
        });
        if const { matches!(Self::FORMAT, Format::Q8_0) } {
            Vector::<i8, S>::narrow(codes).cast()
        } else {
            Vector::narrow(codes)
        }
    }

    #[inline(always)]
    fn nibble<S: Simd>(scaled: Vector<f32, S>) -> Vector<i32, S> {
        let simd = scaled.simd();
        if const { matches!(Self::FORMAT, Format::Mxfp4) } {
            let code = E2M1.encode(magnitude(scaled).min(simd.splat(6f32).cast()));
            code | (scaled.cast() >> 28) & simd.splat(8)
        } else {
            // The sum rounds as ggml's does, and the rest truncates it. An infinite gain gives a
            // negative code, which narrows to 0.
            round_away(scaled + simd.splat(8.5) - simd.splat(0.5)).min(simd.splat(15))
        }
    }
}

/// The largest magnitude in each block of `x`, which has as many as there are lanes.
#[inline(always)]
fn peaks<S: Simd>(simd: S, x: &[f32]) -> Vector<f32, S> {
    let lanes = simd.lanes::<f32>();
    let mut blocks = [simd.splat(0); BLOCKS];
    for block in 0..lanes {
        blocks[block] = magnitude(simd.load(x, block * BLOCK));
        for k in 1..BLOCK / lanes {
            blocks[block] = blocks[block].max(magnitude(simd.load(x, block * BLOCK + k * lanes)));
        }
    }
    greatest_of_each(blocks).cast()
}

/// As [`peaks`], with the sign of the first value that has it.
#[inline(always)]
fn signed_peaks<S: Simd>(simd: S, x: &[f32]) -> Vector<f32, S> {
    let lanes = simd.lanes::<f32>();
    let (mut lows, mut highs) = ([simd.splat(0); BLOCKS], [simd.splat(0); BLOCKS]);
    for block in 0..lanes {
        let first = simd.load(x, block * BLOCK);
        let mut seen = Extremes { low: first.cast(), high: first.cast() };
        for k in 1..BLOCK / lanes {
            seen = seen.with(simd.load(x, block * BLOCK + k * lanes));
        }
        (lows[block], highs[block]) = (seen.low, seen.high);
    }
    let zero = Extremes::zero(simd);
    let (low, high) =
        (greatest_of_each(lows).max(zero.low), greatest_of_each(highs).max(zero.high));
    let depth = magnitude(low.cast());
    let peaks = depth.gt(high).select(low.cast(), high).cast();
    let mut ties = (depth.eq(high) & high.gt(zero.high)).bits();
    if ties == 0 {
        return peaks;
    }
    rarely();
    let mut settled = [0.0f32; BLOCKS];
    peaks.store(&mut settled, 0);
    while ties != 0 {
        let block = ties.trailing_zeros() as usize;
        let first = x[block * BLOCK..][..BLOCK].iter().find(|x| x.abs() == settled[block]);
        settled[block] = *first.unwrap_or(&f32::NAN);
        ties &= ties - 1;
    }
    simd.load(&settled, 0)
}

/// Lane `i` is the greatest lane of `vectors[i]`.
#[inline(always)]
fn greatest_of_each<T: IntLane, S: Simd>(mut vectors: [Vector<T, S>; BLOCKS]) -> Vector<T, S> {
    let lanes = vectors[0].simd().lanes::<T>();
    // Spelt out, so that the vectors stay in registers.
    macro_rules! halve {
        ($($half:literal)*) => {$(
            if $half < lanes {
                for i in 0..$half {
                    let [low, high] = vectors[i].interleave(vectors[i + $half]);
                    vectors[i] = low.max(high);
                }
            }
        )*};
    }
    halve!(8 4 2 1);
    vectors[0]
}

fn write_nans(blocks: u64, format: Format, out: &mut [u8]) {
    let nan: &[u8] = if format == Format::Mxfp4 { &[0xff] } else { &[0x00, 0x7e] };
    for (block, out) in out.chunks_exact_mut(format.block_bytes()).enumerate() {
        if blocks >> block & 1 == 1 {
            out.fill(0);
            out[..nan.len()].copy_from_slice(nan);
        }
    }
}
