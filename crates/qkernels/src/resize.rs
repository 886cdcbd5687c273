//! Bilinear resizing of images whose channels come last.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use crate::{
    Axis, Error,
    elementwise::{GRAIN, quarters},
    error::check_len,
};

/// Where the pixels of a resized image lie on the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Alignment {
    /// The images' outer edges coincide: LiteRT's `half_pixel_centers`, and PyTorch's default.
    HalfPixel,
    /// The centres of their corner pixels coincide: `align_corners`.
    Corners,
    /// Their first pixels coincide: LiteRT with neither option, and ONNX's `asymmetric`.
    Origin,
}

/// Positions have this many fractional bits, as in LiteRT.
const BITS: u32 = 10;
const ONE: i64 = 1 << BITS;

/// Resizes `x`, of `shape` `[batch, height, width, channels]`, to `size`, `[height, width]`. Codes
/// keep their scale and zero point.
///
/// Bit-exact with LiteRT's reference kernel: the distance between output pixels is rounded to a
/// 1024th of an input pixel, and results to the nearest code, ties away from zero. Where that
/// distance carries a pixel past the image, it takes the last row or column.
///
/// # Errors
/// [`Error::Length`] unless the slices match the shapes; [`Error::EmptyAxis`] for a height or width
/// of 0; [`Error::ShapeOverflow`].
///
/// ```
/// use qkernels::{Alignment, Cpu, resize_bilinear};
///
/// let mut y = [0; 4];
/// resize_bilinear(Cpu::detect(), &[0, 100], [1, 1, 2, 1], [1, 4], Alignment::HalfPixel, &mut y)?;
/// assert_eq!(y, [0, 25, 75, 100]);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[inline]
pub fn resize_bilinear(
    cpu: Cpu,
    x: &[i8],
    shape: [usize; 4],
    size: [usize; 2],
    alignment: Alignment,
    out: &mut [i8],
) -> Result<(), Error> {
    let [batch, height, width, channels] = shape;
    if [height, width, size[0], size[1]].contains(&0) {
        return Err(Error::EmptyAxis);
    }
    check_len(Axis::of(&shape, 0)?.elements(), x.len())?;
    check_len(Axis::of(&[batch, size[0], size[1], channels], 0)?.elements(), out.len())?;
    if !out.is_empty() {
        let (down, across) =
            (Side::new(height, size[0], alignment), Side::new(width, size[1], alignment));
        let row = across.outputs * channels;
        cpu.for_each_part(out, (GRAIN / 8).next_multiple_of(row), |start, out| {
            cpu.run(Resize { x, down, across, channels, first_row: start / row, out });
        });
    }
    Ok(())
}

/// The output pixels along the height or the width.
#[derive(Clone, Copy)]
struct Side {
    extent: usize,
    outputs: usize,
    first: i64,
    step: i64,
}

/// The two input pixels around an output pixel.
struct Between {
    pixels: [usize; 2],
    weights: [i32; 2],
}

impl Side {
    #[inline]
    fn new(extent: usize, outputs: usize, alignment: Alignment) -> Self {
        let shortened = usize::from(alignment == Alignment::Corners && outputs > 1);
        let (from, to) = ((extent - shortened) as i64, (outputs - shortened) as i64);
        let step = (ONE * from + to / 2) / to;
        let first = if alignment == Alignment::HalfPixel { step / 2 - ONE / 2 } else { 0 };
        Self { extent, outputs, first, step }
    }

    #[inline(always)]
    fn between(self, output: usize) -> Between {
        let position = (self.first + output as i64 * self.step).max(0);
        let (pixel, fraction) = ((position >> BITS) as usize, (position % ONE) as i32);
        let last = self.extent - 1;
        Between {
            pixels: [pixel.min(last), (pixel + 1).min(last)],
            weights: [ONE as i32 - fraction, fraction],
        }
    }
}

/// Writes whole rows of the output, counted through the batch.
struct Resize<'a> {
    x: &'a [i8],
    down: Side,
    across: Side,
    channels: usize,
    first_row: usize,
    out: &'a mut [i8],
}

impl Kernel for Resize<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, down, across, channels, first_row, out } = self;
        for (row, out) in (first_row..).zip(out.chunks_mut(across.outputs * channels)) {
            let (top, rows) = (row / down.outputs * down.extent, down.between(row % down.outputs));
            for column in 0..across.outputs {
                let columns = across.between(column);
                for channel in (0..channels).step_by(simd.lanes::<i8>()) {
                    let mut sums = [simd.splat(0); 4];
                    for corner in 0..4 {
                        let (y, side) = (corner / 2, corner % 2);
                        let pixel = (top + rows.pixels[y]) * across.extent + columns.pixels[side];
                        let codes = simd.load(x, pixel * channels + channel);
                        let weight = simd.splat(rows.weights[y] * columns.weights[side]);
                        for k in 0..4 {
                            sums[k] += codes.widen::<i32>(k) * weight;
                        }
                    }
                    let codes = quarters!(simd, |at| {
                        let sum = sums[at / simd.lanes::<i32>()];
                        (sum + (sum >> 31) + simd.splat(1 << (2 * BITS - 1))) >> (2 * BITS)
                    });
                    // Lanes past the last channel fall on later pixels, which then overwrite them.
                    Vector::<i8, S>::narrow(codes).store(out, column * channels + channel);
                }
            }
        }
    }
}
