//! The 8-bit floats E4M3FN and E5M2, as OCP, ONNX and PyTorch define them.
//!
//! ```
//! use qkernels::{Cpu, Range, fp8};
//!
//! let (cpu, weights) = (Cpu::detect(), [-7.0f32, 0.3, 1.0]);
//! let params = fp8::Params::new(Range::new(-7.0, 1.0)?, fp8::Format::E4M3Fn);
//! let (mut codes, mut restored) = ([0; 3], [0.0; 3]);
//! fp8::quantize(cpu, &weights, params, &mut codes)?;
//! fp8::dequantize(cpu, &codes, params, &mut restored)?;
//! assert_eq!((params.scale(), codes), (1.0 / 64.0, [0xfe, 0x5a, 0x68]));
//! assert_eq!(restored, [-7.0, 0.3125, 1.0]);
//! # Ok::<(), qkernels::Error>(())
//! ```

use gi_intrinsics::{Cpu, Simd, Vector};

use crate::{
    Error, Float, Range,
    elementwise::{Elementwise, map, quarters},
    error::check_scale,
    float_bits::{INFINITY, Minifloat, magnitude},
};

/// How a byte is split into sign, exponent and mantissa.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Three bits of mantissa, up to ±448. It has no infinities; `0x7f` and `0xff` are NaN.
    E4M3Fn,
    /// Two bits of mantissa, up to ±57344, with infinities and NaNs: the high byte of an `f16`.
    E5M2,
}

impl Format {
    /// The greatest finite value.
    pub const fn greatest(self) -> f32 {
        self.facts().greatest
    }

    const fn facts(self) -> Facts {
        match self {
            Self::E4M3Fn => Facts {
                minifloat: Minifloat { mantissa_bits: 3, bias: 7 },
                greatest: 448.0,
                overflow: 480.0,
                last_finite: 0x7e,
                nan: 0x7f,
            },
            Self::E5M2 => Facts {
                minifloat: Minifloat { mantissa_bits: 2, bias: 15 },
                greatest: 57344.0,
                overflow: 65536.0,
                last_finite: 0x7b,
                nan: 0x7e,
            },
        }
    }
}

#[derive(Clone, Copy)]
struct Facts {
    minifloat: Minifloat,
    greatest: f32,
    /// What the code after the last finite one would stand for.
    overflow: f32,
    last_finite: i32,
    nan: i32,
}

/// A format and a checked scale: a code stands for its value times the scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Params {
    format: Format,
    scale: f32,
    saturates: bool,
}

impl Params {
    /// The scale that maps the larger magnitude in `range` onto [`Format::greatest`]; 1 where that
    /// would be below 2⁻¹²⁶, as for an all-zero range. They saturate.
    pub fn new(range: Range, format: Format) -> Self {
        let scale = range.high().max(-range.low()) / format.greatest();
        Self { format, scale: if scale < f32::MIN_POSITIVE { 1.0 } else { scale }, saturates: true }
    }

    /// Parameters as a model file stores them; a scale of 1 is a plain conversion. They saturate.
    ///
    /// # Errors
    /// [`Error::Scale`] unless the scale is finite and positive.
    pub fn from_scale(scale: f32, format: Format) -> Result<Self, Error> {
        check_scale(scale).map(|()| Self { format, scale, saturates: true })
    }

    /// The same parameters with another rule for values that round past the greatest, infinities
    /// included. With saturation they give the greatest, as in ONNX by default. Without it they
    /// give NaN in E4M3FN and infinity in E5M2, as in `ml_dtypes`.
    #[must_use]
    pub fn with_saturation(self, saturates: bool) -> Self {
        Self { saturates, ..self }
    }

    /// What a code's value is multiplied by.
    pub fn scale(self) -> f32 {
        self.scale
    }

    /// The format of the codes.
    pub fn format(self) -> Format {
        self.format
    }
}

/// The code nearest to `x / scale` for each element, ties to even. The division is that of `f32`.
///
/// Every code keeps its input's sign. NaN gives `0x7f` in E4M3FN and `0x7e` in E5M2, with that
/// sign; for infinities, see [`Params::with_saturation`].
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn quantize<F: Float>(cpu: Cpu, x: &[F], params: Params, out: &mut [u8]) -> Result<(), Error> {
    let facts = params.format.facts();
    let ceiling = if params.saturates { facts.greatest } else { facts.overflow };
    map(cpu, x, Encode { facts, scale: params.scale, ceiling }, out)
}

#[derive(Clone, Copy)]
struct Encode {
    facts: Facts,
    scale: f32,
    ceiling: f32,
}

impl<F: Float> Elementwise<&[F]> for Encode {
    type Out = u8;

    const STREAMS: bool = true;
    const IS_LONG: bool = true;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[F], out: &mut [u8]) {
        let mut x = quarters!(simd, |at| simd.load_as::<f32, F>(x, at));
        // Saturation keeps a sign.
        let signs =
            Vector::<i8, S>::narrow([x[0].cast::<i32>(), x[1].cast(), x[2].cast(), x[3].cast()]);
        if self.scale != 1.0 {
            for k in 0..4 {
                x[k] /= simd.splat(self.scale);
            }
        }
        let codes = Vector::<i8, S>::narrow(quarters!(simd, |at| {
            let size = magnitude(x[at / simd.lanes::<f32>()]);
            let code = self.facts.minifloat.encode(size.min(simd.splat(self.ceiling).cast()));
            size.gt(simd.splat(INFINITY)).select(simd.splat(self.facts.nan), code)
        }));
        (codes | signs & simd.splat(i8::MIN)).cast().store(out, 0);
    }
}

/// Each code's value, which is exact, times the scale.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn dequantize(cpu: Cpu, x: &[u8], params: Params, out: &mut [f32]) -> Result<(), Error> {
    map(cpu, x, Decode { facts: params.format.facts(), scale: params.scale }, out)
}

#[derive(Clone, Copy)]
struct Decode {
    facts: Facts,
    scale: f32,
}

impl Elementwise<&[u8]> for Decode {
    type Out = f32;

    const STREAMS: bool = true;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[u8], out: &mut [f32]) {
        for k in 0..4 {
            let at = k * simd.lanes::<f32>();
            let signed = simd.load_as::<i32, i8>(bytemuck::must_cast_slice(x), at);
            let code = signed & simd.splat(0x7f);
            let size = self.facts.minifloat.decode(code);
            // The mantissa tells infinity from NaN, as in an `f32`.
            let size = code
                .gt(simd.splat(self.facts.last_finite))
                .select(size | simd.splat(INFINITY), size);
            ((size | signed & simd.splat(i32::MIN)).cast() * simd.splat(self.scale)).store(out, at);
        }
    }
}
