//! Which x86 tier this CPU and its operating system support.

use core::{
    arch::x86_64::{__cpuid, __cpuid_count, _xgetbv},
    sync::atomic::{AtomicU8, Ordering},
};

use crate::Backend;

/// An index into `Backend::ALL`. CPUID takes microseconds in a virtual machine.
static CACHE: AtomicU8 = AtomicU8::new(u8::MAX);

#[inline]
pub(crate) fn best() -> Backend {
    Backend::ALL
        .get(usize::from(CACHE.load(Ordering::Relaxed)))
        .copied()
        .unwrap_or_else(ask_and_cache)
}

#[cold]
fn ask_and_cache() -> Backend {
    let backend = ask();
    CACHE.store(backend as u8, Ordering::Relaxed);
    backend
}

fn ask() -> Backend {
    // Leaf 1, ECX: SSE3, SSSE3, SSE4.1, SSE4.2 and POPCNT; then FMA, XSAVE, OSXSAVE, AVX and F16C.
    const SSE42: u32 = 1 | 1 << 9 | 1 << 19 | 1 << 20 | 1 << 23;
    const AVX: u32 = 1 << 12 | 1 << 26 | 1 << 27 | 1 << 28 | 1 << 29;
    // Leaf 7, EBX: AVX2; then AVX-512 F, DQ, BW and VL.
    const AVX2: u32 = 1 << 5;
    const AVX512: u32 = 1 << 16 | 1 << 17 | 1 << 30 | 1 << 31;
    // XCR0: the registers that the operating system saves.
    const XMM_YMM: u32 = 0b110;
    const MASKS_ZMM: u32 = 0b1110_0000;
    let has = |register: u32, bits: u32| register & bits == bits;

    let basic = __cpuid(1).ecx;
    if !has(basic, SSE42) {
        return Backend::Sse2;
    }
    if !has(basic, AVX) || __cpuid(0).eax < 7 {
        return Backend::Sse42;
    }
    let extended = __cpuid_count(7, 0).ebx;
    // SAFETY: XSAVE and OSXSAVE, checked above, say that XGETBV exists and is enabled.
    let saved = unsafe { _xgetbv(0) } as u32;
    if !has(extended, AVX2) || !has(saved, XMM_YMM) {
        Backend::Sse42
    } else if !has(extended, AVX512) || !has(saved, MASKS_ZMM) {
        Backend::Avx2
    } else {
        Backend::Avx512
    }
}
