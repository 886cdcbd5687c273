//! The token that a kernel receives: it makes vectors and drives loops.

use core::fmt::Debug;

use bytemuck::Pod;

use crate::{
    Backend, Lane, Mask, Product, Slices, Vector, Widen, blocks,
    isa::{Isa, memory},
    stream,
};

/// The size of the widest vector of any back end, for sizing arrays.
pub const MAX_VECTOR_BYTES: usize = 64;

/// Proof that the CPU has a back end, and the way to make its vectors. Sealed: [`Cpu::run`] hands
/// one to each [`Kernel`].
///
/// [`Cpu::run`]: crate::Cpu::run
/// [`Kernel`]: crate::Kernel
pub trait Simd: Copy + Debug + Send + Sync + Isa {
    /// Which back end this is. Arm's `dotprod` and `i8mm` differ from NEON only in their products,
    /// so they run a kernel as NEON unless it sets [`Kernel::WANTS_DOT`](crate::Kernel::WANTS_DOT).
    const BACKEND: Backend;

    /// Whether [`Vector::mul_add`] rounds once.
    const FUSED: bool;

    /// Whether [`Vector::dot_quads`] is one instruction: with x86's VNNI or Arm's i8mm, in a kernel
    /// that sets [`Kernel::WANTS_DOT`](crate::Kernel::WANTS_DOT).
    const HAS_DOT: bool = false;

    /// Whether [`Vector::lookup_256`] is about as fast as arithmetic: with AVX-512 VBMI, in a kernel
    /// that sets [`Kernel::WANTS_LOOKUP`](crate::Kernel::WANTS_LOOKUP).
    const HAS_LOOKUP: bool = false;

    /// The operation to build a product of bytes from.
    const PRODUCT: Product;

    /// Whether [`Vector::round_to_i32_saturating`] is faster than [`Vector::round_to_i32`], as on Arm
    /// and in WebAssembly. On x86 it is slower.
    const SATURATES: bool = false;

    /// The number of `T` in a vector: a power of two. Vectors have at least 16 bytes.
    #[inline(always)]
    fn lanes<T: Lane>(self) -> usize {
        const { Self::BYTES / T::SIZE }
    }

    /// `value` in every lane.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn splat<T: Lane>(self, value: T) -> Vector<T, Self> {
        Vector::new(self, self.raw_splat(value))
    }

    /// The elements from `x[at]` on. Lanes past the end of `x` are zero, and nothing there is read.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn load<T: Lane>(self, x: &[T], at: usize) -> Vector<T, Self> {
        self.load_as(x, at)
    }

    /// As [`load`](Self::load), with each element converted exactly to `U`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn load_as<U: Lane, T: Widen<U>>(self, x: &[T], at: usize) -> Vector<U, Self> {
        let reg = memory::load(self, x, at, self.lanes::<U>());
        Vector::new(self, if const { T::ID == U::ID } { reg } else { self.raw_widen::<T, U>(reg) })
    }

    /// As [`load_as`](Self::load_as), with lanes past the end of `x` taken from `fill`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn load_or<U: Lane, T: Widen<U>>(
        self,
        x: &[T],
        at: usize,
        fill: Vector<U, Self>,
    ) -> Vector<U, Self> {
        let (loaded, present) = (self.load_as(x, at), x.len().saturating_sub(at));
        if present >= self.lanes::<U>() {
            loaded
        } else {
            self.first_lanes(present).select(loaded, fill)
        }
    }

    /// A mask of the first `count` lanes, or of all if there are no more.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn first_lanes<T: Lane>(self, count: usize) -> Mask<T, Self> {
        Mask::new(self, self.raw_first_lanes::<T>(count.min(self.lanes::<T>())))
    }

    /// Hints that `x[at]` will be needed soon. `at` may lie past the end.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn prefetch<T>(self, x: &[T], at: usize) {
        self.raw_prefetch(x.as_ptr().wrapping_add(at).cast());
    }

    /// Calls `body(start, block)` for each block of `step` elements (at least 1) in order, then
    /// once for the shorter rest, if any. Several slices advance together and end with the shortest.
    ///
    /// To unroll, make `step` a multiple of [`lanes`](Self::lanes). The body is compiled twice,
    /// and in the copy for whole blocks its loads and stores have no bounds checks. Mark it
    /// `#[inline(always)]`.
    #[inline(always)]
    fn for_each_block<B: Slices>(self, slices: B, step: usize, body: impl FnMut(usize, B)) {
        blocks::in_order(slices, step.max(1), body);
    }

    /// Visits the blocks of [`for_each_block`](Self::for_each_block) in the order that is fastest
    /// from main memory: long slices are read in four distant places by turns. The order depends
    /// only on the length and `step`. A loop that writes as much as it reads can be slower this way.
    #[inline(always)]
    fn for_each_block_interleaved<B: Slices>(
        self,
        slices: B,
        step: usize,
        body: impl FnMut(usize, B),
    ) {
        blocks::interleaved(slices, step.max(1), body);
    }

    /// The same order for a body that takes all four places at once. The slices hold `4 * rounds`
    /// rows of `width` elements, `stride` apart, which may overlap. `body(round, rows)` gets row
    /// number `round` of each quarter of them.
    ///
    /// # Panics
    /// If the last row ends past the slices.
    #[inline(always)]
    fn for_each_round<B: Slices + Copy>(
        self,
        slices: B,
        rounds: usize,
        stride: usize,
        width: usize,
        body: impl FnMut(usize, [B; 4]),
    ) {
        blocks::in_rounds(slices, rounds, stride, width, body);
    }

    /// Sets each block of `out` to `make(index)`, in order. On x86 the writes go past the caches if
    /// `out` is aligned to a vector: see [`Cpu::gains_from_streaming`](crate::Cpu::gains_from_streaming).
    /// The size of a block must be a multiple of [`MAX_VECTOR_BYTES`], or the call does not compile.
    #[inline(always)]
    fn stream<B: Pod>(self, out: &mut [B], make: impl FnMut(usize) -> B) {
        stream::fill(self, out, make);
    }
}
