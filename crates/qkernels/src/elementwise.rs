//! The loop that all elementwise kernels share: length checks, threads, dispatch and blocks.

use bytemuck::{Pod, Zeroable};
use gi_intrinsics::{Backend, Cpu, Kernel, MAX_VECTOR_BYTES, Simd, Slices};

use crate::{
    Error,
    error::check_len,
    streaming::{CAN_STREAM, can_stream, is_worth_streaming},
    target::is_plain,
};

/// The elements in one thread's part: tens of microseconds of work.
pub(crate) const GRAIN: usize = 1 << 17;

/// The distance of a prefetch, in bytes.
const READ_AHEAD: usize = 4096;

/// Whether `Vector::lookup` is one instruction. Elsewhere a plain table is faster.
pub(crate) const fn has_byte_shuffle<S: Simd>() -> bool {
    !matches!(S::BACKEND, Backend::Scalar | Backend::Sse2)
}

/// An operation on blocks of as many elements as a vector has bytes: four vectors of 32-bit lanes.
pub(crate) trait Elementwise<X>: Copy + Sync {
    type Out: Pod + Send;

    /// Whether a block has so much arithmetic that the CPU stops reading ahead by itself.
    const IS_LONG: bool = false;

    /// Whether it has a faster way through [`four_blocks`](Self::four_blocks).
    const HAS_FOURS: bool = false;

    /// Whether it is light enough to wait for memory, so that a large output is worth streaming.
    const STREAMS: bool = false;

    /// As [`Kernel::WANTS_LOOKUP`].
    const WANTS_LOOKUP: bool = false;

    /// Whether it has a [`plain`](Self::plain) loop for the scalar back end.
    const HAS_PLAIN: bool = false;

    /// The whole of a dispatch, one element at a time.
    fn plain(&self, _x: X, _out: &mut [Self::Out]) {}

    /// `start` is the block's position in the slices of this dispatch.
    fn block<S: Simd>(&self, simd: S, start: usize, x: X, out: &mut [Self::Out]);

    /// Four whole blocks.
    fn four_blocks<S: Simd>(&self, _simd: S, _x: X, _out: &mut [Self::Out]) {}
}

/// One input slice, or two.
pub(crate) trait Inputs: Slices + Copy + Sync {
    type Element;

    fn common_len(self) -> Result<usize, Error>;
    /// Of all the slices.
    fn bytes(self) -> usize;
    fn part(self, start: usize, len: usize) -> Self;
    /// Asks for the block that lies [`READ_AHEAD`] bytes after this one.
    fn prefetch<S: Simd>(self, simd: S);
}

impl<T: Sync> Inputs for &[T] {
    type Element = T;

    #[inline]
    fn common_len(self) -> Result<usize, Error> {
        Ok(self.len())
    }

    #[inline]
    fn bytes(self) -> usize {
        size_of_val(self)
    }

    #[inline]
    fn part(self, start: usize, len: usize) -> Self {
        &self[start..][..len]
    }

    #[inline(always)]
    fn prefetch<S: Simd>(self, simd: S) {
        for line in 0..size_of_val(self).div_ceil(64) {
            simd.prefetch(self, (READ_AHEAD + 64 * line) / size_of::<T>());
        }
    }
}

impl<T: Sync> Inputs for (&[T], &[T]) {
    type Element = T;

    #[inline]
    fn common_len(self) -> Result<usize, Error> {
        check_len(self.0.len(), self.1.len()).map(|()| self.0.len())
    }

    #[inline]
    fn bytes(self) -> usize {
        self.0.bytes() + self.1.bytes()
    }

    #[inline]
    fn part(self, start: usize, len: usize) -> Self {
        (self.0.part(start, len), self.1.part(start, len))
    }

    #[inline(always)]
    fn prefetch<S: Simd>(self, simd: S) {
        self.0.prefetch(simd);
        self.1.prefetch(simd);
    }
}

