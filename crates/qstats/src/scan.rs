//! The loop and the accumulators that the kernels share.

use gi_intrinsics::{Lane, Mask, Simd, Vector};

/// The elements in one task of a thread. It also keeps the kernels' 32-bit counts from wrapping.
pub(crate) const GRAIN: usize = 1 << 18;

/// Calls `body(slot, x)` on windows of one vector of 32-bit lanes; the last may be shorter.
/// `slot` is 0 or 1, to pick independent accumulators.
/// The windows come in the order of `Simd::for_each_round`.
#[inline(always)]
pub(crate) fn for_each_window<S: Simd, T>(simd: S, x: &[T], mut body: impl FnMut(usize, &[T])) {
    let lanes = simd.lanes::<f32>();
    let rounds = x.len() / (4 * lanes);
    simd.for_each_round(
        x,
        rounds,
        lanes,
        lanes,
        #[inline(always)]
        |_, windows| {
            for [even, odd] in windows.as_chunks().0 {
                body(0, even);
                body(1, odd);
            }
        },
    );
    for window in x[4 * rounds * lanes..].chunks(lanes) {
        body(0, window);
    }
}

/// As [`for_each_window`], but in order. Two inputs are streams enough, and eight are slower.
#[inline(always)]
pub(crate) fn for_each_pair_of_windows<S: Simd, T>(
    simd: S,
    a: &[T],
    b: &[T],
    mut body: impl FnMut(usize, &[T], &[T]),
) {
    let lanes = simd.lanes::<f32>();
    let (a_blocks, b_blocks) = (a.chunks_exact(4 * lanes), b.chunks_exact(4 * lanes));
    let rest = a_blocks.remainder().chunks(lanes).zip(b_blocks.remainder().chunks(lanes));
    for (a, b) in a_blocks.zip(b_blocks) {
        for half in 0..2 {
            let (even, odd) = (2 * half * lanes, (2 * half + 1) * lanes);
            body(0, &a[even..][..lanes], &b[even..][..lanes]);
            body(1, &a[odd..][..lanes], &b[odd..][..lanes]);
        }
    }
    for (a, b) in rest {
        body(0, a, b);
    }
}

/// An `f64` sum, in four vectors so that its additions overlap.
#[derive(Clone, Copy)]
pub(crate) struct Sum<S: Simd>(pub(crate) [Vector<f64, S>; 4]);

impl<S: Simd> Sum<S> {
    #[inline(always)]
    pub(crate) fn new(simd: S) -> Self {
        Self([simd.splat(0.0); 4])
    }

    #[inline(always)]
    pub(crate) fn add_product(&mut self, slot: usize, a: Vector<f64, S>, b: Vector<f64, S>) {
        self.0[slot] = a.mul_add(b, self.0[slot]);
    }

    #[inline(always)]
    pub(crate) fn total(self) -> f64 {
        let [a, b, c, d] = self.0;
        ((a + b) + (c + d)).sum()
    }
}

/// A count of the set lanes of masks, kept negated.
#[derive(Clone, Copy)]
pub(crate) struct Tally<S: Simd>(Vector<i32, S>);

impl<S: Simd> Tally<S> {
    #[inline(always)]
    pub(crate) fn new(simd: S) -> Self {
        Self(simd.splat(0))
    }

    #[inline(always)]
    pub(crate) fn add<K: Lane>(&mut self, mask: Mask<K, S>) {
        // Where masks are vectors, this selection is the mask itself.
        let simd = self.0.simd();
        self.0 += mask.cast().select(simd.splat(-1), simd.splat(0));
    }

    /// Counts those of the first `present` lanes of `x` that lie outside `low..=high`.
    #[inline(always)]
    pub(crate) fn add_outside<K: Lane>(&mut self, x: Vector<K, S>, present: usize, bounds: [K; 2]) {
        let simd = x.simd();
        let outside = x.lt(simd.splat(bounds[0])) | x.gt(simd.splat(bounds[1]));
        self.add(keep_first(simd, outside, present));
    }

    #[inline(always)]
    pub(crate) fn total(self) -> usize {
        self.0.sum().unsigned_abs() as usize
    }
}

/// Clears the lanes of `mask` that lie past the end of a window of `present` elements.
#[inline(always)]
pub(crate) fn keep_first<K: Lane, S: Simd>(
    simd: S,
    mask: Mask<K, S>,
    present: usize,
) -> Mask<K, S> {
    if present < simd.lanes::<K>() { mask & simd.first_lanes(present) } else { mask }
}
