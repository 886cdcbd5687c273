//! Where each format keeps what, in a block's bytes.

use super::format::Format;
use crate::{Error, Levels};

/// Some bits of each of a list of numbers. `run` bytes hold the first `run` numbers in their lowest
/// bits, the next `run` above those, and so on until they are full. Then the next bytes begin.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    /// Its first byte.
    pub(super) at: usize,
    /// How many bits of each number: 1, 2, 4 or 8.
    pub(super) bits: u32,
    /// A power of two.
    pub(super) run: usize,
    /// The lowest of those bits, in the number.
    pub(super) lowest: u32,
}

impl Plane {
    const fn low(at: usize, bits: u32, run: usize) -> Self {
        Self { at, bits, run, lowest: 0 }
    }

    /// The plane with the next higher bits.
    const fn then(self, at: usize, bits: u32, run: usize) -> [Self; 2] {
        [self, Self { at, bits, run, lowest: self.bits }]
    }

    /// The byte that holds number `index`, and by how much it is shifted there.
    #[inline(always)]
    pub(super) fn place(self, index: usize) -> (usize, u32) {
        let runs = index >> self.run.trailing_zeros();
        let bit = runs * self.bits as usize;
        (self.at + bit / 8 * self.run + (index & (self.run - 1)), bit as u32 % 8)
    }

    #[inline(always)]
    pub(super) fn mask(self) -> u8 {
        u8::MAX >> (8 - self.bits)
    }
}

/// The small integers by which each group multiplies its block's scale, and its offset.
#[derive(Clone, Copy)]
pub(super) enum Multipliers {
    /// The block is one group.
    None,
    /// Signed bytes for the scales, from this byte on.
    Bytes(usize),
    /// Six bits for each scale, stored with 32 added.
    Signed(&'static [Plane]),
    /// The first sixteen bytes, with a scale in each low half and an offset in the high one.
    Nibbles,
    /// Six bits for each scale and each offset, in twelve bytes after the block's own two.
    SixBits,
}

impl Multipliers {
    /// The least and the greatest.
    #[inline(always)]
    pub(super) fn ends(self) -> (f32, f32) {
        match self {
            Self::None => (1.0, 1.0),
            Self::Bytes(_) => (-128.0, 127.0),
            Self::Signed(_) => (-32.0, 31.0),
            Self::Nibbles => (0.0, 15.0),
            Self::SixBits => (0.0, 63.0),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) format: Format,
    pub(super) levels: Levels,
    /// What is added to an integer level to make its code.
    pub(super) zero: i32,
    /// The byte at which the `f16` scale starts.
    pub(super) scale_at: usize,
    /// Whether an `f16` offset follows it.
    pub(super) has_offset: bool,
    pub(super) multipliers: Multipliers,
    pub(super) codes: &'static [Plane],
}

impl Layout {
    pub(super) fn of(format: Format) -> Result<Self, Error> {
        use Format::*;
        let (least, greatest) = match format {
            Mxfp4 => return Err(Error::FixedScales),
            // Kernels that move signs between their factors cannot take −128.
            Q8_0 => (-127, 127),
            Q2_K => (0, 3),
            Q3_K => (-4, 3),
            Q4_0 => (-8, 7),
            Q4_1 | Q4_K | IQ4_NL | IQ4_XS => (0, 15),
            Q5_0 => (-16, 15),
            Q5_1 | Q5_K => (0, 31),
            Q6_K => (-32, 31),
        };
        let levels = match format {
            IQ4_NL | IQ4_XS => Levels::Iq4,
            _ => Levels::Integers { least, greatest },
        };
        let scale_at = match format {
            Q2_K => 80,
            Q3_K => 108,
            Q6_K => 208,
            _ => 0,
        };
        Ok(Self {
            format,
            levels,
            zero: if format == Q8_0 { 0 } else { -i32::from(least) },
            scale_at,
            has_offset: matches!(format, Q4_1 | Q5_1 | Q2_K | Q4_K | Q5_K),
            multipliers: multipliers(format),
            codes: code_planes(format),
        })
    }

    #[inline(always)]
    pub(super) fn groups(self) -> usize {
        self.format.block_len() / self.format.group_len()
    }
}

fn multipliers(format: Format) -> Multipliers {
    match format {
        Format::IQ4_XS => Multipliers::Signed(&const { Plane::low(4, 4, 1).then(2, 2, 1) }),
        Format::Q2_K => Multipliers::Nibbles,
        Format::Q3_K => Multipliers::Signed(&const { Plane::low(96, 4, 8).then(104, 2, 4) }),
        Format::Q4_K | Format::Q5_K => Multipliers::SixBits,
        Format::Q6_K => Multipliers::Bytes(192),
        _ => Multipliers::None,
    }
}

fn code_planes(format: Format) -> &'static [Plane] {
    match format {
        Format::Q8_0 => &const { [Plane::low(2, 8, 32)] },
        Format::Mxfp4 => &const { [Plane::low(1, 4, 16)] },
        Format::Q4_0 | Format::IQ4_NL => &const { [Plane::low(2, 4, 16)] },
        Format::Q4_1 => &const { [Plane::low(4, 4, 16)] },
        Format::Q5_0 => &const { Plane::low(6, 4, 16).then(2, 1, 1) },
        Format::Q5_1 => &const { Plane::low(8, 4, 16).then(4, 1, 1) },
        Format::IQ4_XS => &const { [Plane::low(8, 4, 16)] },
        Format::Q2_K => &const { [Plane::low(16, 2, 32)] },
        Format::Q3_K => &const { Plane::low(32, 2, 32).then(0, 1, 32) },
        Format::Q4_K => &const { [Plane::low(16, 4, 32)] },
        Format::Q5_K => &const { Plane::low(48, 4, 32).then(16, 1, 32) },
        Format::Q6_K => &const { Plane::low(0, 4, 64).then(128, 2, 32) },
    }
}

impl Format {
    /// What its codes stand for.
    ///
    /// # Errors
    /// [`Error::FixedScales`] for MXFP4.
    pub fn levels(self) -> Result<Levels, Error> {
        Ok(Layout::of(self)?.levels)
    }
}
