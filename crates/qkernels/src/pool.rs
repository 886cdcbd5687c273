//! Average and max pooling of images whose channels come last.
//!
//! Codes keep their scale and zero point. Padding takes no part in a result.
//!
//! ```
//! use qkernels::{Cpu, QuantParams, pool};
//!
//! let x: [i8; 6] = [1, 9, -4,
//!                   2, 0, -5];
//! let params = QuantParams::from_scale(0.1, 0)?;
//! let windows = pool::Windows::new([1, 2, 3, 1], [2, 2], [2, 2], pool::Padding::Same)?;
//! assert_eq!(windows.output_shape(), [1, 1, 2, 1]);
//!
//! let mut y = [0; 2];
//! pool::average(Cpu::detect(), &x, windows, params, &mut y)?;
//! assert_eq!(y, [3, -5]);
//! # Ok::<(), qkernels::Error>(())
//! ```

use core::ops::Range;

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

pub use crate::window::Padding;
use crate::{
    Axis, Code, Error, QuantParams,
    elementwise::{GRAIN, quarters},
    encode::Encoder,
    error::check_len,
    target::is_plain,
    window::Side,
};

/// The windows over a batch of images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Windows {
    batch: usize,
    /// Down and across.
    sides: [Side; 2],
    channels: usize,
}

impl Windows {
    /// Windows of `size`, `stride` apart, over a tensor of `shape`: `[batch, height, width,
    /// channels]`. Pairs are `[down, across]`.
    ///
    /// # Errors
    /// [`Error::Window`]; [`Error::ShapeOverflow`]; [`Error::SumOverflow`] if a window can hold over
    /// 2²³ pixels.
    pub fn new(
        shape: [usize; 4],
        size: [usize; 2],
        stride: [usize; 2],
        padding: Padding,
    ) -> Result<Self, Error> {
        let sides = Side::both([shape[1], shape[2]], size, stride, padding)?;
        if sides.iter().any(|side| side.before.max(side.after) >= side.span) {
            return Err(Error::Window);
        }
        let windows = Self { batch: shape[0], sides, channels: shape[3] };
        for [batch, height, width, channels] in [shape, windows.output_shape()] {
            Axis::of(&[batch.max(1), height, width, channels.max(1)], 0)?;
        }
        if size[0].min(shape[1]) * size[1].min(shape[2]) > 1 << 23 {
            return Err(Error::SumOverflow);
        }
        Ok(windows)
    }

    /// `[batch, height, width, channels]` of the result.
    pub fn output_shape(self) -> [usize; 4] {
        [self.batch, self.sides[0].outputs, self.sides[1].outputs, self.channels]
    }
}

/// The mean of the codes under each window, with ties away from zero, within the clamp of `params`:
/// bit-exact with LiteRT's reference kernel.
///
/// # Errors
/// [`Error::Length`] unless the slices match the windows.
pub fn average<Q: Code>(
    cpu: Cpu,
    x: &[Q],
    windows: Windows,
    params: QuantParams<Q>,
    out: &mut [Q],
) -> Result<(), Error> {
    pool::<Q, false>(cpu, x, windows, Encoder::new(params), must_cast_slice_mut(out))
}

/// The greatest code under each window, within the clamp of `params`.
///
/// # Errors
/// [`Error::Length`] unless the slices match the windows.
pub fn max<Q: Code>(
    cpu: Cpu,
    x: &[Q],
    windows: Windows,
    params: QuantParams<Q>,
    out: &mut [Q],
) -> Result<(), Error> {
    pool::<Q, true>(cpu, x, windows, Encoder::new(params), must_cast_slice_mut(out))
}

fn pool<Q: Code, const MAX: bool>(
    cpu: Cpu,
    x: &[Q],
    windows: Windows,
    encoder: Encoder,
    out: &mut [u8],
) -> Result<(), Error> {
    let Windows { batch, sides: [down, across], channels } = windows;
    check_len(batch * down.extent * across.extent * channels, x.len())?;
    check_len(windows.output_shape().iter().product(), out.len())?;
    if !out.is_empty() {
        let row = across.outputs * channels;
        cpu.for_each_part(out, (GRAIN / 8).next_multiple_of(row), |start, out| {
            cpu.run(Pool::<Q, MAX> { x, windows, encoder, first_row: start / row, out });
        });
    }
    Ok(())
}

/// Writes whole rows of the output, counted through the batch.
struct Pool<'a, Q, const MAX: bool> {
    x: &'a [Q],
    windows: Windows,
    encoder: Encoder,
    first_row: usize,
    out: &'a mut [u8],
}

