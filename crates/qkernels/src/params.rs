//! What a tensor's codes stand for.

use core::marker::PhantomData;

use crate::{Code, Error, Grid, Integer, Range, choose_params, error::check_scale};

/// Where [`quantize`](crate::quantize) sends a value that lies midway between two codes.
///
/// The default is LiteRT's rule, not ONNX's. **Pick [`Even`](Self::Even) for codes that an ONNX
/// runtime will run or be compared with.** Ties are common in `f16` and `bf16` weights and with
/// scales that are powers of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rounding {
    /// Away from zero, as LiteRT's reference kernel does.
    #[default]
    Away,
    /// To the even integer (before the zero point is added), as ONNX's `QuantizeLinear` does.
    Even,
}

/// A checked scale and zero point for codes of type `Q`: code `q` stands for
/// `scale · (q − zero_point)`. Kernels that write such codes keep them within its clamp.
///
/// ```
/// use qkernels::{Grid, QuantParams, Range};
///
/// let weights = QuantParams::<i8>::new(Range::new(-63.5, 20.0)?, Grid::I8_SYMMETRIC)?;
/// assert_eq!((weights.scale(), weights.zero_point(), weights.least()), (0.5, 0, -127));
///
/// // An output with a fused ReLU never goes below its zero point.
/// let relu = QuantParams::<u8>::from_scale(0.1, 30)?.with_clamp(30, 255)?;
/// assert_eq!(relu.least(), 30);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuantParams<Q> {
    scale: f32,
    zero_point: i32,
    least: i32,
    greatest: i32,
    rounding: Rounding,
    code: PhantomData<Q>,
}

impl<Q: Integer> QuantParams<Q> {
    /// Parameters as a model file stores them. They clamp to the whole of `Q`, and send ties away
    /// from zero; for ONNX's rule, see [`with_rounding`](Self::with_rounding).
    ///
    /// # Errors
    /// [`Error::Scale`] unless the scale is finite and positive. [`Error::ZeroPoint`] if the zero
    /// point lies outside `Q`, or is not 0 for `i32`.
    #[inline]
    pub fn from_scale(scale: f32, zero_point: i32) -> Result<Self, Error> {
        check_scale(scale)?;
        let allowed = if size_of::<Q>() == 1 { Q::LEAST..=Q::GREATEST } else { 0..=0 };
        if !allowed.contains(&zero_point) {
            return Err(Error::ZeroPoint(zero_point));
        }
        let (least, greatest, rounding) = (Q::LEAST, Q::GREATEST, Rounding::default());
        Ok(Self { scale, zero_point, least, greatest, rounding, code: PhantomData })
    }

    /// The size of one step.
    #[inline]
    pub fn scale(self) -> f32 {
        self.scale
    }

    /// The code that stands for 0.
    #[inline]
    pub fn zero_point(self) -> i32 {
        self.zero_point
    }

    /// The least code that kernels write.
    #[inline]
    pub fn least(self) -> i32 {
        self.least
    }

    /// The greatest code that kernels write.
    #[inline]
    pub fn greatest(self) -> i32 {
        self.greatest
    }
}

impl<Q: Code> QuantParams<Q> {
    /// The parameters that [`choose_params`] gives. They clamp to the grid, and send ties away from
    /// zero; for ONNX's rule, see [`with_rounding`](Self::with_rounding).
    ///
    /// # Errors
    /// [`Error::Codes`] if the grid does not fit `Q`.
    pub fn new(range: Range, grid: Grid) -> Result<Self, Error> {
        let (scale, zero_point) = choose_params(range, grid);
        let clamped = Self::from_scale(scale, 0)?.with_clamp(grid.least(), grid.greatest())?;
        Ok(Self { zero_point, ..clamped })
    }

    /// The same parameters with another clamp, such as a fused activation's.
    ///
    /// # Errors
    /// [`Error::Codes`] if the ends are reversed or outside `Q`.
    #[inline]
    pub fn with_clamp(self, least: i32, greatest: i32) -> Result<Self, Error> {
        if Q::LEAST <= least && least <= greatest && greatest <= Q::GREATEST {
            Ok(Self { least, greatest, ..self })
        } else {
            Err(Error::Codes { least, greatest })
        }
    }

    /// The same parameters with another rule for ties: [`Rounding::Even`] gives ONNX's codes. Only
    /// [`quantize`](crate::quantize) and [`quantize_per_axis`](crate::quantize_per_axis) use it.
    #[inline]
    #[must_use]
    pub fn with_rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// The rule for ties.
    #[inline]
    pub fn rounding(self) -> Rounding {
        self.rounding
    }

    /// The code that lies `steps` from the zero point, clamped.
    #[inline]
    pub(crate) fn code(self, steps: i32) -> Q {
        Q::wrapping_from(steps.saturating_add(self.zero_point).clamp(self.least, self.greatest))
    }
}
