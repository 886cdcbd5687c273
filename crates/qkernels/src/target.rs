//! What kind of device the crate, or a kernel, is compiled for.

use gi_intrinsics::{Backend, Simd};

/// Whether the back end has no vector registers, so that a plain loop is smaller and faster.
pub(crate) const fn is_plain<S: Simd>() -> bool {
    matches!(S::BACKEND, Backend::Scalar)
}

/// Arm widens and unzips a register in one instruction, where x86 does better to widen as it loads.
pub(crate) const fn is_arm<S: Simd>() -> bool {
    matches!(S::BACKEND, Backend::Neon | Backend::Dotprod | Backend::I8mm)
}

/// Whether it is one of x86's vector back ends.
pub(crate) const fn is_x86<S: Simd>() -> bool {
    matches!(S::BACKEND, Backend::Sse2 | Backend::Sse42 | Backend::Avx2 | Backend::Avx512)
}

/// Bare metal without a vector back end. Flash and stack are scarce there.
pub(crate) const IS_MICROCONTROLLER: bool = cfg!(all(
    target_os = "none",
    not(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "wasm32"))
));

/// A size of working memory, which is on the stack.
pub(crate) struct BySystem {
    pub(crate) hosted: usize,
    pub(crate) bare_metal: usize,
    pub(crate) microcontroller: usize,
}

impl BySystem {
    pub(crate) const fn here(self) -> usize {
        if IS_MICROCONTROLLER {
            self.microcontroller
        } else if cfg!(target_os = "none") {
            self.bare_metal
        } else {
            self.hosted
        }
    }
}
