//! The types of stored values.

use std::fmt;

use safetensors::Dtype;

/// The type of an array's values: any that safetensors has. It displays as safetensors spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element(pub(crate) Dtype);

/// What can be done with an [`Element`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// f16, bf16, f32 or f64.
    Float,
    /// Signed or unsigned, of 8 to 64 bits.
    Integer,
    /// One byte each.
    Boolean,
    /// Complex numbers and floats of 8 bits or fewer, which are read only as bytes.
    Other,
}

impl Element {
    /// `f32`.
    pub const F32: Self = Self(Dtype::F32);
    /// `f16`.
    pub const F16: Self = Self(Dtype::F16);
    /// `bf16`.
    pub const BF16: Self = Self(Dtype::BF16);
    /// The 8-bit float with 4 bits of exponent.
    pub const F8_E4M3: Self = Self(Dtype::F8_E4M3);
    /// `i64`.
    pub const I64: Self = Self(Dtype::I64);
    /// `i32`.
    pub const I32: Self = Self(Dtype::I32);
    /// `i8`.
    pub const I8: Self = Self(Dtype::I8);
    /// `u8`.
    pub const U8: Self = Self(Dtype::U8);
    /// `bool`.
    pub const BOOL: Self = Self(Dtype::BOOL);

    /// The size of one value.
    pub fn bits(self) -> usize {
        self.0.bitsize()
    }

    /// What can be done with it.
    pub fn kind(self) -> Kind {
        use Dtype::*;
        match self.0 {
            F16 | BF16 | F32 | F64 => Kind::Float,
            I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 => Kind::Integer,
            BOOL => Kind::Boolean,
            _ => Kind::Other,
        }
    }

    pub(crate) fn bytes_of(self, shape: &[usize]) -> usize {
        (shape.iter().product::<usize>() as u128 * self.bits() as u128 / 8) as usize
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
