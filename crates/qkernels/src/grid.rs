//! Float ranges, integer grids, and the scale and zero point that map one onto the other.

use crate::Error;

/// A closed interval with finite ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    low: f32,
    high: f32,
}

impl Range {
    /// The interval from `low` to `high`, which may be equal.
    ///
    /// # Errors
    /// [`Error::Range`] if they are reversed or not finite.
    #[inline]
    pub fn new(low: f32, high: f32) -> Result<Self, Error> {
        if low.is_finite() && high.is_finite() && low <= high {
            Ok(Self { low, high })
        } else {
            Err(Error::Range { low, high })
        }
    }

    /// The low end.
    #[inline]
    pub fn low(self) -> f32 {
        self.low
    }

    /// The high end.
    #[inline]
    pub fn high(self) -> f32 {
        self.high
    }
}

/// The integer codes that a range is mapped onto, and whether zero sits in their middle.
///
/// The constants are ONNX Runtime's grids. The reduced ones keep products from saturating on x86
/// CPUs without VNNI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    least: i32,
    greatest: i32,
    symmetric: bool,
}

impl Grid {
    /// −128 to 127.
    pub const I8: Self = Self { least: -128, greatest: 127, symmetric: false };
    /// −127 to 127, with zero point 0.
    pub const I8_SYMMETRIC: Self = Self { least: -127, greatest: 127, symmetric: true };
    /// −64 to 64.
    pub const I8_REDUCED: Self = Self { least: -64, greatest: 64, symmetric: false };
    /// −64 to 64, with zero point 0.
    pub const I8_REDUCED_SYMMETRIC: Self = Self { symmetric: true, ..Self::I8_REDUCED };
    /// 0 to 255.
    pub const U8: Self = Self { least: 0, greatest: 255, symmetric: false };
    /// 0 to 255, with zero point 128.
    pub const U8_SYMMETRIC: Self = Self { symmetric: true, ..Self::U8 };
    /// 0 to 127.
    pub const U8_REDUCED: Self = Self { least: 0, greatest: 127, symmetric: false };
    /// 0 to 127, with zero point 64.
    pub const U8_REDUCED_SYMMETRIC: Self = Self { symmetric: true, ..Self::U8_REDUCED };
    /// −32768 to 32767.
    pub const I16: Self = Self { least: -32768, greatest: 32767, symmetric: false };
    /// −32767 to 32767, with zero point 0.
    pub const I16_SYMMETRIC: Self = Self { least: -32767, greatest: 32767, symmetric: true };
    /// 0 to 65535.
    pub const U16: Self = Self { least: 0, greatest: 65535, symmetric: false };
    /// 0 to 65535, with zero point 32768.
    pub const U16_SYMMETRIC: Self = Self { symmetric: true, ..Self::U16 };

    /// The codes from `least` to `greatest`, with the zero point wherever a range puts it.
    ///
    /// # Errors
    /// [`Error::Codes`] unless there are at least three codes.
    pub const fn asymmetric(least: i32, greatest: i32) -> Result<Self, Error> {
        Self::checked(least, greatest, false)
    }

    /// The codes from `least` to `greatest`, with the zero point in the middle.
    ///
    /// # Errors
    /// [`Error::Codes`] unless there are at least three codes.
    pub const fn symmetric(least: i32, greatest: i32) -> Result<Self, Error> {
        Self::checked(least, greatest, true)
    }

    const fn checked(least: i32, greatest: i32, symmetric: bool) -> Result<Self, Error> {
        // With a single step, the widest range's scale would overflow.
        if greatest.saturating_sub(least) >= 2 {
            Ok(Self { least, greatest, symmetric })
        } else {
            Err(Error::Codes { least, greatest })
        }
    }

    /// The least code.
    #[inline]
    pub const fn least(self) -> i32 {
        self.least
    }

    /// The greatest code.
    #[inline]
    pub const fn greatest(self) -> i32 {
        self.greatest
    }

    /// Whether the zero point is fixed in the middle.
    #[inline]
    pub const fn is_symmetric(self) -> bool {
        self.symmetric
    }
}

/// The scale and zero point that map `range` onto `grid`, as ONNX Runtime computes them.
///
/// The range is first extended to hold 0 and, for a symmetric grid, to ±its larger magnitude. The
/// scale is its width over the number of steps, in `f64`, rounded to `f32`; the zero point rounds
/// ties to even. Where the scale would be below 2⁻¹²⁶, as for an all-zero range, it is 1 and the
/// zero point is the code nearest to 0.
///
/// This serves any grid. [`QuantParams::new`](crate::QuantParams::new) wraps it for 8-bit kernels.
///
/// ```
/// use qkernels::{Grid, Range, choose_params};
///
/// let four_bits = Grid::asymmetric(0, 15)?;
/// assert_eq!(choose_params(Range::new(-1.0, 6.5)?, four_bits), (0.5, 2));
/// # Ok::<(), qkernels::Error>(())
/// ```
pub fn choose_params(range: Range, grid: Grid) -> (f32, i32) {
    let (mut low, mut high) = (f64::from(range.low).min(0.0), f64::from(range.high).max(0.0));
    if grid.symmetric {
        high = high.max(-low);
        low = -high;
    }
    let (least, greatest) = (f64::from(grid.least), f64::from(grid.greatest));
    let scale = (high - low) / (greatest - least);
    if scale < f64::from(f32::MIN_POSITIVE) {
        return (1.0, 0.clamp(grid.least, grid.greatest));
    }
    let zero_point = if grid.symmetric { (least + greatest) / 2.0 } else { least - low / scale };
    (scale as f32, libm::rint(zero_point) as i32)
}
