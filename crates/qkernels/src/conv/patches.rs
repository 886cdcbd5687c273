//! A convolution as a matrix product, whose rows are gathered a strip at a time.

use core::ops::Range;

use gi_intrinsics::{Cpu, Kernel, Simd};

use super::{
    bands::Bands,
    geometry::{Geometry, Window},
    run::{Patch, Run},
};
use crate::{
    linear::{
        blocks,
        layer::{Area, Layer, Sink},
        layout::{Layout, UNSIGNED},
        product::{Matrix, multiply},
        scratch::{DEPTH, ROWS, Rows, Source},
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
        let gathered = &mut Gathered { cpu, patches: self, rows: [[0; _]; _] };
        let Matrix { layout, packed, .. } = self.operands;
        if let Some(unit) = layout.matrix_unit(cpu, area.rows.len()) {
            return blocks::multiply((cpu, unit), gathered, (layout, packed), area, sink);
        }
        let source: &mut dyn Source = match cfg!(target_arch = "x86_64") {
            true => &mut BandsFirst { gathered, bands: None },
            false => gathered,
        };
        multiply(cpu, source, (layout, packed), area, sink);
    }
}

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
        let (first_pixel, out) = (rows.start, &mut self.rows);
        let flip = cpu.run(Gather { patches, first_pixel, count, group, inputs, out });
        Rows { bytes: self.rows.as_flattened(), stride: size_of::<Patch>(), count, len, flip }
    }
}

/// Gathers patches only for the strips that have no bands.
struct BandsFirst<'a, 'b> {
    gathered: &'b mut Gathered<'a>,
    /// Those of the present strip, which take the room of the patches.
    bands: Option<Bands>,
}

impl Source for BandsFirst<'_, '_> {
    fn rows(&mut self, rows: Range<usize>, group: usize, first: usize) -> Rows<'_> {
        if first == 0 {
            let Gathered { cpu, patches, rows: room } = self.gathered;
            let room = room.as_flattened_mut();
            self.bands =
                Bands::gather(*cpu, patches.operands, patches.geometry, rows.clone(), room);
        }
        match &mut self.bands {
            Some(bands) => bands.next(self.gathered.rows.as_flattened()),
            None => self.gathered.rows(rows, group, first),
        }
    }
}

/// Copies some inputs of some windows.
struct Gather<'a> {
    patches: &'a Patches<'a>,
    first_pixel: usize,
    count: usize,
    group: usize,
    inputs: Range<usize>,
    out: &'a mut [Patch; ROWS],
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
        let flip = if const { is_x86::<S>() } { layout.flip ^ UNSIGNED } else { 0 };
        let mut all_windows = [Window::default(); ROWS];
        let count = self.count.min(ROWS);
        for (to, from) in all_windows[..count].iter_mut().zip(geometry.windows(self.first_pixel)) {
            *to = from;
        }
        let windows = &all_windows[..count];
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
            let offset = geometry.offset(start).wrapping_add(skipped);
            let run = Run { x, geometry, start, offset, taps, channels, skipped, at, len };
            if const { is_x86::<S>() } {
                run.copy_in_vectors(simd, &all_windows, flip, out);
                if !are_inside {
                    for (&window, patch) in windows.iter().zip(&mut *out) {
                        if !run.is_inside(window) {
                            run.copy_tap_by_tap(simd, window, layout.input_zero, flip, patch);
                        }
                    }
                }
            } else if are_inside {
                for (&window, patch) in windows.iter().zip(&mut *out) {
                    run.copy(window, patch);
                }
            } else {
                for (&window, patch) in windows.iter().zip(&mut *out) {
                    if run.is_inside(window) {
                        run.copy(window, patch);
                    } else {
                        run.copy_with_padding(window, layout.input_zero, patch);
                    }
                }
            }
            (at, tap, skipped) = (at + len, tap + taps, 0);
        }
        layout.flip ^ flip
    }
}
