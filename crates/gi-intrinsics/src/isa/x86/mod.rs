//! The x86 tiers, as one implementation that picks each instruction by register width.
//!
//! Every `unsafe` block here calls intrinsics, under one argument: an [`X86<L>`] is made only once
//! the CPU is known to have tier `L`, and each intrinsic stands in an arm that only tiers with its
//! instruction reach. The test run on emulated old CPUs checks the second half.

/// Calls the intrinsic for this tier's width, on arguments resized to its parameters.
macro_rules! by_width {
    ($xmm:expr, $ymm:expr, $zmm:expr; $($arg:expr),*) => {
        // SAFETY: see the module docs.
        unsafe {
            match const { size_of::<L::Reg>() } {
                16 => resize($xmm($(resize($arg)),*)),
                32 => resize($ymm($(resize($arg)),*)),
                _ => resize($zmm($(resize($arg)),*)),
            }
        }
    };
}

/// Calls one intrinsic, on arguments resized to its parameters.
macro_rules! call {
    ($intrinsic:expr; $($arg:expr),*) => {
        // SAFETY: see the module docs.
        unsafe { resize($intrinsic($(resize($arg)),*)) }
    };
}

#[cfg(target_os = "linux")]
pub(super) mod amx;
mod arithmetic;
mod cache;
mod convert;
mod detect;
mod masks;
mod products;
mod shuffle;
mod tiers;
mod wide_multiply;

use core::arch::x86_64::*;

pub(crate) use cache::streaming_threshold;
pub(crate) use tiers::Supported;
use tiers::{Tier, X86};
use wide_multiply::{pmuldq, pmulhuw};

use super::{Isa, Logic, Round, lanewise, memory, partial, resize};
use crate::{Backend, FloatLane, IntLane, Lane, Narrow, Product, Simd, Widen, lane::id::*};

impl<L: Tier> Simd for X86<L> {
    const BACKEND: Backend = L::BACKEND;
    const FUSED: bool = L::AVX2;
    const HAS_DOT: bool = L::VNNI;
    const HAS_LOOKUP: bool = L::VBMI;
    const PRODUCT: Product = if L::VNNI { Product::Quads } else { Product::Pairs };
}

// A trait has one `impl` block, so each file contributes its methods as a macro.
impl<L: Tier> Isa for X86<L> {
    type Reg = L::Reg;
    type Flags = L::Flags;

    arithmetic::methods!();
    convert::methods!();
    masks::methods!();
    products::methods!();
    shuffle::methods!();

    #[inline(always)]
    fn raw_load_partial(self, bytes: &[u8]) -> L::Reg {
        if const { !L::AVX512 } {
            let low: __m128i = match bytes.split_first_chunk::<16>() {
                Some((low, high)) if const { L::AVX2 } => {
                    return call!(_mm256_set_m128i; partial::load_128::<__m128i>(high), *low);
                }
                _ => partial::load_128(bytes),
            };
            return if const { L::AVX2 } {
                call!(_mm256_zextsi128_si256; low)
            } else {
                resize(low)
            };
        }
        // An empty slice may dangle, and suppressing the fault there takes tens of nanoseconds.
        if bytes.is_empty() {
            return self.raw_splat(0u8);
        }
        // SAFETY: the tier has AVX-512 BW, and masked-off bytes are neither read nor faulted on.
        resize(unsafe { _mm512_maskz_loadu_epi8(low_bits(bytes.len()), bytes.as_ptr().cast()) })
    }

    #[inline(always)]
    fn raw_store_partial(self, reg: L::Reg, bytes: &mut [u8]) {
        if const { !L::AVX512 } {
            let [mut rest, high]: [__m128i; 2] = resize(reg);
            let mut bytes = bytes;
            if const { L::AVX2 } && bytes.len() >= 16 {
                partial::store_128(rest, bytes);
                (rest, bytes) = (high, &mut bytes[16..]);
            }
            return partial::store_128(rest, bytes);
        }
        // SAFETY: the tier has AVX-512 BW, and masked-off bytes are neither written nor faulted on.
        unsafe {
            _mm512_mask_storeu_epi8(bytes.as_mut_ptr().cast(), low_bits(bytes.len()), resize(reg))
        }
    }

    #[inline(always)]
    unsafe fn raw_stream(self, reg: L::Reg, to: *mut L::Reg) {
        // SAFETY: see the module docs, and the caller's promises.
        unsafe {
            match const { size_of::<L::Reg>() } {
                16 => _mm_stream_si128(to.cast(), resize(reg)),
                32 => _mm256_stream_si256(to.cast(), resize(reg)),
                _ => _mm512_stream_si512(to.cast(), resize(reg)),
            }
        }
    }

    #[inline(always)]
    fn raw_end_streaming(self) {
        // SAFETY: every tier has SSE.
        unsafe { _mm_sfence() }
    }

    #[inline(always)]
    fn raw_prefetch(self, address: *const u8) {
        // SAFETY: every tier has SSE, and a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }

    #[inline(always)]
    fn raw_splat<T: Lane>(self, value: T) -> L::Reg {
        match T::ID {
            I8 | U8 => by_width!(_mm_set1_epi8, _mm256_set1_epi8, _mm512_set1_epi8; value),
            I16 | U16 => by_width!(_mm_set1_epi16, _mm256_set1_epi16, _mm512_set1_epi16; value),
            I32 | U32 => by_width!(_mm_set1_epi32, _mm256_set1_epi32, _mm512_set1_epi32; value),
            I64 | U64 => by_width!(_mm_set1_epi64x, _mm256_set1_epi64x, _mm512_set1_epi64; value),
            F32 => by_width!(_mm_set1_ps, _mm256_set1_ps, _mm512_set1_ps; value),
            _ => by_width!(_mm_set1_pd, _mm256_set1_pd, _mm512_set1_pd; value),
        }
    }
}

/// The lowest `count` bits, up to all 64.
#[inline(always)]
fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}
