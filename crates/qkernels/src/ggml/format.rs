//! The formats and their sizes.

use crate::{Error, error::check_rows, float_bits::Minifloat};

/// The weights in a block.
pub(super) const BLOCK: usize = 32;

/// The elements of MXFP4: 0, ½, 1, 1½, 2, 3, 4 and 6.
pub(super) const E2M1: Minifloat = Minifloat { mantissa_bits: 1, bias: 1 };

/// How 32 weights are stored: a scale, then their codes. With 4 bits, byte `j` of the codes holds
/// weight `j` in its low half and weight `j + 16` in its high half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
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
}

impl Format {
    /// The bytes that `len` weights take.
    ///
    /// # Errors
    /// [`Error::PartialRow`] unless `len` is a multiple of 32; [`Error::ShapeOverflow`].
    pub fn bytes_for(self, len: usize) -> Result<usize, Error> {
        check_rows(len, BLOCK)?;
        (len / BLOCK).checked_mul(self.block_bytes()).ok_or(Error::ShapeOverflow)
    }

    #[inline(always)]
    pub(super) const fn scale_bytes(self) -> usize {
        if matches!(self, Self::Mxfp4) { 1 } else { 2 }
    }

    #[inline(always)]
    pub(super) const fn code_bytes(self) -> usize {
        if matches!(self, Self::Q8_0) { BLOCK } else { BLOCK / 2 }
    }

    #[inline(always)]
    pub(super) const fn block_bytes(self) -> usize {
        self.scale_bytes() + self.code_bytes()
    }

    /// The format with this discriminant, which serves as a const parameter.
    pub(super) const fn from_id(id: u8) -> Self {
        [Self::Q8_0, Self::Q4_0, Self::Mxfp4][id as usize]
    }
}
