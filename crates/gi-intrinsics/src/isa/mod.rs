//! The back ends. Each implements [`Isa`] on one untyped register.

mod instructions;
mod lanewise;
pub(crate) mod memory;
mod partial;
mod resize;
mod scalar;

pub(crate) use instructions::{Isa, Logic, Round};
pub(crate) use resize::resize;

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) use x86::{Supported, streaming_threshold};

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
#[inline]
pub(crate) fn streaming_threshold() -> Option<usize> {
    None
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2", target_os = "linux"))]
pub(crate) use x86::amx::Amx;
#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2", target_os = "linux")))]
mod no_amx;
#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2", target_os = "linux")))]
pub(crate) use no_amx::Amx;

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod arm;
#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
pub(crate) use arm::Supported;

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
mod wasm;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
pub(crate) use wasm::Supported;

#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"),
    all(target_arch = "wasm32", target_feature = "simd128")
)))]
pub(crate) use no_vectors::Supported;
#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"),
    all(target_arch = "wasm32", target_feature = "simd128")
)))]
mod no_vectors;
