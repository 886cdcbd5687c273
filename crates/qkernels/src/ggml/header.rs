//! Reads and writes the scales and offsets of a block.

use gi_intrinsics::f16;

use super::format::Format;
use super::layout::{Layout, Multipliers};
use crate::error::{check_len, check_rows};
use crate::{Error, Step};

/// The most groups in a block.
pub(super) const GROUPS: usize = 16;
/// Where the twelve bytes of [`Multipliers::SixBits`] start.
const SIX_BITS_AT: usize = 4;
/// What [`Multipliers::Signed`] are stored with.
const SIGNED_ZERO: i8 = 32;

/// The step of each [group](Format::group_len) of these blocks, in order.
///
/// # Errors
/// [`Error::FixedScales`] for MXFP4; [`Error::PartialRow`] unless `blocks` are whole;
/// [`Error::Length`] unless `out` has a place for each group.
pub fn steps(blocks: &[u8], format: Format, out: &mut [Step]) -> Result<(), Error> {
    let layout = Layout::of(format)?;
    check_rows(blocks.len(), format.block_bytes())?;
    check_len(blocks.len() / format.block_bytes() * layout.groups(), out.len())?;
    for (block, out) in blocks.chunks(format.block_bytes()).zip(out.chunks_mut(layout.groups())) {
        let header = Header::read(layout, block);
        for (group, step) in out.iter_mut().enumerate() {
            *step = header.step(group);
        }
    }
    Ok(())
}

pub(super) struct Header {
    /// Both are values of `f16`.
    pub(super) unit: Step,
    /// What each group multiplies them by.
    pub(super) scales: [i8; GROUPS],
    pub(super) offsets: [i8; GROUPS],
}

impl Header {
    /// That of a block which is one group.
    #[inline(always)]
    pub(super) fn plain(unit: Step) -> Self {
        Self { unit, scales: [1; GROUPS], offsets: [1; GROUPS] }
    }

    #[inline(always)]
    pub(super) fn step(&self, group: usize) -> Step {
        Step {
            scale: self.unit.scale * f32::from(self.scales[group]),
            offset: self.unit.offset * f32::from(self.offsets[group]),
        }
    }

    pub(super) fn read(layout: Layout, block: &[u8]) -> Self {
        let half = |at: usize| f16::from_le_bytes([block[at], block[at + 1]]).to_f32_const();
        let offset = match layout.has_offset {
            true => half(layout.scale_at + 2) * offset_sign(layout),
            false => 0.0,
        };
        let mut header = Self::plain(Step { scale: half(layout.scale_at), offset });
        for group in 0..layout.groups() {
            let (scale, offset) = (&mut header.scales[group], &mut header.offsets[group]);
            match layout.multipliers {
                Multipliers::None => {}
                Multipliers::Bytes(at) => *scale = block[at + group] as i8,
                Multipliers::Signed(planes) => {
                    *scale = -SIGNED_ZERO;
                    for plane in planes {
                        let (byte, shift) = plane.place(group);
                        *scale += ((block[byte] >> shift & plane.mask()) << plane.lowest) as i8;
                    }
                }
                Multipliers::Nibbles => {
                    *scale = (block[group] & 15) as i8;
                    *offset = (block[group] >> 4) as i8;
                }
                Multipliers::SixBits => {
                    *scale = read_six_bits(&block[SIX_BITS_AT..], group, 0);
                    *offset = read_six_bits(&block[SIX_BITS_AT..], group, 1);
                }
            }
        }
        header
    }

    /// Sets the codes to zero.
    pub(super) fn write(&self, layout: Layout, block: &mut [u8]) {
        let half = |value: f32| f16::from_f32_const(value).to_le_bytes();
        block.fill(0);
        block[layout.scale_at..][..2].copy_from_slice(&half(self.unit.scale));
        if layout.has_offset {
            let stored = half(self.unit.offset * offset_sign(layout));
            block[layout.scale_at + 2..][..2].copy_from_slice(&stored);
        }
        for group in 0..layout.groups() {
            let (scale, offset) = (self.scales[group] as u8, self.offsets[group] as u8);
            match layout.multipliers {
                Multipliers::None => {}
                Multipliers::Bytes(at) => block[at + group] = scale,
                Multipliers::Signed(planes) => {
                    let stored = scale.wrapping_add_signed(SIGNED_ZERO);
                    for plane in planes {
                        let (byte, shift) = plane.place(group);
                        block[byte] |= (stored >> plane.lowest & plane.mask()) << shift;
                    }
                }
                Multipliers::Nibbles => block[group] = scale | offset << 4,
                Multipliers::SixBits => {
                    write_six_bits(&mut block[SIX_BITS_AT..], group, 0, scale);
                    write_six_bits(&mut block[SIX_BITS_AT..], group, 1, offset);
                }
            }
        }
    }
}

/// Small blocks store what is added, and large ones what is taken away.
fn offset_sign(layout: Layout) -> f32 {
    if layout.groups() == 1 { -1.0 } else { 1.0 }
}

/// `kind` is 0 for a scale and 1 for an offset. The first four groups have a byte for each kind.
/// The others have a nibble of the last four bytes, and the two bits that are spare in those bytes.
fn read_six_bits(bytes: &[u8], group: usize, kind: usize) -> i8 {
    let shared = bytes[4 * kind + group % 4];
    match group {
        0..4 => (shared & 63) as i8,
        _ => (bytes[4 + group] >> (4 * kind) & 15 | shared >> 6 << 4) as i8,
    }
}

fn write_six_bits(bytes: &mut [u8], group: usize, kind: usize, value: u8) {
    if group < 4 {
        bytes[4 * kind + group] |= value;
    } else {
        bytes[4 + group] |= (value & 15) << (4 * kind);
        bytes[4 * kind + group % 4] |= value >> 4 << 6;
    }
}