impl<Q: Code, const MAX: bool> Kernel for Pool<'_, Q, MAX> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, windows, encoder, first_row, out } = self;
        let Windows { sides: [down, across], channels, .. } = windows;
        let whole = across.whole();
        for (row, out) in (first_row..).zip(out.chunks_mut(across.outputs * channels)) {
            let (top, rows) = (row / down.outputs * down.extent, down.window(row % down.outputs));
            let x = &x[(top + rows.start) * across.extent * channels..];
            let band = Band { x, height: rows.len(), across, channels, encoder };
            // Lanes past the last channel fall on later pixels, so columns must come in order.
            let mut column = 0;
            while column < across.outputs {
                if const { MAX && !is_plain::<S>() } && column == whole.start {
                    column = band.write_small_maxima(simd, whole.clone(), out);
                }
                if column < across.outputs {
                    band.write::<S, MAX>(simd, column, out);
                    column += 1;
                }
            }
        }
    }
}

/// The most pixels in a window whose maximum is taken without a loop.
const SMALL_WINDOW: usize = 9;

/// The rows of the input that make one row of the output.
#[derive(Clone, Copy)]
struct Band<'a, Q> {
    /// From the first of them on.
    x: &'a [Q],
    height: usize,
    across: Side,
    channels: usize,
    encoder: Encoder,
}

impl<Q: Code> Band<'_, Q> {
    /// Writes the pixel in `column`.
    #[inline(always)]
    fn write<S: Simd, const MAX: bool>(self, simd: S, column: usize, out: &mut [u8]) {
        let Self { x, height, across, channels, .. } = self;
        let (lanes, columns) = (simd.lanes::<i32>(), across.window(column));
        for channel in (0..channels).step_by(simd.lanes::<u8>()) {
            let mut codes = simd.splat(Q::wrapping_from(Q::LEAST));
            let mut sums = [simd.splat(0); 4];
            for y in 0..height {
                for pixel in y * across.extent + columns.start..y * across.extent + columns.end {
                    let start = pixel * channels + channel;
                    if MAX {
                        codes = codes.max(simd.load(x, start));
                    } else {
                        for k in 0..4 {
                            sums[k] += simd.load_as(x, start + k * lanes);
                        }
                    }
                }
            }
            if !MAX {
                let count = height * columns.len();
                codes = Q::saturate(quarters!(simd, |at| mean(sums[at / lanes], count)));
            }
            self.clamp(codes).store(out, column * channels + channel);
        }
    }

    /// Writes the maxima of `columns`, whose windows are whole, and returns the first that is left.
    /// It leaves large windows, and those whose last vector would pass the end of the input.
    #[inline(always)]
    fn write_small_maxima<S: Simd>(self, simd: S, columns: Range<usize>, out: &mut [u8]) -> usize {
        let Self { x, height, across, channels, .. } = self;
        if columns.is_empty() || height * across.span > SMALL_WINDOW {
            return columns.start;
        }
        // Spare taps repeat the first pixel, which changes no maximum.
        let mut taps = [0; SMALL_WINDOW];
        for y in 0..height {
            for tap in 0..across.span {
                taps[y * across.span + tap] = (y * across.extent + tap) * channels;
            }
        }
        let (last_tap, lanes) = (taps[height * across.span - 1], simd.lanes::<u8>());
        for column in columns.clone() {
            let mut channel = 0;
            while channel < channels {
                let rest = &x[across.start(column) * channels + channel..];
                let Some(window) = rest.get(..last_tap + lanes) else { return column };
                let mut codes = simd.load(window, 0);
                for tap in 1..SMALL_WINDOW {
                    // The bound always holds; stating it removes the check from the load.
                    codes = codes.max(simd.load(window, taps[tap].min(window.len() - lanes)));
                }
                self.clamp(codes).store(out, column * channels + channel);
                channel += lanes;
            }
        }
        columns.end
    }

    #[inline(always)]
    fn clamp<S: Simd>(self, codes: Vector<Q, S>) -> Vector<u8, S> {
        self.encoder.encode_levels((codes.cast() ^ codes.simd().splat(Q::FLIP)).cast())
    }
}

/// The nearest integer to `sums / count`, ties away from zero.
#[inline(always)]
fn mean<S: Simd>(sums: Vector<i32, S>, count: usize) -> Vector<i32, S> {
    // The nudge outweighs two roundings, so it carries a tie away from zero. It stays under 2⁻⁴¹,
    // and any other quotient is at least 2⁻²⁴ from a tie.
    let factor = sums.simd().splat((1.0 + 4.0 * f64::EPSILON) / count as f64);
    Vector::narrow([sums.widen::<f64>(0) * factor, sums.widen::<f64>(1) * factor])
}
