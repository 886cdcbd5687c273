//! Goes between values and the codes of any format, under scales that are already there.

use gi_intrinsics::{Cpu, Kernel, MAX_VECTOR_BYTES, Simd, Vector};

use super::format::{BLOCK, Format, LARGE_BLOCK};
use super::header::Header;
use super::layout::{Layout, Plane};
use crate::elementwise::GRAIN;
use crate::error::check_len;
use crate::levels::{IQ4, gain, of_nearest_iq4};
use crate::{Error, Float, Levels};

const COUNTING: [i8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// Gives each value its nearest code under the scales that `blocks` already hold.
///
/// # Errors
/// [`Error::FixedScales`] for MXFP4; those of [`Format::bytes_for`] for `x`; [`Error::Length`]
/// unless `blocks` has that many bytes.
pub fn recode(cpu: Cpu, x: &[f32], format: Format, blocks: &mut [u8]) -> Result<(), Error> {
    let layout = Layout::of(format)?;
    check_len(format.bytes_for(x.len())?, blocks.len())?;
    cpu.for_each_part(blocks, format.bytes_for(GRAIN)?, |start, blocks| {
        let x = &x[start / format.block_bytes() * format.block_len()..];
        cpu.run(Recode { x, layout, blocks });
    });
    Ok(())
}

/// Writes the codes of all `blocks`, from the start of `x`.
pub(super) struct Recode<'a> {
    pub(super) x: &'a [f32],
    pub(super) layout: Layout,
    pub(super) blocks: &'a mut [u8],
}

impl Kernel for Recode<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, layout, blocks } = self;
        let (len, group_len) = (layout.format.block_len(), layout.format.group_len());
        // Each store writes a whole vector, of which the next one overwrites the rest.
        let mut codes = [0; LARGE_BLOCK + MAX_VECTOR_BYTES];
        for (block, x) in blocks.chunks_mut(layout.format.block_bytes()).zip(x.chunks(len)) {
            let header = Header::read(layout, block);
            if header.unit.scale.is_nan() {
                continue;
            }
            for group in 0..layout.groups() {
                let step = header.step(group);
                let (offset, gain) = (simd.splat(step.offset), gain(simd.splat(step.scale)));
                for at in (group * group_len..(group + 1) * group_len).step_by(simd.lanes::<f32>())
                {
                    let code = nearest_code((simd.load(x, at) + offset) * gain, layout);
                    Vector::<u8, S>::narrow([code; 4]).store(&mut codes, at);
                }
            }
            for &plane in layout.codes {
                pack(simd, &codes[..len], plane, block);
            }
        }
    }
}

#[inline(always)]
fn nearest_code<S: Simd>(level: Vector<f32, S>, layout: Layout) -> Vector<i32, S> {
    let simd = level.simd();
    match layout.levels {
        Levels::Iq4 => of_nearest_iq4(level, COUNTING).round_to_i32(),
        levels => {
            (levels.nearest(level).round_to_i32() + simd.splat(layout.zero)) & simd.splat(255)
        }
    }
}

#[inline(always)]
fn pack<S: Simd>(simd: S, codes: &[u8], plane: Plane, block: &mut [u8]) {
    let (lanes, mask) = (simd.lanes::<u8>(), simd.splat(plane.mask()));
    if plane.run == 1 {
        // One bit of each of a small block's codes, as a word.
        let mut word = 0;
        for at in (0..BLOCK).step_by(lanes) {
            word |= (simd.load(codes, at) >> plane.lowest & mask).eq(mask).bits() << at;
        }
        return block[plane.at..][..4].copy_from_slice(&(word as u32).to_le_bytes());
    }
    let runs = 8 / plane.bits as usize;
    let outs = block[plane.at..].chunks_mut(plane.run);
    for (codes, out) in codes.chunks(runs * plane.run).zip(outs) {
        for at in (0..plane.run).step_by(lanes) {
            let mut bytes = simd.splat(0);
            for run in 0..runs {
                let bits = simd.load(codes, run * plane.run + at) >> plane.lowest & mask;
                bytes |= bits << (run as u32 * plane.bits);
            }
            bytes.store(out, at);
        }
    }
}

/// Fills `out` with the values of the first `blocks`.
pub(super) struct Restore<'a, F> {
    pub(super) blocks: &'a [u8],
    pub(super) layout: Layout,
    pub(super) out: &'a mut [F],
}

impl<F: Float> Kernel for Restore<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { blocks, layout, out } = self;
        let (len, group_len) = (layout.format.block_len(), layout.format.group_len());
        for (block, out) in blocks.chunks(layout.format.block_bytes()).zip(out.chunks_mut(len)) {
            let header = Header::read(layout, block);
            for group in 0..layout.groups() {
                let step = header.step(group);
                for at in (group * group_len..(group + 1) * group_len).step_by(simd.lanes::<f32>())
                {
                    let mut code = simd.splat(0);
                    for &plane in layout.codes {
                        code |= unpack(simd, block, plane, at) << plane.lowest;
                    }
                    let scaled = level(code, layout) * simd.splat(step.scale);
                    (scaled - simd.splat(step.offset)).store_as(out, at);
                }
            }
        }
    }
}

/// A plane's bits of the codes from `at` on.
#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8], plane: Plane, at: usize) -> Vector<i32, S> {
    let shifted = if plane.run == 1 {
        let word: i32 = bytemuck::pod_read_unaligned(&block[plane.at..][..4]);
        simd.splat(i32::from_le(word) >> at) >> simd.load_as::<i32, i8>(&COUNTING, 0)
    } else {
        let (byte, shift) = plane.place(at);
        simd.load_as::<i32, u8>(block, byte) >> shift
    };
    shifted & simd.splat(plane.mask().into())
}

#[inline(always)]
fn level<S: Simd>(code: Vector<i32, S>, layout: Layout) -> Vector<f32, S> {
    let level = match layout.levels {
        // The lookup works on bytes. The shifts keep each lane's lowest, with its sign.
        Levels::Iq4 => code.cast::<u8>().lookup(bytemuck::must_cast(IQ4)).cast() << 24 >> 24,
        _ => code - code.simd().splat(layout.zero),
    };
    level.round_to_f32()
}
