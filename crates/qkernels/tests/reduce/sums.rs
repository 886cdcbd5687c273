//! Sums, means and products.

use std::fmt::Debug;

use bytemuck::Pod;
use qkernels::{Float, Multiplier, QuantParams, bf16, f16, reduce};
use testkit::{Rng, Setup, cases, check_output, same};

use crate::shapes::{axis, by_column, bytes, check, run, shapes};

/// A value and the error allowed.
type Near = (f64, f64);

fn near(&got: &f32, &(want, error): &Near) -> bool {
    same(&f64::from(got), &want) || want.is_finite() && (f64::from(got) - want).abs() <= error
}

fn widened<F: Float>(x: &[F]) -> impl Iterator<Item = f64> {
    x.iter().map(|&x| f64::from(x.into()))
}

fn sum_of(terms: impl Iterator<Item = f64>) -> Near {
    let least = f64::from(f32::from_bits(1));
    terms.fold((0.0, 0.0), |(sum, error), term| (sum + term, error + 1e-5 * term.abs() + least))
}

fn sum<F: Float>(x: &[F]) -> Near {
    sum_of(widened(x))
}

fn mean<F: Float>(x: &[F]) -> Near {
    let (sum, error) = sum(x);
    (sum / x.len() as f64, error / x.len() as f64)
}

fn sum_sqr<F: Float>(x: &[F]) -> Near {
    sum_of(widened(x).map(|x| x * x))
}

fn product<F: Float>(x: &[F]) -> Near {
    let product: f64 = widened(x).product();
    (product, product.abs() * x.len() as f64 * f64::from(f32::EPSILON))
}

fn check_floats<F: Float + reduce::Element<Sum = f32, Value = f32>>(from: fn(f32) -> F) {
    let mut rng = Rng::new(4);
    for axis in shapes::<F>() {
        // Small integers, so that even a long axis cannot lose an element within the tolerance.
        let x = rng.vec(axis.elements(), |rng| from(rng.pick(&[-2.0, -1.0, 1.0, 2.0, 3.0])));
        check(reduce::sum, &x, axis, sum, near);
        check(reduce::sum_sqr, &x, axis, sum_sqr, near);
        let x = rng.vec(axis.elements(), |rng| from(rng.gaussian() + 1.0));
        check(reduce::mean, &x, axis, mean, near);
        let factor = |rng: &mut Rng| rng.pick(&[-1.0, 1.0]) * rng.uniform(0.97, 1.03);
        let x = rng.vec(axis.elements(), |rng| from(factor(rng)));
        check(reduce::product, &x, axis, product, near);
    }
}

#[test]
fn f32_on_every_shape() {
    check_floats(|x| x);
}

#[test]
fn f16_on_every_shape() {
    check_floats(f16::from_f32);
}

#[test]
fn bf16_on_every_shape() {
    check_floats(bf16::from_f32);
}

#[test]
fn every_half_pattern_is_widened_exactly() {
    fn check_patterns<F: Float + reduce::Element<Sum = f32>>(from_bits: fn(u16) -> F) {
        let x: Vec<F> = (0..=u16::MAX).map(from_bits).collect();
        check(reduce::sum, &x, axis(1, 1, x.len()), |x| x[0].into(), same);
        check(reduce::sum, &x, axis(x.len(), 1, 1), |x| x[0].into(), same);
    }
    check_patterns(f16::from_bits);
    check_patterns(bf16::from_bits);
}

#[test]
fn non_finite_values_reach_only_their_own_output() {
    let mut rng = Rng::new(5);
    for axis in shapes::<f32>() {
        let mut x = vec![1.0; axis.elements()];
        for special in [f32::NAN, f32::INFINITY, f32::INFINITY, f32::NEG_INFINITY] {
            x[rng.bits::<u32>() as usize % axis.elements()] = special;
        }
        check(reduce::sum, &x, axis, sum, near);
        check(reduce::product, &x, axis, product, near);
    }
}

#[test]
fn terms_too_small_for_a_running_f32_sum_still_count() {
    for axis in [axis(1, 40_000, 1), axis(4, 10_000, 1), axis(1, 20_000, 2), axis(1, 2000, 20)] {
        // Each is just under half a unit in the last place of the first, alone or in fours.
        for small in [5.9e-8_f32, 1.47e-8] {
            let mut x = vec![small; axis.elements()];
            x[..axis.inner()].fill(1.0);
            check(reduce::sum, &x, axis, sum, near);
        }
    }
}

