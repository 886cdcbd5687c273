//! When to write an output past the caches.

use bytemuck::{Pod, must_cast_slice};
use gi_intrinsics::{Backend, Cpu};

/// Other targets never do, and leave the code out.
pub(crate) const CAN_STREAM: bool = cfg!(target_arch = "x86_64");

/// The back ends for which the streamed loops are compiled.
pub(crate) const fn can_stream(backend: Backend) -> bool {
    matches!(backend, Backend::Avx2 | Backend::Avx512)
}

/// Whether to stream `out`, in a call that reads `input_bytes`.
#[inline]
pub(crate) fn is_worth_streaming<T: Pod>(cpu: Cpu, input_bytes: usize, out: &[T]) -> bool {
    CAN_STREAM
        && can_stream(cpu.backend())
        && cpu.gains_from_streaming(input_bytes.saturating_add(size_of_val(out)))
        && !looks_untouched(must_cast_slice(out))
}

/// Memory that is fresh from the system reads as zeros. Its first write brings each page into the
/// cache, where streaming is a fifth slower than writing.
fn looks_untouched(out: &[u8]) -> bool {
    const SAMPLE_BYTES: usize = 1024;
    out[out.len() / 2..].iter().take(SAMPLE_BYTES).all(|&byte| byte == 0)
}
