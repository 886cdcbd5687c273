//! Codes of 16 bits, for activations that 8 bits cannot hold.
//!
//! ```
//! use qkernels::{Cpu, Grid, Range, int16};
//!
//! let (cpu, x) = (Cpu::detect(), [-1.0f32, 0.0, 0.001, 4.0]);
//! let params = int16::Params::<u16>::new(Range::new(-1.0, 4.0)?, Grid::U16)?;
//! let (mut codes, mut restored) = ([0; 4], [0.0; 4]);
//! int16::quantize(cpu, &x, params, &mut codes)?;
//! int16::dequantize(cpu, &codes, params, &mut restored)?;
//! assert_eq!(codes, [0, 13107, 13120, 65535]);
//! assert!((restored[2] - 0.001).abs() < 1e-5);
//! # Ok::<(), qkernels::Error>(())
//! ```

use core::marker::PhantomData;

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Cpu, IntLane, Simd, Vector, Widen};

use crate::{
    Error, Float, Grid, Range, Rounding, choose_params,
    elementwise::{Elementwise, map, quarters},
    error::check_scale,
};

/// `i16` or `u16`. Sealed.
pub trait Code: IntLane + Widen<i32> + Into<i32> + Least {}

trait Least {
    const LEAST: i32;
}

impl Code for i16 {}
impl Code for u16 {}

impl Least for i16 {
    const LEAST: i32 = -32768;
}

impl Least for u16 {
    const LEAST: i32 = 0;
}

/// As [`QuantParams`](crate::QuantParams), for 16-bit codes: `q` stands for
/// `scale · (q − zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Params<Q> {
    scale: f32,
    zero_point: i32,
    least: i32,
    greatest: i32,
    rounding: Rounding,
    code: PhantomData<Q>,
}

impl<Q: Code> Params<Q> {
    /// The parameters that [`choose_params`] gives. They clamp to the grid, and send ties away from
    /// zero; for ONNX's rule, see [`with_rounding`](Self::with_rounding).
    ///
    /// # Errors
    /// [`Error::Codes`] if the grid does not fit `Q`.
    pub fn new(range: Range, grid: Grid) -> Result<Self, Error> {
        let (least, greatest) = (grid.least(), grid.greatest());
        if !Self::holds(least) || !Self::holds(greatest) {
            return Err(Error::Codes { least, greatest });
        }
        let (scale, zero_point) = choose_params(range, grid);
        Ok(Self { least, greatest, ..Self::from_scale(scale, zero_point)? })
    }

    /// Parameters as a model file stores them. They clamp to the whole of `Q`, and send ties away
    /// from zero.
    ///
    /// # Errors
    /// [`Error::Scale`] unless the scale is finite and positive. [`Error::ZeroPoint`] if the zero
    /// point lies outside `Q`.
    pub fn from_scale(scale: f32, zero_point: i32) -> Result<Self, Error> {
        check_scale(scale)?;
        if !Self::holds(zero_point) {
            return Err(Error::ZeroPoint(zero_point));
        }
        let (least, greatest, rounding) = (Q::LEAST, Q::LEAST + 0xffff, Rounding::default());
        Ok(Self { scale, zero_point, least, greatest, rounding, code: PhantomData })
    }

    fn holds(code: i32) -> bool {
        (Q::LEAST..=Q::LEAST + 0xffff).contains(&code)
    }

    /// The same parameters with another rule for ties: [`Rounding::Even`] gives ONNX's codes.
    #[must_use]
    pub fn with_rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// The size of one step.
    pub fn scale(self) -> f32 {
        self.scale
    }

    /// The code that stands for 0.
    pub fn zero_point(self) -> i32 {
        self.zero_point
    }
}

/// `clamp(round(x / scale) + zero_point)` for each element, by the rules of
/// [`quantize`](crate::quantize): the division is that of `f32`, infinities saturate, and NaN
/// gives the zero point.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn quantize<F: Float, Q: Code>(
    cpu: Cpu,
    x: &[F],
    params: Params<Q>,
    out: &mut [Q],
) -> Result<(), Error> {
    // Codes are counted from the middle of the type, so that both types share their machine code.
    let middle = Q::LEAST + 0x8000;
    let op = Quantize {
        scale: params.scale,
        reciprocal: (1e-18..1e18).contains(&params.scale).then_some(1.0 / params.scale),
        steps: [params.least, params.greatest].map(|end| (end - params.zero_point) as f32),
        away: (params.rounding == Rounding::Away).into(),
        zero: params.zero_point - middle,
        flip: middle as i16,
    };
    map(cpu, x, op, must_cast_slice_mut(out))
}

#[derive(Clone, Copy)]
struct Quantize {
    scale: f32,
    /// Only for scales at which no step of [`divide`] overflows, or underflows next to a tie.
    reciprocal: Option<f32>,
    /// The least and greatest distance from the zero point.
    steps: [f32; 2],
    /// 1 if ties go away from zero, as in `round_away`; otherwise 0.
    away: i32,
    zero: i32,
    flip: i16,
}

impl<F: Float> Elementwise<&[F]> for Quantize {
    type Out = i16;

    const IS_LONG: bool = true;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[F], out: &mut [i16]) {
        let (scale, [least, greatest]) = (simd.splat(self.scale), self.steps);
        let [a, b, c, d] = quarters!(simd, |at| {
            let x = simd.load_as::<f32, F>(x, at);
            let x = x.unordered(x).select(simd.splat(0.0), x);
            let steps = match self.reciprocal {
                Some(reciprocal) if S::FUSED => {
                    let x = x.max(simd.splat(least) * scale).min(simd.splat(greatest) * scale);
                    divide(x, scale, simd.splat(reciprocal))
                }
                _ => (x / scale).max(simd.splat(least)).min(simd.splat(greatest)),
            };
            (steps | simd.splat(self.away).cast()).round_to_i32() + simd.splat(self.zero)
        });
        (Vector::narrow([a, b]) ^ simd.splat(self.flip)).store(out, 0);
        (Vector::narrow([c, d]) ^ simd.splat(self.flip)).store(out, simd.lanes::<i16>());
    }
}

/// `x / scale`, correctly rounded, by fused multiply-adds. The first correction brings the quotient
/// within one unit in the last place, and from there Markstein's theorem makes the second exact.
#[inline(always)]
fn divide<S: Simd>(
    x: Vector<f32, S>,
    scale: Vector<f32, S>,
    reciprocal: Vector<f32, S>,
) -> Vector<f32, S> {
    let mut quotient = x * reciprocal;
    for _ in 0..2 {
        quotient = quotient.mul_add(-scale, x).mul_add(reciprocal, quotient);
    }
    quotient
}

/// `(code − zero_point) as f32 * scale` for each element. The result may be infinite.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn dequantize<Q: Code>(
    cpu: Cpu,
    x: &[Q],
    params: Params<Q>,
    out: &mut [f32],
) -> Result<(), Error> {
    map(cpu, x, params, out)
}

impl<Q: Code> Elementwise<&[Q]> for Params<Q> {
    type Out = f32;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[Q], out: &mut [f32]) {
        for k in 0..4 {
            let at = k * simd.lanes::<f32>();
            let steps = simd.load_as::<i32, Q>(x, at) - simd.splat(self.zero_point);
            (steps.round_to_f32() * simd.splat(self.scale)).store(out, at);
        }
    }
}