#[test]
fn a_float_sum_does_not_depend_on_the_address() {
    let mut rng = Rng::new(6);
    for axis in [axis(1, 5001, 1), axis(7, 333, 1), axis(1, 1667, 3), axis(2, 49, 70)] {
        let x = rng.vec(axis.elements(), Rng::gaussian);
        for setup in Setup::all() {
            let [mut plain, mut placed] = [(); 2].map(|()| vec![0.0; x.len() / axis.extent()]);
            reduce::sum(setup.cpu, &x, axis, &mut plain).unwrap();
            reduce::sum(setup.cpu, &setup.input(&x), axis, &mut placed).unwrap();
            assert_eq!(bytes(&plain), bytes(&placed), "{setup:?}, {axis:?}");
        }
    }
}

fn exact_sum<T: Copy + Into<i64>>(x: &[T]) -> i64 {
    x.iter().map(|&x| x.into()).sum()
}

fn rounded_mean<T: Copy + Into<i64>>(x: &[T]) -> i64 {
    let (sum, count) = (exact_sum(x), x.len() as i64);
    sum.signum() * ((2 * sum.abs() + count) / (2 * count))
}

fn check_integers<T>(ends: [T; 2])
where
    T: reduce::Element<Sum = i64, Value = T> + Pod + Debug + Into<i64>,
{
    let mut rng = Rng::new(7);
    for axis in shapes::<T>() {
        let x = rng.vec(axis.elements(), Rng::bits::<T>);
        check(reduce::sum, &x, axis, exact_sum, same);
        check(reduce::mean, &x, axis, rounded_mean, |&got, &want| got.into() == want);
    }
    // The ends of the type fill the narrow lanes to the brim.
    for axis in [axis(1, 70_000, 1), axis(4, 9000, 1), axis(1, 20_000, 3), axis(1, 600, 70)] {
        for end in ends {
            let x = vec![end; axis.elements()];
            check(reduce::sum, &x, axis, exact_sum, same);
            check(reduce::mean, &x, axis, rounded_mean, |&got, &want| got.into() == want);
        }
    }
}

#[test]
fn i8_on_every_shape() {
    check_integers([i8::MIN, i8::MAX]);
}

#[test]
fn u8_on_every_shape() {
    check_integers([u8::MIN, u8::MAX]);
}

#[test]
fn i32_on_every_shape() {
    check_integers([i32::MIN, i32::MAX]);
}

#[test]
fn integer_means_round_correctly_at_and_beside_ties() {
    for count in (1..=cases(200)).chain([65_534, 65_535, 65_536, 65_537, 65_538]) {
        let (mut x, mut want) = (Vec::new(), Vec::new());
        for low in [i32::MIN, -1, 0, i32::MAX - 1] {
            for highs in count.saturating_sub(2) / 2..=count / 2 + 1 {
                let row: Vec<_> = (0..count).map(|i| low + i32::from(i < highs)).collect();
                want.push(rounded_mean(&row) as i32);
                x.extend(row);
            }
        }
        assert_eq!(run(reduce::mean, &x, axis(want.len(), count, 1)), want, "{count} elements");
    }
}

fn mean_rescaled(x: &[i8], input: QuantParams<i8>, output: QuantParams<i8>) -> i8 {
    let count = x.len() as i64;
    let ratio = Multiplier::new(f64::from(input.scale()) / f64::from(output.scale())).unwrap();
    let k = (count.ilog2() as i32).min(32).min(31 + ratio.exponent());
    let mantissa = (i64::from(ratio.mantissa()) << k) / count;
    let multiplier = Multiplier::from_parts(mantissa as i32, ratio.exponent() - k).unwrap();
    let steps = multiplier.apply((exact_sum(x) - count * i64::from(input.zero_point())) as i32);
    let code = i64::from(steps) + i64::from(output.zero_point());
    code.clamp(output.least().into(), output.greatest().into()) as i8
}

#[test]
fn mean_rescaled_on_every_shape() {
    let mut rng = Rng::new(8);
    for axis in shapes::<i8>() {
        let scale = rng.uniform(0.5, 2.0) * rng.pick(&[1e-12, 1e-9, 0.1, 1.0, 1.0, 1.0, 30.0, 1e8]);
        let input = QuantParams::from_scale(scale, rng.int(-128..=127)).unwrap();
        let (least, greatest) = rng.pick(&[(-128, 127), (-128, 127), (-20, 90)]);
        let output = QuantParams::from_scale(1.0, rng.int(-20..=20)).unwrap();
        let output = output.with_clamp(least, greatest).unwrap();
        let x = rng.vec(axis.elements(), Rng::bits::<i8>);
        check_output(
            &x,
            &by_column(&x, axis, |column| mean_rescaled(column, input, output)),
            |cpu, x, out| reduce::mean_rescaled(cpu, x, axis, input, output, out).unwrap(),
            same,
        );
    }
}
