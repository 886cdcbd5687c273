//! The loop and the accumulators that the kernels share.

use gi_intrinsics::{Lane, Mask, Simd, Vector};

/// The elements in one task of a thread. It also keeps the kernels' 32-bit counts from wrapping.
pub(crate) const GRAIN: usize = 1 << 18;

/// Calls `body(slot, a, b)` on windows of one vector of 32-bit lanes; the last may be shorter.
/// `slot` is 0 or 1, to pick independent accumulators. A kernel with one input passes it twice.
/// The windows come in the order of `Simd::for_each_round`.
#[inline(always)]
pub(crate) fn for_each_window<S: Simd, T>(
    simd: S,
    a: &[T],
    b: &[T],
    mut body: impl FnMut(usize, &[T], &[T]),
) {
    let lanes = simd.lanes::<f32>();
    let rounds = a.len() / (4 * lanes);
    simd.for_each_round(
        (a, b),
        rounds,
        lanes,
        lanes,
        #[inline(always)]
        |_, windows| {
            for [(even_a, even_b), (odd_a, odd_b)] in windows.as_chunks().0 {
                body(0, even_a, even_b);
                body(1, odd_a, odd_b);
            }
        },
    );
    let rest = 4 * rounds * lanes;
    for (a, b) in a[rest..].chunks(lanes).zip(b[rest..].chunks(lanes)) {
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
