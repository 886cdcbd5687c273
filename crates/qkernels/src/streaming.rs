//! Outputs that are too large for the caches, and are written past them.

use bytemuck::{Pod, Zeroable, must_cast_slice};
use gi_intrinsics::{Backend, Cpu, Kernel, MAX_VECTOR_BYTES, Simd};

use crate::elementwise::{Elementwise, Inputs, map_on_this_thread};

/// Other targets never do, and leave the code out.
pub(crate) const CAN_STREAM: bool = cfg!(target_arch = "x86_64");

/// The back ends that [`Cpu::gains_from_streaming`] names.
pub(crate) const fn can_stream<S: Simd>() -> bool {
    matches!(S::BACKEND, Backend::Avx2 | Backend::Avx512)
}

/// Whether to stream `out`, in a call that reads `input_bytes`.
#[inline]
pub(crate) fn is_worth_streaming<T: Pod>(cpu: Cpu, input_bytes: usize, out: &[T]) -> bool {
    CAN_STREAM
        && cpu.gains_from_streaming(input_bytes.saturating_add(size_of_val(out)))
        && !looks_untouched(must_cast_slice(out))
}

/// Memory that is fresh from the system reads as zeros. Its first write brings each page into the
/// cache, where streaming is a fifth slower than writing.
fn looks_untouched(out: &[u8]) -> bool {
    const SAMPLE_BYTES: usize = 1024;
    out[out.len() / 2..].iter().take(SAMPLE_BYTES).all(|&byte| byte == 0)
}

/// As [`map_on_this_thread`], with the whole cache lines of `out` written past the caches.
#[inline(never)]
pub(crate) fn map_streaming<X: Inputs, E: Elementwise<X>>(
    cpu: Cpu,
    x: X,
    op: &E,
    out: &mut [E::Out],
) {
    let start = out.as_ptr().align_offset(MAX_VECTOR_BYTES).min(out.len());
    let (head, rest) = out.split_at_mut(start);
    let (blocks, tail) = rest.as_chunks_mut();
    let len = blocks.as_flattened().len();
    map_on_this_thread(cpu, x.part(0, start), op, head);
    cpu.run(StreamedBlocks { x: x.part(start, len), op, out: blocks });
    map_on_this_thread(cpu, x.part(start + len, tail.len()), op, tail);
}

struct StreamedBlocks<'a, X, E: Elementwise<X>> {
    x: X,
    op: &'a E,
    out: &'a mut [[E::Out; MAX_VECTOR_BYTES]],
}

impl<X: Inputs, E: Elementwise<X>> Kernel for StreamedBlocks<'_, X, E> {
    type Output = ();

    const WANTS_LOOKUP: bool = E::WANTS_LOOKUP;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if const { !can_stream::<S>() } {
            unreachable!("no other back end gains from streaming");
        }
        let (op, lanes) = (*self.op, simd.lanes::<u8>());
        simd.stream(
            self.out,
            #[inline(always)]
            |index| {
                let start = index * MAX_VECTOR_BYTES;
                let x = self.x.part(start, MAX_VECTOR_BYTES);
                if const { E::IS_LONG || size_of::<E::Out>() < size_of::<X::Element>() } {
                    x.prefetch(simd);
                }
                let mut out = [E::Out::zeroed(); MAX_VECTOR_BYTES];
                for block in 0..MAX_VECTOR_BYTES / lanes {
                    let at = block * lanes;
                    op.block(simd, start + at, x.part(at, lanes), &mut out[at..][..lanes]);
                }
                out
            },
        );
    }
}
