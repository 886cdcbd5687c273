//! From what size this CPU writes faster past its caches.

use core::{
    arch::x86_64::{__cpuid, __cpuid_count},
    sync::atomic::{AtomicUsize, Ordering},
};

/// The size of the last cache on AMD's CPUs, where streaming writes are 1.5 times as fast. `None`
/// on others: one core of an Intel server can be slower with them.
pub(crate) fn streaming_threshold() -> Option<usize> {
    /// CPUID takes microseconds in a virtual machine.
    static KNOWN: AtomicUsize = AtomicUsize::new(0);
    const NEVER: usize = usize::MAX;
    if KNOWN.load(Ordering::Relaxed) == 0 {
        KNOWN.store(amd_third_level_bytes().unwrap_or(NEVER), Ordering::Relaxed);
    }
    Some(KNOWN.load(Ordering::Relaxed)).filter(|&bytes| bytes != NEVER)
}

fn amd_third_level_bytes() -> Option<usize> {
    const CACHE_LEAF: u32 = 0x8000_001d;
    // Leaf 0x8000_0001, ECX. Intel reserves this bit.
    const HAS_CACHE_LEAF: u32 = 1 << 22;
    if __cpuid(0x8000_0000).eax < CACHE_LEAF || __cpuid(0x8000_0001).ecx & HAS_CACHE_LEAF == 0 {
        return None;
    }
    // The first level has two entries, so the third level is entry 3.
    let cache = __cpuid_count(CACHE_LEAF, 3);
    let level = cache.eax >> 5 & 7;
    // Each field is one less than its count.
    let [ways, partitions, line, sets] =
        [cache.ebx >> 22, cache.ebx >> 12 & 0x3ff, cache.ebx & 0xfff, cache.ecx]
            .map(|field| field as usize + 1);
    (level == 3).then(|| (ways * partitions * line).saturating_mul(sets))
}
