//! The back ends by name.

use core::{fmt, str::FromStr};

/// An instruction set that kernels are compiled for.
///
/// It prints and parses as `scalar`, `sse2`, `sse4.2`, `avx2`, `avx512`, `neon`, `dotprod`, `i8mm` or
/// `simd128`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Plain Rust on 16-byte arrays, for any target.
    Scalar,
    /// 128 bits, on every x86-64 CPU.
    Sse2,
    /// 128 bits, with SSSE3, SSE4.1, SSE4.2 and POPCNT.
    Sse42,
    /// 256 bits, with AVX2, FMA and F16C.
    Avx2,
    /// 512 bits, with AVX-512 F, BW, DQ and VL.
    Avx512,
    /// 128 bits, on little-endian AArch64.
    Neon,
    /// NEON with the dot product instructions: Cortex-A55, A75 and later.
    Dotprod,
    /// NEON with those and the matrix instructions: Cortex-A510, A710, Apple's M2 and later.
    I8mm,
    /// 128 bits, in WebAssembly that is compiled with `-Ctarget-feature=+simd128`.
    Simd128,
}

impl Backend {
    /// Every back end, whether this CPU has it or not; slowest first within an architecture.
    pub const ALL: &[Self] = &[
        Self::Scalar,
        Self::Sse2,
        Self::Sse42,
        Self::Avx2,
        Self::Avx512,
        Self::Neon,
        Self::Dotprod,
        Self::I8mm,
        Self::Simd128,
    ];

    /// The name that it prints and parses as.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Sse2 => "sse2",
            Self::Sse42 => "sse4.2",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
            Self::Dotprod => "dotprod",
            Self::I8mm => "i8mm",
            Self::Simd128 => "simd128",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut all = Self::ALL.iter().copied();
        all.find(|backend| backend.name().eq_ignore_ascii_case(name)).ok_or(Error::UnknownBackend)
    }
}

/// Why a back end cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not the name of a back end.
    #[error(
        "unknown back end: expected scalar, sse2, sse4.2, avx2, avx512, neon, dotprod, i8mm or simd128"
    )]
    UnknownBackend,
    /// This CPU, or its operating system, lacks the back end's instructions.
    #[error("this CPU does not support the {0} back end")]
    Unsupported(Backend),
}
