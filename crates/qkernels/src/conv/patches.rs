//! A convolution as a matrix product, whose rows are gathered a strip at a time.

use core::ops::Range;

use gi_intrinsics::Cpu;

use super::geometry::{Distance, Geometry, Window};
use crate::linear::{
    layer::{Area, Layer, Sink},
    layout::Layout,
    product::{Matrix, Source, multiply},
    scratch::{DEPTH, ROWS, Rows},
};

/// Weights and images.
pub(super) struct Patches<'a> {
    pub(super) operands: Matrix<'a>,
    pub(super) geometry: &'a Geometry,
}

impl Layer for Patches<'_> {
    fn layout(&self) -> &Layout {
        self.operands.layout
    }

    fn sum(&self, cpu: Cpu, area: Area, sink: &mut dyn Sink) {
        let source = &mut Gathered { patches: self, rows: [[0; _]; _] };
        multiply(cpu, source, (self.operands.layout, self.operands.packed), area, sink);
    }
}

struct Gathered<'a> {
    patches: &'a Patches<'a>,
    rows: [[u8; DEPTH]; ROWS],
}

impl Source for Gathered<'_> {
    fn rows(&mut self, rows: Range<usize>, group: usize, first: usize) -> Rows<'_> {
        let (Matrix { x, layout, .. }, geometry) = (self.patches.operands, *self.patches.geometry);
        let Geometry { size: [_, width], dilation: [down, across], .. } = geometry;
        let (end, channels) = (layout.inputs.min(first + DEPTH), geometry.channels / layout.groups);
        let (x, count) = (&x[group * channels..], rows.len().min(ROWS));
        let mut windows = [Window::default(); ROWS];
        windows[..count]
            .iter_mut()
            .zip(geometry.windows(rows.start))
            .for_each(|(to, from)| *to = from);

        // A whole row of a window is one run, where its taps touch in memory.
        let taps = if across == 1 && layout.groups == 1 { width } else { 1 };
        let mut at = first;
        while at < end {
            let (tap, skipped) = (at / (taps * channels) * taps, at % (taps * channels));
            let len = (taps * channels - skipped).min(end - at);
            let start = [tap / width * down, tap % width * across];
            let run = Run { start, taps, channels, skipped };
            let (last, offset) =
                ([start[0], start[1] + taps - 1], geometry.offset(start).wrapping_add(skipped));
            for (&window, patch) in windows[..count].iter().zip(&mut self.rows) {
                let part = &mut patch[at - first..][..len];
                if geometry.contains(window, start) && geometry.contains(window, last) {
                    part.copy_from_slice(&x[window.corner.wrapping_add(offset)..][..len]);
                } else {
                    part.fill(layout.input_zero);
                    run.copy_inside(x, self.patches.geometry, window, part);
                }
            }
            at += len;
        }
        let bytes = self.rows.as_flattened();
        Rows { bytes, stride: DEPTH, count, len: end - first, flip: layout.flip }
    }
}

/// Taps that follow each other in memory, less their first elements.
struct Run {
    start: Distance,
    taps: usize,
    /// Of one group.
    channels: usize,
    skipped: usize,
}

impl Run {
    /// Copies the taps that lie in the image to their places in `part`.
    #[inline(never)]
    fn copy_inside(&self, x: &[u8], geometry: &Geometry, window: Window, part: &mut [u8]) {
        let is_inside =
            |tap: &usize| geometry.contains(window, [self.start[0], self.start[1] + tap]);
        let Some(first) = (0..self.taps).find(is_inside) else { return };
        let last = (first..self.taps).rfind(is_inside).unwrap_or(first);
        let from = (first * self.channels).max(self.skipped);
        let to = ((last + 1) * self.channels).min(self.skipped + part.len());
        if from < to {
            let place = window.corner.wrapping_add(geometry.offset(self.start)).wrapping_add(from);
            part[from - self.skipped..to - self.skipped].copy_from_slice(&x[place..][..to - from]);
        }
    }
}
