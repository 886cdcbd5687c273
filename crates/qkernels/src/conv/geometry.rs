//! Where a convolution's taps fall.

use core::ops::Range;

use crate::{
    Axis, Error,
    window::{Padding, Side},
};

/// The windows of a convolution over a batch of images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    batch: usize,
    pub(super) down: Side,
    pub(super) across: Side,
    pub(super) channels: usize,
    pub(super) size: [usize; 2],
    pub(super) dilation: [usize; 2],
}

impl Geometry {
    /// Windows of `size`, `stride` apart, over a tensor of `shape`: `[batch, height, width,
    /// channels]`. Pairs are `[down, across]`.
    ///
    /// # Errors
    /// [`Error::Window`]; [`Error::ShapeOverflow`].
    pub fn new(
        shape: [usize; 4],
        size: [usize; 2],
        stride: [usize; 2],
        padding: Padding,
    ) -> Result<Self, Error> {
        Self::dilated(shape, size, stride, [1, 1], padding)
    }

    /// As [`new`](Self::new), with a window's taps `dilation` pixels apart.
    ///
    /// # Errors
    /// [`Error::Window`]; [`Error::ShapeOverflow`].
    pub fn dilated(
        [batch, height, width, channels]: [usize; 4],
        size: [usize; 2],
        stride: [usize; 2],
        dilation: [usize; 2],
        padding: Padding,
    ) -> Result<Self, Error> {
        let span = |i: usize| {
            let reach = size[i].checked_sub(1)?.checked_mul(dilation[i])?;
            reach.checked_add(1).filter(|_| dilation[i] > 0)
        };
        let spans = [span(0).ok_or(Error::Window)?, span(1).ok_or(Error::Window)?];
        let [down, across] = Side::both([height, width], spans, stride, padding)?;
        Axis::of(&[batch.max(1), height, width, channels.max(1)], 0)?;
        Axis::new(batch, down.outputs, across.outputs)?;
        Ok(Self { batch, down, across, channels, size, dilation })
    }

    /// `[batch, height, width, outputs]` of the result.
    pub fn output_shape(&self, outputs: usize) -> [usize; 4] {
        [self.batch, self.down.outputs, self.across.outputs, outputs]
    }

    pub(super) fn input_len(&self) -> usize {
        self.batch * self.down.extent * self.across.extent * self.channels
    }

    pub(super) fn output_pixels(&self) -> usize {
        self.batch * self.down.outputs * self.across.outputs
    }

    /// Whether each window is the pixel at its own place.
    pub(super) fn is_pointwise(&self) -> bool {
        let is_plain =
            |side: Side| (side.span, side.stride, side.before, side.after) == (1, 1, 0, 0);
        is_plain(self.down) && is_plain(self.across)
    }

    /// The windows of the output pixels from `first` on, counted through the batch. They never end.
    #[inline(always)]
    pub(super) fn windows(&self, first: usize) -> impl Iterator<Item = Window> {
        let (mut index, mut column) = (first, first % self.across.outputs);
        let (mut window, step) = (self.window(first), self.offset([0, self.across.stride]));
        core::iter::repeat_with(move || {
            if column == self.across.outputs {
                (window, column) = (self.window(index), 0);
            }
            let this = window;
            window.left = window.left.wrapping_add(self.across.stride);
            window.corner = window.corner.wrapping_add(step);
            (index, column) = (index + 1, column + 1);
            this
        })
    }

    /// Whether these output pixels lie in one row.
    #[inline(always)]
    pub(super) fn are_in_a_row(&self, pixels: Range<usize>) -> bool {
        pixels.start % self.across.outputs + pixels.len() <= self.across.outputs
    }

    /// Which of `count` columns lie in the image, from a window's left edge on.
    #[inline(always)]
    pub(super) fn columns_inside(&self, window: Window, count: usize) -> Range<usize> {
        // Counted from the start of the padding, so that nothing wraps.
        let Side { before, extent, .. } = self.across;
        let left = window.left.wrapping_add(before);
        before.saturating_sub(left).min(count)..(before + extent).saturating_sub(left).min(count)
    }

    #[inline]
    pub(super) fn window(&self, index: usize) -> Window {
        let (row, column) = (index / self.across.outputs, index % self.across.outputs);
        let (image, row) = (row / self.down.outputs, row % self.down.outputs);
        let (top, left) = (self.down.start(row), self.across.start(column));
        Window {
            top,
            left,
            corner: self.offset([top.wrapping_add(image * self.down.extent), left]),
        }
    }

    /// The elements from one pixel to another at this distance. It may wrap.
    #[inline(always)]
    pub(super) fn offset(&self, [down, across]: Distance) -> usize {
        down.wrapping_mul(self.across.extent).wrapping_add(across).wrapping_mul(self.channels)
    }

    /// Whether the pixel at this distance from a window's corner lies in the image.
    #[inline(always)]
    pub(super) fn contains(&self, window: Window, [down, across]: Distance) -> bool {
        window.top.wrapping_add(down) < self.down.extent
            && window.left.wrapping_add(across) < self.across.extent
    }

    /// From a window's first pixel to its last.
    #[inline(always)]
    pub(super) fn far_corner(&self) -> Distance {
        [self.down.span - 1, self.across.span - 1]
    }

    /// Whether no part of a window lies in the padding.
    #[inline(always)]
    pub(super) fn contains_whole(&self, window: Window) -> bool {
        self.contains(window, [0, 0]) && self.contains(window, self.far_corner())
    }
}

/// Pixels down and across.
pub(super) type Distance = [usize; 2];

/// Where a window's first pixel lies. In the padding before the image these wrap, and they wrap
/// back on the way to a pixel within it.
#[derive(Clone, Copy, Default)]
pub(super) struct Window {
    top: usize,
    left: usize,
    /// In elements of the whole batch.
    pub(super) corner: usize,
}
