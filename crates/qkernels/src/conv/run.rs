//! Copies the taps of a window that follow each other in memory to their place in a patch.

use gi_intrinsics::{MAX_VECTOR_BYTES, Simd};

use super::geometry::{Distance, Geometry, Window};
use crate::linear::scratch::{DEPTH, ROWS};

/// Room for a row's last vector to run over, on x86. Runs are copied in order, so the next one
/// overwrites the excess.
const SLACK: usize = if cfg!(target_arch = "x86_64") { MAX_VECTOR_BYTES } else { 0 };

/// The inputs of one window, or a stretch of them.
pub(super) type Patch = [u8; DEPTH + SLACK];

/// `len` elements of some taps, after the `skipped` ones.
pub(super) struct Run<'a> {
    /// The images, from the first channel of a group on.
    pub(super) x: &'a [u8],
    pub(super) geometry: &'a Geometry,
    /// From a window's corner to the first tap.
    pub(super) start: Distance,
    /// The elements from a window's corner to the first one.
    pub(super) offset: usize,
    pub(super) taps: usize,
    /// Of one group.
    pub(super) channels: usize,
    pub(super) skipped: usize,
    pub(super) len: usize,
    /// Its place in a patch.
    pub(super) at: usize,
}

impl Run<'_> {
    #[inline(always)]
    pub(super) fn is_inside(&self, window: Window) -> bool {
        self.has_tap(window, 0) && self.has_tap(window, self.taps - 1)
    }

    /// Whether this tap lies in the image.
    #[inline(always)]
    fn has_tap(&self, window: Window, tap: usize) -> bool {
        self.geometry.contains(window, [self.start[0], self.start[1] + tap])
    }

    /// Where its first element lies in `x`. It may wrap.
    #[inline(always)]
    fn source(&self, window: Window) -> usize {
        window.corner.wrapping_add(self.offset)
    }

    /// For a window in which it [`is_inside`](Self::is_inside).
    #[inline(always)]
    pub(super) fn copy(&self, window: Window, patch: &mut Patch) {
        patch[self.at..][..self.len].copy_from_slice(&self.x[self.source(window)..][..self.len]);
    }

    /// For any window: taps outside the image get `zero`.
    #[inline(always)]
    pub(super) fn copy_with_padding(&self, window: Window, zero: u8, patch: &mut Patch) {
        let part = &mut patch[self.at..][..self.len];
        part.fill(zero);
        let is_inside = |tap: &usize| self.has_tap(window, *tap);
        let Some(first) = (0..self.taps).find(is_inside) else { return };
        let last = (first..self.taps).rfind(is_inside).unwrap_or(first);
        let from = (first * self.channels).saturating_sub(self.skipped);
        let to = ((last + 1) * self.channels).saturating_sub(self.skipped).min(self.len);
        if from < to {
            let source = self.source(window).wrapping_add(from);
            part[from..to].copy_from_slice(&self.x[source..][..to - from]);
        }
    }

    /// [`copy`](Self::copy) XOR `flip`, for all windows. A run is only a few vectors long, so the
    /// inner loop is over the windows. Those in which it is not inside get arbitrary bytes.
    #[inline(always)]
    pub(super) fn copy_in_vectors<S: Simd>(
        &self,
        simd: S,
        windows: &[Window; ROWS],
        flip: u8,
        patches: &mut [Patch; ROWS],
    ) {
        let mut done = 0;
        while done < self.len {
            // The bound always holds; stating it removes the checks from the stores.
            let at = (self.at + done).min(DEPTH);
            for row in 0..ROWS {
                let bytes = simd.load(self.x, self.source(windows[row]).wrapping_add(done));
                (bytes ^ simd.splat(flip)).store(&mut patches[row], at);
            }
            done += simd.lanes::<u8>();
        }
    }

    /// [`copy_with_padding`](Self::copy_with_padding) XOR `flip`, in vectors.
    #[inline(always)]
    pub(super) fn copy_tap_by_tap<S: Simd>(
        &self,
        simd: S,
        window: Window,
        zero: u8,
        flip: u8,
        patch: &mut Patch,
    ) {
        let mut done = 0;
        for tap in 0..self.taps {
            let end = ((tap + 1) * self.channels).saturating_sub(self.skipped).min(self.len);
            let is_inside = self.has_tap(window, tap);
            while done < end {
                let source = self.source(window).wrapping_add(done);
                let bytes = if is_inside { simd.load(self.x, source) } else { simd.splat(zero) };
                (bytes ^ simd.splat(flip)).store(patch, (self.at + done).min(DEPTH));
                done += simd.lanes::<u8>();
            }
            done = end;
        }
    }
}
