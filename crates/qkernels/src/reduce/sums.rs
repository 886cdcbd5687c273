//! Sums and products of 32-bit values.

use core::marker::PhantomData;

use gi_intrinsics::{Simd, Vector, Widen};

use super::reduction::Reduction;

/// Σx, or Σx² if `SQUARE`.
pub(super) struct FloatSum<F, const SQUARE: bool>(PhantomData<F>);

impl<F: Widen<f32>, const SQUARE: bool> Reduction for FloatSum<F, SQUARE> {
    type Element = F;
    type Lane = f32;
    type Total = f64;

    const IDENTITY: f32 = 0.0;
    // A term meets at most 120 + 32 roundings in its lane and 8 outside it: 160·2⁻²⁴ < 1e-5.
    const SPAN: usize = 480;
    const EXACT: bool = false;
    const DENSITY: usize = if SQUARE { 2 } else { 1 };

    #[inline(always)]
    fn term<S: Simd>(x: Vector<f32, S>) -> Vector<f32, S> {
        if SQUARE { x * x } else { x }
    }

    /// Every second square is added as it is made.
    #[inline(always)]
    fn load_dense<S: Simd>(simd: S, x: &[F]) -> Vector<f32, S> {
        let first = Self::term(simd.load_as(x, 0));
        if !SQUARE {
            return first;
        }
        let second = simd.load_as(x, simd.lanes::<f32>());
        second.mul_add(second, first)
    }

    #[inline(always)]
    fn combine<S: Simd>(a: Vector<f32, S>, b: Vector<f32, S>) -> Vector<f32, S> {
        a + b
    }

    #[inline(always)]
    fn total(lane: f32) -> f64 {
        lane.into()
    }

    #[inline(always)]
    fn merge(a: f64, b: f64) -> f64 {
        a + b
    }
}

pub(super) struct Product<F>(PhantomData<F>);

impl<F: Widen<f32>> Reduction for Product<F> {
    type Element = F;
    type Lane = f32;
    type Total = f64;

    const IDENTITY: f32 = 1.0;
    const SPAN: usize = 128;
    const EXACT: bool = false;

    #[inline(always)]
    fn combine<S: Simd>(a: Vector<f32, S>, b: Vector<f32, S>) -> Vector<f32, S> {
        a * b
    }

    #[inline(always)]
    fn total(lane: f32) -> f64 {
        lane.into()
    }

    #[inline(always)]
    fn merge(a: f64, b: f64) -> f64 {
        a * b
    }
}

/// The sum of up to 2³² `i32`.
pub(super) struct WordSum;

impl Reduction for WordSum {
    type Element = i32;
    type Lane = i64;
    type Total = i64;

    const IDENTITY: i64 = 0;
    const SPAN: usize = 1 << 16;

    #[inline(always)]
    fn combine<S: Simd>(a: Vector<i64, S>, b: Vector<i64, S>) -> Vector<i64, S> {
        a + b
    }

    #[inline(always)]
    fn total(lane: i64) -> i64 {
        lane
    }

    #[inline(always)]
    fn merge(a: i64, b: i64) -> i64 {
        a + b
    }
}
