//! Elementwise kernels that involve no scale.

use core::{hint::black_box, marker::PhantomData};

use bytemuck::{cast_slice, cast_slice_mut};
use gi_intrinsics::{Backend, Cpu, Lane, MAX_VECTOR_BYTES, Simd, Vector, Widen, bf16, f16};

use crate::{
    Error, Float,
    elementwise::{Elementwise, map},
};

/// Converts each element exactly to `f32`, subnormals included. NaN stays NaN.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn widen<F: Float>(cpu: Cpu, x: &[F], out: &mut [f32]) -> Result<(), Error> {
    map(cpu, x, ToF32, out)
}

#[derive(Clone, Copy)]
struct ToF32;

impl<F: Float> Elementwise<&[F]> for ToF32 {
    type Out = f32;

    const STREAMS: bool = true;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[F], out: &mut [f32]) {
        for k in 0..4 {
            let at = k * simd.lanes::<f32>();
            simd.load_as(x, at).store(out, at);
        }
    }
}

/// Rounds each element to the nearest `F`, ties to even. A value beyond the greatest `F` rounds to
/// infinity, and NaN stays NaN.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn narrow<F: Float>(cpu: Cpu, x: &[f32], out: &mut [F]) -> Result<(), Error> {
    map(cpu, x, FromF32 { hidden_zero: black_box(0), out: PhantomData }, out)
}

#[derive(Clone, Copy)]
struct FromF32<F> {
    /// Hidden here, once: `black_box` writes to the stack, which slows a loop of stores on Intel.
    hidden_zero: u16,
    out: PhantomData<F>,
}

impl<F: Float> Elementwise<&[f32]> for FromF32<F> {
    type Out = F;

    const STREAMS: bool = true;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[f32], out: &mut [F]) {
        let lanes = simd.lanes::<f32>();
        if const { matches!(S::BACKEND, Backend::Avx2 | Backend::Avx512) && size_of::<F>() == 2 } {
            // Two results are joined first: a whole vector is faster to store than its halves.
            let mut line = [F::zeroed(); MAX_VECTOR_BYTES / 2];
            // Without a step that it cannot see through, the compiler splits them again.
            let zero = simd.splat(self.hidden_zero);
            for at in [0, 2 * lanes] {
                simd.load(x, at).store_as(&mut line, 0);
                simd.load(x, at + lanes).store_as(&mut line, lanes);
                (simd.load::<u16>(cast_slice(&line), 0) ^ zero).store(cast_slice_mut(out), at);
            }
        } else {
            for k in 0..4 {
                simd.load(x, k * lanes).store_as(out, k * lanes);
            }
        }
    }
}

/// A type that [`add_plain`] adds, giving `O`: any [`Float`] gives `f32`, and `i8`, `u8` and `i32`
/// give their own type or `i32`. Sealed.
pub trait Addend<O: Lane>: Widen<O> + Sum<O> {}

trait Sum<O: Lane> {
    fn sum<S: Simd>(a: Vector<O, S>, b: Vector<O, S>) -> Vector<O, S>;
}

macro_rules! addends {
    ($($($input:ty),+ => $output:ty, $sum:expr;)*) => {$($(
        impl Addend<$output> for $input {}
        impl Sum<$output> for $input {
            #[inline(always)]
            fn sum<S: Simd>(a: Vector<$output, S>, b: Vector<$output, S>) -> Vector<$output, S> {
                $sum(a, b)
            }
        }
    )+)*};
}

addends! {
    f32, f16, bf16 => f32, core::ops::Add::add;
    i8, u8 => i32, core::ops::Add::add;
    i8 => i8, Vector::saturating_add;
    u8 => u8, Vector::saturating_add;
    i32 => i32, Vector::saturating_add;
}

/// `a + b` for each element. Floats follow IEEE 754; integers saturate to the output type.
/// For quantized tensors, see [`add`](crate::add).
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
///
/// ```
/// use qkernels::{Cpu, add_plain};
///
/// let (x, mut narrow, mut wide) = ([100i8, -3], [0i8; 2], [0i32; 2]);
/// add_plain(Cpu::detect(), &x, &x, &mut narrow)?;
/// add_plain(Cpu::detect(), &x, &x, &mut wide)?;
/// assert_eq!((narrow, wide), ([127, -6], [200, -6]));
/// # Ok::<(), qkernels::Error>(())
/// ```
#[inline]
pub fn add_plain<T: Addend<O>, O: Lane>(
    cpu: Cpu,
    a: &[T],
    b: &[T],
    out: &mut [O],
) -> Result<(), Error> {
    map(cpu, (a, b), AddPlain(PhantomData), out)
}

#[derive(Clone, Copy)]
struct AddPlain<O>(PhantomData<O>);

impl<T: Addend<O>, O: Lane> Elementwise<(&[T], &[T])> for AddPlain<O> {
    type Out = O;

    const STREAMS: bool = true;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, (a, b): (&[T], &[T]), out: &mut [O]) {
        for k in 0..size_of::<O>() {
            let at = k * simd.lanes::<O>();
            T::sum(simd.load_as(a, at), simd.load_as(b, at)).store(out, at);
        }
    }
}
