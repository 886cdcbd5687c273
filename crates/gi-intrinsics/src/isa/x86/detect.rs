//! Which instructions this CPU and its operating system support.

use core::{
    arch::x86_64::{__cpuid, __cpuid_count, _xgetbv},
    sync::atomic::{AtomicU8, Ordering},
};

/// A set of instruction groups. Each constant holds those that it builds on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Features(u8);

impl Features {
    pub(super) const SSE2: Self = Self(1);
    pub(super) const SSE42: Self = Self(Self::SSE2.0 | 1 << 1);
    pub(super) const AVX2: Self = Self(Self::SSE42.0 | 1 << 2);
    pub(super) const AVX512: Self = Self(Self::AVX2.0 | 1 << 3);
    /// The two forms of VNNI are encoded differently, and a CPU may have either alone.
    pub(super) const AVX2_VNNI: Self = Self(Self::AVX2.0 | 1 << 4);
    pub(super) const AVX512_VNNI: Self = Self(Self::AVX512.0 | 1 << 5);
    pub(super) const AVX512_VBMI: Self = Self(Self::AVX512.0 | 1 << 6);

    #[inline]
    pub(super) const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Those of this CPU.
    #[inline]
    pub(super) fn detect() -> Self {
        match CACHE.load(Ordering::Relaxed) {
            0 => ask_and_cache(),
            known => Self(known),
        }
    }
}

/// CPUID takes microseconds in a virtual machine.
static CACHE: AtomicU8 = AtomicU8::new(0);

#[cold]
fn ask_and_cache() -> Features {
    let features = ask();
    CACHE.store(features.0, Ordering::Relaxed);
    features
}

fn ask() -> Features {
    // Leaf 1, ECX: SSE3, SSSE3, SSE4.1, SSE4.2 and POPCNT; then FMA, XSAVE, OSXSAVE, AVX and F16C.
    const SSE42: u32 = 1 | 1 << 9 | 1 << 19 | 1 << 20 | 1 << 23;
    const AVX: u32 = 1 << 12 | 1 << 26 | 1 << 27 | 1 << 28 | 1 << 29;
    // Leaf 7, EBX: AVX2; then AVX-512 F, DQ, BW and VL.
    const AVX2: u32 = 1 << 5;
    const AVX512: u32 = 1 << 16 | 1 << 17 | 1 << 30 | 1 << 31;
    // Leaf 7, ECX; and its subleaf 1, EAX.
    const AVX512_VBMI: u32 = 1 << 1;
    const AVX512_VNNI: u32 = 1 << 11;
    const AVX_VNNI: u32 = 1 << 4;
    // XCR0: the registers that the operating system saves.
    const XMM_YMM: u32 = 0b110;
    const MASKS_ZMM: u32 = 0b1110_0000;
    let has = |register: u32, bits: u32| register & bits == bits;

    let basic = __cpuid(1).ecx;
    if !has(basic, SSE42) {
        return Features::SSE2;
    }
    if !has(basic, AVX) || __cpuid(0).eax < 7 {
        return Features::SSE42;
    }
    let extended = __cpuid_count(7, 0);
    // SAFETY: XSAVE and OSXSAVE, checked above, say that XGETBV exists and is enabled.
    let saved = unsafe { _xgetbv(0) } as u32;
    if !has(extended.ebx, AVX2) || !has(saved, XMM_YMM) {
        return Features::SSE42;
    }
    let has_avx_vnni = extended.eax >= 1 && has(__cpuid_count(7, 1).eax, AVX_VNNI);
    let narrow = if has_avx_vnni { Features::AVX2_VNNI } else { Features::AVX2 };
    if !has(extended.ebx, AVX512) || !has(saved, MASKS_ZMM) {
        return narrow;
    }
    let wide = |bit, features| if has(extended.ecx, bit) { features } else { Features::AVX512 };
    let products = wide(AVX512_VNNI, Features::AVX512_VNNI);
    let lookups = wide(AVX512_VBMI, Features::AVX512_VBMI);
    Features(narrow.0 | products.0 | lookups.0)
}
