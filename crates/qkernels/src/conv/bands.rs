//! The inputs of a strip without patches, for x86. The windows of neighbouring pixels overlap, so
//! each row of their taps is one stretch of the image: a band. The product reads a band as rows that
//! overlap too, which for windows of 3×3 leaves 30 pixels to copy in place of 72.

use core::ops::Range;

use gi_intrinsics::{Cpu, Kernel, MAX_VECTOR_BYTES, Simd};

use super::geometry::{Geometry, Window};
use crate::linear::{
    layout::{STEP, UNSIGNED},
    product::Matrix,
    scratch::Rows,
};

/// Shorter rows of taps do not repay a turn of the product each.
const SHORTEST: usize = 96;

/// Where the bands of a strip lie in their room. All sizes are in elements.
#[derive(Clone, Copy)]
pub(super) struct Bands {
    windows: usize,
    /// From one window to the next.
    stride: usize,
    /// Of one row of one window.
    window_len: usize,
    /// From one band to the next.
    spacing: usize,
    /// The start of the band whose turn it is.
    next: usize,
}

impl Bands {
    /// Copies the bands of these output pixels to `room`, if they have any that fit.
    #[inline(always)]
    pub(super) fn gather(
        cpu: Cpu,
        operands: Matrix,
        geometry: &Geometry,
        pixels: Range<usize>,
        room: &mut [u8],
    ) -> Option<Self> {
        let Geometry { size: [height, width], dilation, channels, across, .. } = *geometry;
        let window_len = width * channels;
        let suits = operands.layout.groups == 1
            && dilation[1] == 1
            && across.stride < width
            && window_len >= SHORTEST
            && window_len.is_multiple_of(4 * STEP);
        if !suits || !geometry.are_in_a_row(pixels.clone()) {
            return None;
        }
        let columns = (pixels.len() - 1) * across.stride + width;
        // With room for the last vector to run over.
        let spacing = (columns * channels).next_multiple_of(MAX_VECTOR_BYTES) + MAX_VECTOR_BYTES;
        let out = room.get_mut(..height.checked_mul(spacing)?)?;
        let first = geometry.window(pixels.start);
        cpu.run(CopyBands { operands, geometry, first, columns, spacing, out });
        let stride = across.stride * channels;
        Some(Self { windows: pixels.len(), stride, window_len, spacing, next: 0 })
    }

    /// The next band, from the top down.
    #[inline(always)]
    pub(super) fn next<'a>(&mut self, room: &'a [u8]) -> Rows<'a> {
        let Self { windows, stride, window_len, spacing, next } = *self;
        self.next += spacing;
        Rows { bytes: &room[next..], stride, count: windows, len: window_len, flip: UNSIGNED }
    }
}

/// Copies bands of `columns` pixels with their padding, as unsigned inputs, which VNNI reads in place.
struct CopyBands<'a> {
    operands: Matrix<'a>,
    geometry: &'a Geometry,
    /// The leftmost window.
    first: Window,
    columns: usize,
    spacing: usize,
    out: &'a mut [u8],
}

impl Kernel for CopyBands<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { operands: Matrix { x, layout, .. }, first, columns, spacing, out, .. } = self;
        let geometry = *self.geometry;
        let (lanes, flip) = (simd.lanes::<u8>(), simd.splat(layout.flip ^ UNSIGNED));
        let padding = simd.splat(layout.input_zero) ^ flip;
        let inside = geometry.columns_inside(first, columns);
        let [start, end, len] =
            [inside.start, inside.end, columns].map(|at| at * geometry.channels);
        for row in 0..geometry.size[0] {
            let band = &mut out[row * spacing..][..spacing];
            let corner = [row * geometry.dilation[0], inside.start];
            // Each part runs over into the next, so they go in order.
            let mut at = 0;
            if geometry.contains(first, corner) {
                while at < start {
                    padding.store(band, at);
                    at += lanes;
                }
                let x = &x[first.corner.wrapping_add(geometry.offset(corner))..];
                let whole = (end - start).next_multiple_of(lanes);
                simd.for_each_block(
                    (x, &mut band[start..][..whole]),
                    lanes,
                    #[inline(always)]
                    |_, (x, out)| {
                        // The next strip's band.
                        simd.prefetch(x, whole);
                        (simd.load(x, 0) ^ flip).store(out, 0);
                    },
                );
                at = end;
            }
            while at < len {
                padding.store(band, at);
                at += lanes;
            }
        }
    }
}
