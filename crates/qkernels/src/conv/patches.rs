//! A convolution as a matrix product, whose rows are gathered a strip at a time.

use core::ops::Range;

use gi_intrinsics::{Cpu, Kernel, MAX_VECTOR_BYTES, Simd};

use super::geometry::{Distance, Geometry, Window};
use crate::{
    linear::{
        layer::{Area, Layer, Sink},
        layout::Layout,
        product::{Matrix, Source, multiply},
        scratch::{DEPTH, ROWS, Rows},
    },
    target::{is_plain, is_x86},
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
        let source = &mut Gathered { cpu, patches: self, rows: [[0; _]; _] };
        multiply(cpu, source, (self.operands.layout, self.operands.packed), area, sink);
    }
}

/// Room for a row's last vector to run over. See [`copy`].
const SLACK: usize = if cfg!(target_arch = "x86_64") { MAX_VECTOR_BYTES } else { 0 };

/// The inputs of one window, or a stretch of them.
type Patch = [u8; DEPTH + SLACK];

#[repr(C)]
#[cfg_attr(not(target_os = "none"), repr(align(64)))]
struct Gathered<'a> {
    rows: [Patch; ROWS],
    cpu: Cpu,
    patches: &'a Patches<'a>,
}

impl Source for Gathered<'_> {
    fn rows(&mut self, rows: Range<usize>, group: usize, first: usize) -> Rows<'_> {
        let Self { cpu, patches, .. } = *self;
        let inputs = first..patches.operands.layout.inputs.min(first + DEPTH);
        let (count, len) = (rows.len().min(ROWS), inputs.len());
        let out = &mut self.rows[..count];
        let flip = cpu.run(Gather { patches, first_pixel: rows.start, group, inputs, out });
        Rows { bytes: self.rows.as_flattened(), stride: size_of::<Patch>(), count, len, flip }
    }
}

/// Copies some inputs of some windows.
struct Gather<'a> {
    patches: &'a Patches<'a>,
    first_pixel: usize,
    group: usize,
    inputs: Range<usize>,
    out: &'a mut [Patch],
}

impl Kernel for Gather<'_> {
    /// The XOR that makes the copies signed.
    type Output = u8;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> u8 {
        let Self { patches: &Patches { operands, geometry }, inputs, out, .. } = self;
        let Matrix { x, layout, .. } = operands;
        let Geometry { size: [_, width], dilation: [down, across], .. } = *geometry;
        let channels = geometry.channels / layout.groups;
        let x = &x[self.group * channels..];
        // VNNI can read unsigned inputs where they are.
        let flip = if const { is_x86::<S>() } { layout.flip ^ 0x80 } else { 0 };
        let mut windows = [Window::default(); ROWS];
        let windows = &mut windows[..out.len()];
        for (to, from) in windows.iter_mut().zip(geometry.windows(self.first_pixel)) {
            *to = from;
        }
        // Most strips lie clear of the padding, and get a loop without the test for it.
        let are_inside =
            !is_plain::<S>() && windows.iter().all(|&window| geometry.contains_whole(window));

        // A whole row of a window is one run, where its taps touch in memory.
        let taps = if across == 1 && layout.groups == 1 { width } else { 1 };
        let mut tap = inputs.start / (taps * channels) * taps;
        let (mut at, mut skipped) = (0, inputs.start - tap * channels);
        while at < inputs.len() {
            let len = (taps * channels - skipped).min(inputs.len() - at);
            let start = [tap / width * down, tap % width * across];
            let run = Run { start, taps, channels, skipped };
            let offset = run.offset(geometry);
            if are_inside {
                for (window, patch) in windows.iter().zip(&mut *out) {
                    let part = &mut patch[at..][..len + SLACK];
                    copy(simd, &x[window.corner + offset..], len, flip, part);
                }
            } else {
                for (&window, patch) in windows.iter().zip(&mut *out) {
                    let part = &mut patch[at..][..len + SLACK];
                    if run.is_inside(geometry, window) {
                        let place = window.corner.wrapping_add(offset);
                        copy(simd, &x[place..], len, flip, part);
                    } else {
                        let part = &mut part[..len];
                        part.fill(layout.input_zero);
                        run.copy_inside(x, geometry, window, part);
                        if flip != 0 {
                            part.iter_mut().for_each(|byte| *byte ^= flip);
                        }
                    }
                }
            }
            (at, tap, skipped) = (at + len, tap + taps, 0);
        }
        layout.flip ^ flip
    }
}

/// Writes the first `len` of `x` to `out`, XOR `flip`. The last vector may run over.
#[inline(always)]
fn copy<S: Simd>(simd: S, x: &[u8], len: usize, flip: u8, out: &mut [u8]) {
    if const { !is_x86::<S>() } {
        return out[..len].copy_from_slice(&x[..len]);
    }
    let lanes = simd.lanes::<u8>();
    simd.for_each_block(
        (&x[..x.len().min(len.next_multiple_of(lanes))], out),
        lanes,
        #[inline(always)]
        |_, (x, out)| (simd.load(x, 0) ^ simd.splat(flip)).store(out, 0),
    );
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
    /// The elements from a window's corner to its first one.
    #[inline(always)]
    fn offset(&self, geometry: &Geometry) -> usize {
        geometry.offset(self.start).wrapping_add(self.skipped)
    }

    #[inline(always)]
    fn is_inside(&self, geometry: &Geometry, window: Window) -> bool {
        let last = [self.start[0], self.start[1] + self.taps - 1];
        geometry.contains(window, self.start) && geometry.contains(window, last)
    }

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
