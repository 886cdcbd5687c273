//! Writes that go past the caches. An ordinary write first reads its cache line from memory, which
//! is wasted on an output that the caches cannot keep.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};

use crate::{
    Backend, Cpu, MAX_VECTOR_BYTES,
    isa::{Isa, streaming_threshold},
};

impl Cpu {
    /// Whether a call that reads and writes this many bytes in all is faster with
    /// [`Simd::stream`](crate::Simd::stream): with AVX2 or AVX-512 on AMD's CPUs, from the size of
    /// the last cache on.
    #[inline]
    pub fn gains_from_streaming(self, bytes: usize) -> bool {
        /// Spares small calls the question.
        const SMALLEST_CACHE: usize = 4 << 20;
        bytes >= SMALLEST_CACHE
            && matches!(self.backend(), Backend::Avx2 | Backend::Avx512)
            && streaming_threshold().is_some_and(|threshold| bytes >= threshold)
    }
}

/// Ends the streaming when dropped, so that a panic ends it too.
struct Streaming<I: Isa>(I);

impl<I: Isa> Drop for Streaming<I> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.raw_end_streaming();
    }
}

#[inline(always)]
pub(crate) fn fill<I: Isa, B: Pod>(isa: I, out: &mut [B], mut make: impl FnMut(usize) -> B) {
    const { assert!(size_of::<B>().is_multiple_of(MAX_VECTOR_BYTES), "a block is whole vectors") };
    let is_aligned = out.as_ptr().cast::<I::Reg>().is_aligned();
    let _streaming = Streaming(isa);
    for (index, place) in out.iter_mut().enumerate() {
        let (block, place) = (make(index), core::ptr::from_mut(place).cast::<I::Reg>());
        for k in 0..size_of::<B>() / I::BYTES {
            let reg = pod_read_unaligned(&bytes_of(&block)[k * I::BYTES..][..I::BYTES]);
            // SAFETY: the block at `place` has room for register `k`, takes any bits, and is as
            // aligned as the first. `out` stays borrowed, and unread, until `_streaming` is dropped.
            unsafe {
                if is_aligned {
                    isa.raw_stream(reg, place.add(k));
                } else {
                    place.add(k).write_unaligned(reg);
                }
            }
        }
    }
}
