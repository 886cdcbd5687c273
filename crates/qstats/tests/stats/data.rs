//! Inputs of every element type, and comparisons of results.

use bytemuck::Pod;
use qstats::Element;

pub(crate) trait Value: Element + Pod + Into<f64> {}

impl<T: Element + Pod + Into<f64>> Value for T {}

/// Calls `$check` with a generator of each element type. All give some zeros.
macro_rules! for_each_type {
    ($check:ident) => {{
        use qstats::{bf16, f16};
        use testkit::Rng;
        fn float(rng: &mut Rng) -> f32 {
            rng.gaussian() * rng.pick(&[0.0, 1e-6, 1.0, 1.0, 1.0, 30.0])
        }
        $check(float);
        $check(|rng| f16::from_f32(float(rng)));
        $check(|rng| bf16::from_f32(float(rng) * 1e30));
        $check(|rng| rng.bits::<i8>() >> rng.int(0..=7));
        $check(|rng| rng.bits::<u8>() >> rng.int(0..=7));
        $check(|rng| rng.bits::<i32>() >> rng.pick(&[0, 0, 9, 31]));
    }};
}

pub(crate) use for_each_type;

pub(crate) fn lengths() -> impl Iterator<Item = usize> {
    testkit::lengths().into_iter().filter(|&len| len > 0)
}

pub(crate) fn widened<T: Value>(x: &[T]) -> Vec<f64> {
    x.iter().map(|&x| x.into()).collect()
}

pub(crate) fn extremes(x: &[f64]) -> (f64, f64) {
    x.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(min, max), &x| (min.min(x), max.max(x)))
}

#[track_caller]
pub(crate) fn assert_within(got: f64, want: f64, error: f64) {
    assert!(
        got == want || want.is_finite() && (got - want).abs() <= error,
        "{got:e} is not {want:e}"
    );
}

#[track_caller]
pub(crate) fn assert_close(got: f64, want: f64) {
    assert_within(got, want, 1e-12 * want.abs());
}
