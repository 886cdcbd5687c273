//! The formats and their sizes.

use crate::{Error, error::check_rows, float_bits::Minifloat};

/// The weights in a small block.
pub(super) const BLOCK: usize = 32;
/// Those in a large one, whose groups have small integers to multiply its scale by.
pub(super) const LARGE_BLOCK: usize = 256;

/// The elements of MXFP4: 0, ½, 1, 1½, 2, 3, 4 and 6.
pub(super) const E2M1: Minifloat = Minifloat { mantissa_bits: 1, bias: 1 };

/// How a block of 32 or 256 weights is stored, under ggml's name for it.
///
/// The first three have a scale, then their codes. With 4 bits, byte `j` of the codes holds weight
/// `j` in its low half and weight `j + 16` in its high half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(non_camel_case_types)]
pub enum Format {
    /// A little-endian `f16` scale, the largest magnitude over 127, and `i8` codes: 34 bytes.
    Q8_0,
    /// A little-endian `f16` scale, the first value of largest magnitude over −8, and 4-bit codes
    /// with zero point 8: 18 bytes.
    Q4_0,
    /// OCP's microscaling format: an E8M0 scale, 2^(⌊log₂ of the largest magnitude⌋ − 2) but at
    /// least 2⁻¹²⁷, and E2M1 codes: 17 bytes.
    ///
    /// Codes round ties to even, saturate and keep the sign of zero, as OCP's specification has it.
    /// ggml reads them alike, but its own encoder sends ties towards zero.
    Mxfp4,
    /// 32 codes of 4 bits, with a scale and an offset: 20 bytes.
    Q4_1,
    /// 32 codes of 5 bits, with a scale: 22 bytes.
    Q5_0,
    /// 32 codes of 5 bits, with a scale and an offset: 24 bytes.
    Q5_1,
    /// 32 codes for [`Levels::Iq4`](crate::Levels::Iq4), with a scale: 18 bytes.
    IQ4_NL,
    /// 256 such codes, with a scale for each 32: 136 bytes.
    IQ4_XS,
    /// 256 codes of 2 bits, with a scale and an offset for each 16: 84 bytes.
    Q2_K,
    /// 256 codes of 3 bits, with a scale for each 16: 110 bytes.
    Q3_K,
    /// 256 codes of 4 bits, with a scale and an offset for each 32: 144 bytes.
    Q4_K,
    /// 256 codes of 5 bits, with a scale and an offset for each 32: 176 bytes.
    Q5_K,
    /// 256 codes of 6 bits, with a scale for each 16: 210 bytes.
    Q6_K,
}

impl Format {
    /// The weights in a block.
    #[inline(always)]
    pub const fn block_len(self) -> usize {
        use Format::*;
        match self {
            Q8_0 | Q4_0 | Mxfp4 | Q4_1 | Q5_0 | Q5_1 | IQ4_NL => BLOCK,
            IQ4_XS | Q2_K | Q3_K | Q4_K | Q5_K | Q6_K => LARGE_BLOCK,
        }
    }

    /// The weights that share a [`Step`](crate::Step).
    #[inline(always)]
    pub const fn group_len(self) -> usize {
        if matches!(self, Self::Q2_K | Self::Q3_K | Self::Q6_K) { BLOCK / 2 } else { BLOCK }
    }

    /// The bytes that `len` weights take.
    ///
    /// # Errors
    /// [`Error::PartialRow`] unless they are whole blocks; [`Error::ShapeOverflow`].
    pub fn bytes_for(self, len: usize) -> Result<usize, Error> {
        check_rows(len, self.block_len())?;
        (len / self.block_len()).checked_mul(self.block_bytes()).ok_or(Error::ShapeOverflow)
    }

    /// The size of a block.
    #[inline(always)]
    pub const fn block_bytes(self) -> usize {
        match self {
            Self::Mxfp4 => 17,
            Self::Q4_0 | Self::IQ4_NL => 18,
            Self::Q4_1 => 20,
            Self::Q5_0 => 22,
            Self::Q5_1 => 24,
            Self::Q8_0 => 34,
            Self::Q2_K => 84,
            Self::Q3_K => 110,
            Self::IQ4_XS => 136,
            Self::Q4_K => 144,
            Self::Q5_K => 176,
            Self::Q6_K => 210,
        }
    }

    /// Whether it is one of the first three, which have kernels of their own.
    pub(super) const fn is_simple(self) -> bool {
        matches!(self, Self::Q8_0 | Self::Q4_0 | Self::Mxfp4)
    }

    /// Of a simple format.
    #[inline(always)]
    pub(super) const fn scale_bytes(self) -> usize {
        if matches!(self, Self::Mxfp4) { 1 } else { 2 }
    }

    /// Of a simple format.
    #[inline(always)]
    pub(super) const fn code_bytes(self) -> usize {
        if matches!(self, Self::Q8_0) { BLOCK } else { BLOCK / 2 }
    }

    /// The simple format with this discriminant, which serves as a const parameter.
    pub(super) const fn from_id(id: u8) -> Self {
        [Self::Q8_0, Self::Q4_0, Self::Mxfp4][id as usize]
    }
}