/// Applies `op` to all of `x`.
#[inline]
pub(crate) fn map<X: Inputs, E: Elementwise<X>>(
    cpu: Cpu,
    x: X,
    op: E,
    out: &mut [E::Out],
) -> Result<(), Error> {
    check_len(x.common_len()?, out.len())?;
    let streams = E::STREAMS && is_worth_streaming(cpu, x.bytes(), out);
    cpu.for_each_part(out, GRAIN, |start, out| {
        let x = x.part(start, out.len());
        if const { CAN_STREAM && E::STREAMS } && streams {
            map_streaming(cpu, x, &op, out);
        } else {
            map_on_this_thread(cpu, x, &op, out);
        }
    });
    Ok(())
}

#[inline]
pub(crate) fn map_on_this_thread<X: Inputs, E: Elementwise<X>>(
    cpu: Cpu,
    x: X,
    op: &E,
    out: &mut [E::Out],
) {
    cpu.run(Blocks { x, op, out });
}

struct Blocks<'a, X, E: Elementwise<X>> {
    x: X,
    op: &'a E,
    out: &'a mut [E::Out],
}

impl<X: Inputs, E: Elementwise<X>> Kernel for Blocks<'_, X, E> {
    type Output = ();

    const WANTS_LOOKUP: bool = E::WANTS_LOOKUP;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        // A local copy cannot alias the output, so its constants stay in registers.
        let op = *self.op;
        let Self { x, out, .. } = self;
        if const { E::HAS_PLAIN && is_plain::<S>() } {
            return op.plain(x, out);
        }
        // Shorter inputs are likely to be cached, and prefetching would only get in the way.
        // So would the mere test, in a short loop that mostly reads.
        let prefetches = const { E::IS_LONG || size_of::<E::Out>() >= size_of::<X::Element>() }
            && out.len() >= GRAIN;
        let (lanes, mut done) = (simd.lanes::<u8>(), 0);
        if const { E::HAS_FOURS } {
            done = out.len() / (4 * lanes) * (4 * lanes);
            simd.for_each_block(
                (x.part(0, done), &mut out[..done]),
                4 * lanes,
                #[inline(always)]
                |_, (x, out)| {
                    if prefetches {
                        x.prefetch(simd);
                    }
                    op.four_blocks(simd, x, out);
                },
            );
        }
        for_each_overlapping_block(
            simd,
            (x.part(done, out.len() - done), &mut out[done..]),
            lanes,
            #[inline(always)]
            |start, (x, out)| {
                if prefetches {
                    x.prefetch(simd);
                }
                op.block(simd, done + start, x, out)
            },
        );
    }
}

/// As [`map_on_this_thread`], with the whole cache lines of `out` written past the caches.
#[inline(never)]
fn map_streaming<X: Inputs, E: Elementwise<X>>(cpu: Cpu, x: X, op: &E, out: &mut [E::Out]) {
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
        if const { !can_stream(S::BACKEND) } {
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

/// As `Simd::for_each_block`, but the last block moves back to be whole, which is cheaper than a
/// partial one. Some outputs are therefore written twice.
///
/// Blocks come in order: on Zen 5, a loop that also writes is slower when they are interleaved.
#[inline(always)]
pub(crate) fn for_each_overlapping_block<S: Simd, X: Inputs, O>(
    simd: S,
    (x, out): (X, &mut [O]),
    step: usize,
    mut body: impl FnMut(usize, (X, &mut [O])),
) {
    let (len, whole) = (out.len(), out.len() / step * step);
    let blocks = (x.part(0, whole), &mut out[..whole]);
    #[allow(clippy::redundant_closure, reason = "a call through `&mut` may stay out of line")]
    simd.for_each_block(
        blocks,
        step,
        #[inline(always)]
        |start, block| body(start, block),
    );
    if whole < len {
        let start = len.saturating_sub(step);
        body(start, (x.part(start, len - start), &mut out[start..]));
    }
}

/// The four vectors of a block's 32-bit lanes, with `$at` as each one's position.
macro_rules! quarters {
    ($simd:expr, |$at:ident| $value:expr) => {
        [
            {
                let $at = 0;
                $value
            },
            {
                let $at = $simd.lanes::<i32>();
                $value
            },
            {
                let $at = 2 * $simd.lanes::<i32>();
                $value
            },
            {
                let $at = 3 * $simd.lanes::<i32>();
                $value
            },
        ]
    };
}

pub(crate) use quarters;
