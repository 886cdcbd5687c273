//! Convolution in which each channel is a group, with a vector across the channels.

use core::marker::PhantomData;

use gi_intrinsics::{Cpu, Kernel, Simd};

use super::{
    geometry::{Distance, Geometry, Window},
    taps::{Multiply, Paired, Quads, Widening},
};
use crate::{
    Code,
    elementwise::quarters,
    linear::{
        layer::{Area, Layer, Sink, pieces},
        layout::{CHANNELS, Layout, TAP_HEADER, TAPS, TapLine},
        product::Matrix,
        scratch::{Aligned, COLUMNS, NO_SUMS, ROWS, Sums},
    },
    target::{is_arm, is_plain},
};

/// Weights and images.
pub(super) struct Depthwise<'a, Q> {
    pub(super) operands: Matrix<'a>,
    pub(super) geometry: &'a Geometry,
    pub(super) code: PhantomData<Q>,
}

/// The inputs from some channel of a pixel on. A fixed length spares the kernel all checks.
type Run = [u8; COLUMNS];

impl<Q: Code> Layer for Depthwise<'_, Q> {
    fn layout(&self) -> &Layout {
        self.operands.layout
    }

    fn sum(&self, cpu: Cpu, area: Area, sink: &mut dyn Sink) {
        let Matrix { x, layout, packed } = self.operands;
        let image = Image::new(x, layout.input_zero, self.geometry);
        let Aligned(sums) = &mut Aligned(NO_SUMS);
        let mut runs = [[&image.padding; TAPS]; ROWS];
        let (mut taps, passes) = (Taps::CORNER, layout.inputs.div_ceil(TAPS));
        taps.set(self.geometry, 0);
        let (lines, panel_lines) = (packed.as_chunks().0, layout.panel_lines());
        for channels in pieces(area.columns, COLUMNS) {
            sink.start(channels.clone());
            for pixels in pieces(area.rows.clone(), ROWS) {
                for pass in 0..passes {
                    if passes > 1 {
                        taps.set(self.geometry, pass);
                    }
                    let runs = &mut runs[..pixels.len()];
                    image.find_runs(pixels.start, channels.start, &taps, runs);
                    cpu.run(Pass::<Q> {
                        runs,
                        lines,
                        panel_lines,
                        pass,
                        first_channel: channels.start,
                        channels: channels.len(),
                        sums,
                        code: PhantomData,
                    });
                }
                sink.take(pixels.len(), sums);
            }
        }
    }
}

/// The taps of one pass. Spare ones, whose weights are 0, lie on the window's corner.
struct Taps {
    /// From the window's corner.
    distances: [Distance; TAPS],
    /// The same in elements.
    offsets: [usize; TAPS],
}

impl Taps {
    const CORNER: Self = Self { distances: [[0; 2]; TAPS], offsets: [0; TAPS] };

    /// In place, to spare a microcontroller's stack.
    fn set(&mut self, geometry: &Geometry, pass: usize) {
        let Geometry { size: [height, width], dilation, .. } = *geometry;
        for index in 0..TAPS {
            let tap = Some(pass * TAPS + index).filter(|&tap| tap < height * width).unwrap_or(0);
            self.distances[index] = [tap / width * dilation[0], tap % width * dilation[1]];
            self.offsets[index] = geometry.offset(self.distances[index]);
        }
    }
}

/// The input, as whole [`Run`]s.
struct Image<'a> {
    x: &'a [u8],
    geometry: &'a Geometry,
    padding: Run,
    /// A copy of the input from `end_start` on, with room for a run to pass its end.
    end: [Run; 2],
    end_start: usize,
}

impl<'a> Image<'a> {
    #[inline(never)]
    fn new(x: &'a [u8], zero: u8, geometry: &'a Geometry) -> Self {
        let (mut end, end_start) = ([[0; _]; _], x.len().saturating_sub(COLUMNS));
        end[0][..x.len() - end_start].copy_from_slice(&x[end_start..]);
        Self { x, geometry, padding: [zero; _], end, end_start }
    }

