//! Blocks to floats.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector, f16};

use super::codes::Restore;
use super::format::{BLOCK, E2M1, Format};
use super::layout::Layout;
use crate::{
    Error, Float,
    elementwise::GRAIN,
    error::check_len,
    streaming::{can_stream, is_worth_streaming},
};

/// Each code's value times its block's scale, in `f32` as ggml computes it, rounded to `F`.
///
/// # Errors
/// Those of [`Format::bytes_for`] for `out`, and [`Error::Length`] unless `x` has that many bytes.
pub fn dequantize<F: Float>(
    cpu: Cpu,
    x: &[u8],
    format: Format,
    out: &mut [F],
) -> Result<(), Error> {
    check_len(format.bytes_for(out.len())?, x.len())?;
    let layout = if format.is_simple() { None } else { Some(Layout::of(format)?) };
    let streams = is_worth_streaming(cpu, x.len(), out);
    cpu.for_each_part(out, GRAIN, |start, out| {
        let x = &x[start / format.block_len() * format.block_bytes()..];
        match layout {
            None => cpu.run(Decode { x, format, streams, out: out.as_chunks_mut().0 }),
            Some(layout) => cpu.run(Restore { blocks: x, layout, out }),
        }
    });
    Ok(())
}

struct Decode<'a, F> {
    x: &'a [u8],
    format: Format,
    streams: bool,
    out: &'a mut [[F; BLOCK]],
}

impl<F: Float> Kernel for Decode<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, format, streams, out } = self;
        let bytes = format.block_bytes();
        if const { can_stream(S::BACKEND) } && streams {
            return simd.stream(
                out,
                #[inline(always)]
                |index| {
                    let mut values = [F::zeroed(); BLOCK];
                    decode(simd, &x[index * bytes..][..bytes], format, &mut values);
                    values
                },
            );
        }
        for (block, out) in x.chunks_exact(bytes).zip(out) {
            decode(simd, block, format, out);
        }
    }
}

#[inline(always)]
fn decode<F: Float, S: Simd>(simd: S, block: &[u8], format: Format, out: &mut [F; BLOCK]) {
    let lanes = simd.lanes::<f32>();
    let scale = if format == Format::Mxfp4 {
        simd.splat(power_of_two(block[0]))
    } else {
        simd.load_as(&[f16::from_le_bytes([block[0], block[1]]); 16], 0)
    };
    let codes = &block[format.scale_bytes()..];
    if format == Format::Q8_0 {
        let codes: &[i8] = bytemuck::must_cast_slice(&codes[..BLOCK]);
        for k in 0..BLOCK / lanes {
            (simd.load_as(codes, k * lanes) * scale).store_as(out, k * lanes);
        }
        return;
    }
    for k in 0..BLOCK / 2 / lanes {
        let bytes = simd.load_as::<i32, u8>(&codes[..BLOCK / 2], k * lanes);
        (value(bytes & simd.splat(15), format) * scale).store_as(out, k * lanes);
        (value(bytes >> 4, format) * scale).store_as(out, BLOCK / 2 + k * lanes);
    }
}

#[inline(always)]
fn value<S: Simd>(code: Vector<i32, S>, format: Format) -> Vector<f32, S> {
    let simd = code.simd();
    if format == Format::Mxfp4 {
        (E2M1.decode(code & simd.splat(7)) | (code >> 3) << 31).cast()
    } else {
        (code - simd.splat(8)).round_to_f32()
    }
}

/// The value of an E8M0 scale.
#[inline(always)]
fn power_of_two(code: u8) -> f32 {
    match code {
        0 => f32::MIN_POSITIVE / 2.0,
        u8::MAX => f32::NAN,
        _ => f32::from_bits(u32::from(code) << 23),
    }
}
