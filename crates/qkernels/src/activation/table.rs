//! Building a table, and applying it.

use core::{array, f32::consts, marker::PhantomData};

use bytemuck::{must_cast, must_cast_slice, must_cast_slice_mut};
use gi_intrinsics::{Backend, Cpu, Simd};

use super::hard_swish;
use crate::{
    Code, Error, QuantParams,
    elementwise::{Elementwise, map},
};

/// A common activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Function {
    /// `1 / (1 + exp(−x))`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// `x·Φ(x)`, with the normal distribution's Φ.
    Gelu,
    /// GELU's approximation by a hyperbolic tangent.
    GeluTanh,
    /// `x·clamp(x + 3, 0, 6) / 6`.
    HardSwish,
}

impl Function {
    fn at(self, x: f32) -> f32 {
        const ROOT_OF_2_OVER_PI: f32 = consts::FRAC_2_SQRT_PI * consts::FRAC_1_SQRT_2;
        match self {
            Self::Sigmoid => 1.0 / (1.0 + libm::expf(-x)),
            Self::Tanh => libm::tanhf(x),
            Self::Gelu => 0.5 * x * libm::erfcf(x * -consts::FRAC_1_SQRT_2),
            Self::GeluTanh => {
                0.5 * x * (1.0 + libm::tanhf(ROOT_OF_2_OVER_PI * (x + 0.044715 * x * x * x)))
            }
            Self::HardSwish => x * ((x + 3.0).clamp(0.0, 6.0) / 6.0),
        }
    }
}

/// The output code for each of the 256 input codes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table<I, O> {
    /// By the input's byte.
    bytes: [u8; 256],
    codes: PhantomData<(I, O)>,
}

impl<I: Code, O: Code> Table<I, O> {
    /// `function` from codes of `input` to codes of `output`, as LiteRT's reference kernels compute
    /// it, and the same on every CPU.
    ///
    /// That is [`from_fn`](Self::from_fn), except for hard swish. LiteRT has that in 16-bit fixed
    /// point, which can be a code off, and this follows it wherever it accepts the scales: with an
    /// input scale under 128 times the output's.
    pub fn new(function: Function, input: QuantParams<I>, output: QuantParams<O>) -> Self {
        match (function, hard_swish::in_fixed_point(input.scale(), output.scale())) {
            (Function::HardSwish, Some(steps)) => {
                Self::from_codes(|code| output.code(steps(code.into() - input.zero_point())))
            }
            _ => Self::from_fn(|x| function.at(x), input, output),
        }
    }

    /// Any function of the values that the codes stand for. Its results are multiplied by the
    /// reciprocal of the output's scale in `f32`, rounded with ties away from zero, and clamped.
    /// NaN gives the zero point.
    pub fn from_fn(
        function: impl Fn(f32) -> f32,
        input: QuantParams<I>,
        output: QuantParams<O>,
    ) -> Self {
        Self::from_codes(|code| {
            let y = function(input.scale() * (code.into() - input.zero_point()) as f32);
            output.code(libm::roundf(y * (1.0 / output.scale())) as i32)
        })
    }

    /// Any function of the codes themselves, such as a table from a model file.
    pub fn from_codes(function: impl Fn(I) -> O) -> Self {
        let bytes = array::from_fn(|byte| must_cast(function(I::wrapping_from(byte as i32))));
        Self::from_bytes(bytes)
    }

    /// The table with the bytes of [`as_bytes`](Self::as_bytes). In a `static`, it stays in a
    /// device's flash.
    pub const fn from_bytes(bytes: [u8; 256]) -> Self {
        Self { bytes, codes: PhantomData }
    }

    /// The byte of the output code for each byte of an input code.
    pub fn as_bytes(&self) -> &[u8; 256] {
        &self.bytes
    }
}

/// Looks each code up in `table`.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn apply<I: Code, O: Code>(
    cpu: Cpu,
    x: &[I],
    table: &Table<I, O>,
    out: &mut [O],
) -> Result<(), Error> {
    map(cpu, must_cast_slice(x), Lookup(table.bytes), must_cast_slice_mut(out))
}

#[derive(Clone, Copy)]
struct Lookup([u8; 256]);

impl Elementwise<&[u8]> for Lookup {
    type Out = u8;

    const STREAMS: bool = true;
    const WANTS_LOOKUP: bool = true;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[u8], out: &mut [u8]) {
        if const {
            matches!(
                S::BACKEND,
                Backend::Scalar | Backend::Sse2 | Backend::Sse42 | Backend::Simd128
            )
        } {
            // Lane by lane in any case, and faster without the detour through a vector.
            for (out, &code) in out.iter_mut().zip(x) {
                *out = self.0[usize::from(code)];
            }
        } else {
            simd.load(x, 0).lookup_256(&self.0).store(out, 0);
        }
    }
}
