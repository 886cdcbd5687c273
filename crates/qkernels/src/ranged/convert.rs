//! Between floats and range-based codes.

use core::marker::PhantomData;

use bytemuck::cast_slice_mut;
use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use super::width::{unusable, width};
use crate::{
    Axis, Error, Float, Integer, Range,
    elementwise::{Elementwise, GRAIN, map, quarters},
    error::check_len,
    reduce,
};

/// The number of codes of `Q`, and the span that they cover: one step more than the range.
#[inline]
fn codes_and_span<Q: Integer>(range: Range) -> Result<(f64, f64), Error> {
    let codes = f64::from(Q::GREATEST) - f64::from(Q::LEAST) + 1.0;
    Ok((codes, width(range)? * (codes / (codes - 1.0))))
}

/// Rounds values below 2⁶² to the nearest integer, ties away from zero; faster than `libm::round`.
#[inline]
fn round(x: f64) -> f64 {
    ((x + 0.5f64.next_down().copysign(x)) as i64) as f64
}

/// The value of each code: the snapped `low` plus its steps, in `f64`, rounded to `f32`. A range of
/// no width gives `low`.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length; [`Error::RangeWidth`] if the width overflows
/// `f32` or the step underflows it.
#[inline]
pub fn to_float<Q: Integer>(cpu: Cpu, x: &[Q], range: Range, out: &mut [f32]) -> Result<(), Error> {
    map(cpu, x, ToFloat::new::<Q>(range)?, out)
}

/// The range that `x` uses of `range`, extended to hold 0.
///
/// # Errors
/// [`Error::EmptyAxis`] if `x` is empty; [`Error::RangeWidth`] as for [`to_float`], or
/// [`Error::Range`] if an end comes out infinite.
#[inline]
pub fn used_range(cpu: Cpu, x: &[i32], range: Range) -> Result<Range, Error> {
    let (all, mut codes, mut ends) = (Axis::new(1, x.len(), 1)?, [0; 2], [0.0; 2]);
    reduce::min(cpu, x, all, &mut codes[..1])?;
    reduce::max(cpu, x, all, &mut codes[1..])?;
    to_float(cpu, &codes, range, &mut ends)?;
    Range::new(ends[0].min(0.0), ends[1].max(0.0))
}

#[derive(Clone, Copy)]
struct ToFloat {
    base: f64,
    step: f64,
}

impl ToFloat {
    #[inline]
    fn new<Q: Integer>(range: Range) -> Result<Self, Error> {
        let (codes, span) = codes_and_span::<Q>(range)?;
        let (low, step) = (range.low(), span / codes);
        let snap = step as f32;
        if span == 0.0 {
            Ok(Self { base: low.into(), step })
        } else if snap == 0.0 {
            Err(unusable(range))
        } else {
            Ok(Self { base: (round((low / snap).into()) as f32 * snap).into(), step })
        }
    }
}

impl<Q: Integer> Elementwise<&[Q]> for ToFloat {
    type Out = f32;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[Q], out: &mut [f32]) {
        quarters!(simd, |at| {
            let mut values = [simd.splat(self.base); 2];
            for half in 0..2 {
                let codes = simd.load_as::<f64, Q>(x, at + half * simd.lanes::<f64>());
                values[half] += (codes - simd.splat(Q::LEAST.into())) * simd.splat(self.step);
            }
            Vector::narrow(values).store(out, at);
        });
    }
}

/// The code of each value: its distance in steps from the snapped `low`, both rounded in `f64` with
/// ties away from zero. Infinities and huge values saturate. A range of no width gives the least code.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length; [`Error::RangeWidth`] if the width overflows
/// `f32`; [`Error::Nan`].
#[inline]
pub fn from_float<F: Float, Q: Integer>(
    cpu: Cpu,
    x: &[F],
    range: Range,
    out: &mut [Q],
) -> Result<(), Error> {
    check_len(x.len(), out.len())?;
    let (codes, span) = codes_and_span::<Q>(range)?;
    if cpu.fold_ranges(x.len(), GRAIN, |part| cpu.run(HasNan(&x[part])), |a, b| a | b) {
        return Err(Error::Nan);
    }
    if span == 0.0 {
        out.fill(Q::wrapping_from(Q::LEAST));
        return Ok(());
    }
    let gain = codes / span;
    map(
        cpu,
        x,
        FromFloat { gain, low: round(f64::from(range.low()) * gain), code: PhantomData },
        out,
    )
}

struct HasNan<'a, F>(&'a [F]);

impl<F: Float> Kernel for HasNan<'_, F> {
    type Output = bool;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> bool {
        let mut nan = simd.first_lanes::<f32>(0);
        simd.for_each_block(
            self.0,
            2 * simd.lanes::<f32>(),
            #[inline(always)]
            |_, x| nan = nan | simd.load_as(x, 0).unordered(simd.load_as(x, simd.lanes::<f32>())),
        );
        nan.any()
    }
}

#[derive(Clone, Copy)]
struct FromFloat<Q> {
    gain: f64,
    /// In steps.
    low: f64,
    code: PhantomData<Q>,
}

impl<F: Float, Q: Integer> Elementwise<&[F]> for FromFloat<Q> {
    type Out = Q;

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, _: usize, x: &[F], out: &mut [Q]) {
        let (least, greatest) = (simd.splat(Q::LEAST.into()), simd.splat(Q::GREATEST.into()));
        let codes: [Vector<i32, S>; 4] = quarters!(simd, |at| {
            let (x, mut codes) = (simd.load_as::<f32, F>(x, at), [least; 2]);
            for half in 0..2 {
                let steps =
                    round_lanes(x.widen(half) * simd.splat(self.gain)) - simd.splat(self.low);
                codes[half] = (steps + least).max(least).min(greatest);
            }
            Vector::narrow(codes)
        });
        if const { size_of::<Q>() == 4 } {
            quarters!(simd, |at| codes[at / simd.lanes::<i32>()].cast().store(out, at));
        } else if const { Q::LEAST < 0 } {
            Vector::<i8, S>::narrow(codes).store(cast_slice_mut(out), 0);
        } else {
            Vector::<u8, S>::narrow(codes).store(cast_slice_mut(out), 0);
        }
    }
}

/// To the nearest integer, ties away from zero.
#[inline(always)]
fn round_lanes<S: Simd>(x: Vector<f64, S>) -> Vector<f64, S> {
    let (simd, size) = (x.simd(), x.abs());
    // From 2⁵² on, every `f64` is an integer.
    let whole = simd.splat(4_503_599_627_370_496.0);
    let even = size + whole - whole;
    let away = even + (size - even).eq(simd.splat(0.5)).select(simd.splat(1.0), simd.splat(0.0));
    size.lt(whole).select(away | (x ^ size), x)
}