    /// Fills `runs` with the inputs of each tap, for output pixels from `first` on.
    fn find_runs<'s>(
        &'s self,
        first: usize,
        channel: usize,
        taps: &Taps,
        runs: &mut [[&'s Run; TAPS]],
    ) {
        let geometry = self.geometry;
        let reach = geometry.offset(geometry.far_corner()).saturating_add(COLUMNS);
        for (runs, window) in runs.iter_mut().zip(geometry.windows(first)) {
            let is_inside = geometry.contains_whole(window);
            let corner = window.corner.wrapping_add(channel);
            match self.x.get(corner..).and_then(|x| x.get(..reach)).filter(|_| is_inside) {
                Some(x) => {
                    for tap in 0..TAPS {
                        // The bound always holds, and is cheaper than a check.
                        runs[tap] = first_run(&x[taps.offsets[tap].min(x.len() - COLUMNS)..]);
                    }
                }
                None => self.find_runs_at_edge(window, corner, taps, runs),
            }
        }
    }

    #[inline(never)]
    fn find_runs_at_edge<'s>(
        &'s self,
        window: Window,
        corner: usize,
        taps: &Taps,
        runs: &mut [&'s Run; TAPS],
    ) {
        for tap in 0..TAPS {
            let at = corner.wrapping_add(taps.offsets[tap]);
            runs[tap] = if !self.geometry.contains(window, taps.distances[tap]) {
                &self.padding
            } else if at < self.end_start {
                first_run(&self.x[at..])
            } else {
                first_run(&self.end.as_flattened()[at - self.end_start..])
            };
        }
    }
}

#[inline(always)]
fn first_run(bytes: &[u8]) -> &Run {
    &bytes.as_chunks().0[0]
}

/// Takes [`TAPS`] taps into the sums of some pixels and channels. The first pass starts them anew.
struct Pass<'a, Q> {
    runs: &'a [[&'a Run; TAPS]],
    lines: &'a [TapLine],
    panel_lines: usize,
    pass: usize,
    first_channel: usize,
    channels: usize,
    sums: &'a mut Sums,
    code: PhantomData<Q>,
}

impl<'a, Q> Pass<'a, Q> {
    /// The offsets and this pass's weights in the panel of a channel, and its place there.
    #[inline(always)]
    fn panel(&self, channel: usize) -> (&'a [u8], &'a [TapLine], usize) {
        let channel = self.first_channel + channel;
        let panel = &self.lines[channel / CHANNELS * self.panel_lines..];
        let weights = &panel[TAP_HEADER + self.pass * TAPS..][..TAPS];
        (panel[..TAP_HEADER].as_flattened(), weights, channel % CHANNELS)
    }
}

impl<Q: Code> Kernel for Pass<'_, Q> {
    type Output = ();

    // Arm's widening multiplications need no dot product.
    const WANTS_DOT: bool = cfg!(target_arch = "x86_64");

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if const { is_plain::<S>() } {
            self.one_by_one();
        } else if const { is_arm::<S>() } {
            self.in_vectors::<S, Widening<S>>(simd);
        } else if const { S::HAS_DOT } {
            self.in_vectors::<S, Quads<S>>(simd);
        } else {
            self.in_vectors::<S, Paired<S>>(simd);
        }
    }
}

impl<Q: Code> Pass<'_, Q> {
    #[inline(always)]
    fn one_by_one(self) {
        const { assert!(TAPS == 9) };
        for channel in 0..self.channels.min(COLUMNS) {
            let (offsets, weights, place) = self.panel(channel);
            let offset = i32::from_le_bytes(offsets.as_chunks().0[place]);
            for (runs, sums) in self.runs.iter().zip(&mut *self.sums) {
                let mut sum = if self.pass == 0 { offset } else { sums[channel] };
                // Written out, since a build for size unrolls nothing.
                // An odd tap takes its level plus 1, the negated inverse, as the offsets expect.
                macro_rules! take {
                    ($($tap:literal),*) => {$(
                        let level = i32::from((runs[$tap][channel] ^ Q::FLIP) as i8) + ($tap & 1);
                        sum = sum.wrapping_add(level * i32::from(weights[$tap][place] as i8));
                    )*};
                }
                take!(0, 1, 2, 3, 4, 5, 6, 7, 8);
                sums[channel] = sum;
            }
        }
    }

    /// Goes through the pixels, with the weights of a vector of channels at hand.
    #[inline(always)]
    fn in_vectors<S: Simd, M: Multiply<S>>(self, simd: S) {
        let (bytes, lanes) = (simd.lanes::<u8>(), simd.lanes::<i32>());
        for channel in (0..self.channels).step_by(bytes) {
            let (offsets, lines, place) = self.panel(channel);
            // The bounds always hold; stating them removes the checks from the loads.
            let (channel, place) = (channel.min(COLUMNS - bytes), place.min(CHANNELS - bytes));
            let offsets = quarters!(simd, |at| simd.load(offsets, 4 * (place + at)).cast());
            let offsets = if self.pass == 0 { offsets } else { [simd.splat(0); 4] };
            let mut taps = [simd.splat(0); TAPS];
            for tap in 0..TAPS {
                taps[tap] = simd.load(&lines[tap], place).cast();
            }
            let weights = M::new(taps);
            for (runs, sums) in self.runs.iter().zip(&mut *self.sums) {
                for tap in 0..TAPS {
                    let flip = Q::FLIP ^ if tap % 2 == 0 { M::EVEN_FLIP } else { M::ODD_FLIP };
                    taps[tap] = (simd.load(runs[tap], channel) ^ simd.splat(flip)).cast();
                }
                let mut totals = weights.add_products(offsets, taps);
                if self.pass > 0 {
                    totals =
                        quarters!(simd, |at| totals[at / lanes] + simd.load(sums, channel + at));
                }
                for k in 0..4 {
                    totals[k].store(sums, channel + k * lanes);
                }
            }
        }
    }
}
