//! ONNX's element types.

use std::fmt;
use std::ops::RangeInclusive;

macro_rules! elements {
    ($($variant:ident = $code:literal, $name:literal, $bits:literal;)*) => {
        /// The type of a tensor's elements. It is displayed as ONNX names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Element {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Element {
            pub(crate) fn from_code(code: impl Into<i64>) -> Self {
                match code.into() {
                    $($code => Self::$variant,)*
                    _ => Self::Undefined,
                }
            }

            /// The number that stands for it in a file.
            pub(crate) fn code(self) -> i32 {
                match self { $(Self::$variant => $code,)* }
            }

            /// The width of one element in a file, or 0 if it has none.
            pub(crate) fn bits(self) -> usize {
                match self { $(Self::$variant => $bits,)* }
            }
        }

        impl fmt::Display for Element {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $name,)* })
            }
        }
    };
}

elements! {
    Undefined = 0, "UNDEFINED", 0;
    F32 = 1, "FLOAT", 32;
    U8 = 2, "UINT8", 8;
    I8 = 3, "INT8", 8;
    U16 = 4, "UINT16", 16;
    I16 = 5, "INT16", 16;
    I32 = 6, "INT32", 32;
    I64 = 7, "INT64", 64;
    String = 8, "STRING", 0;
    Bool = 9, "BOOL", 8;
    F16 = 10, "FLOAT16", 16;
    F64 = 11, "DOUBLE", 64;
    U32 = 12, "UINT32", 32;
    U64 = 13, "UINT64", 64;
    Complex64 = 14, "COMPLEX64", 64;
    Complex128 = 15, "COMPLEX128", 128;
    Bf16 = 16, "BFLOAT16", 16;
    F8E4M3Fn = 17, "FLOAT8E4M3FN", 8;
    F8E4M3Fnuz = 18, "FLOAT8E4M3FNUZ", 8;
    F8E5M2 = 19, "FLOAT8E5M2", 8;
    F8E5M2Fnuz = 20, "FLOAT8E5M2FNUZ", 8;
    U4 = 21, "UINT4", 4;
    I4 = 22, "INT4", 4;
    F4E2M1 = 23, "FLOAT4E2M1", 4;
    F8E8M0 = 24, "FLOAT8E8M0", 8;
    U2 = 25, "UINT2", 2;
    I2 = 26, "INT2", 2;
    F6E2M3 = 27, "FLOAT6E2M3", 6;
    F6E3M2 = 28, "FLOAT6E3M2", 6;
}

impl Element {
    /// Whether this is f16, bf16, f32 or f64. All of them are fed and read as f32.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::Bf16 | Self::F64)
    }

    /// Whether this is an integer of any width, or a boolean.
    pub fn is_integer(self) -> bool {
        self.range().is_some()
    }

    /// The values of an integer type, as far as they fit in `i64`.
    pub(crate) fn range(self) -> Option<RangeInclusive<i64>> {
        let unused = 64usize.saturating_sub(self.bits());
        match self {
            Self::Bool => Some(0..=1),
            Self::U64 => Some(0..=i64::MAX),
            Self::U2 | Self::U4 | Self::U8 | Self::U16 | Self::U32 => {
                Some(0..=(u64::MAX >> unused) as i64)
            }
            Self::I2 | Self::I4 | Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                Some(i64::MIN >> unused..=i64::MAX >> unused)
            }
            _ => None,
        }
    }

    /// What a cast to this integer type makes of any integer: its low bits.
    pub(crate) fn wrap(self) -> impl Fn(i64) -> i64 + Copy {
        let unused = 64 - self.bits().clamp(1, 64);
        let is_signed = self.range().is_some_and(|range| *range.start() < 0);
        move |value| match self {
            Self::Bool => i64::from(value != 0),
            _ if is_signed => value << unused >> unused,
            _ => ((value as u64) << unused >> unused) as i64,
        }
    }
}
