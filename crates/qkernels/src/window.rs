//! Where the windows of pooling and convolution lie on an image.

use core::ops::Range;

use crate::Error;

/// How far windows may reach past an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Padding {
    /// Not at all.
    Valid,
    /// Enough for ⌈extent / stride⌉ outputs, with any odd pixel at the end, as in LiteRT.
    Same,
    /// By this much at the top, left, bottom and right, as in ONNX.
    Explicit([usize; 4]),
}

/// The windows along the height or the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Side {
    pub(crate) extent: usize,
    /// From a window's first pixel to its last, inclusive.
    pub(crate) span: usize,
    pub(crate) stride: usize,
    pub(crate) before: usize,
    pub(crate) after: usize,
    pub(crate) outputs: usize,
}

impl Side {
    /// Down and across an image of these `extents`.
    pub(crate) fn both(
        extents: [usize; 2],
        spans: [usize; 2],
        strides: [usize; 2],
        padding: Padding,
    ) -> Result<[Self; 2], Error> {
        let side = |i: usize| {
            let padding = match padding {
                Padding::Valid => Some([0, 0]),
                Padding::Same => None,
                Padding::Explicit(pads) => Some([pads[i], pads[i + 2]]),
            };
            Self::new(extents[i], spans[i], strides[i], padding).ok_or(Error::Window)
        };
        Ok([side(0)?, side(1)?])
    }

    fn new(extent: usize, span: usize, stride: usize, padding: Option<[usize; 2]>) -> Option<Self> {
        let last_start = extent.checked_sub(1)?.checked_div(stride)? * stride;
        let same = span.saturating_sub(extent - last_start);
        let [before, after] = padding.unwrap_or([same / 2, same - same / 2]);
        let padded = extent.checked_add(before)?.checked_add(after)?;
        let outputs = (padded.checked_sub(span)? / stride).checked_add(1)?;
        (span > 0).then_some(Self { extent, span, stride, before, after, outputs })
    }

    /// The first pixel of window `index`. In the padding it wraps, to no less than `extent`.
    #[inline(always)]
    pub(crate) fn start(self, index: usize) -> usize {
        (index * self.stride).wrapping_sub(self.before)
    }

    /// The windows that do not reach the padding.
    #[inline(always)]
    pub(crate) fn whole(self) -> Range<usize> {
        let last_start = (self.before + self.extent).checked_sub(self.span);
        self.before.div_ceil(self.stride)..last_start.map_or(0, |start| start / self.stride + 1)
    }

    /// The pixels under window `index`, which must reach the image.
    #[inline(always)]
    pub(crate) fn window(self, index: usize) -> Range<usize> {
        let start = index * self.stride;
        start.saturating_sub(self.before)..(start + self.span - self.before).min(self.extent)
    }
}
