//! Maxima, minima and their indices.

use std::fmt::Debug;

use bytemuck::Pod;
use qkernels::{Axis, bf16, f16, reduce};
use testkit::{Rng, same};

use crate::shapes::{axis, bytes, check, is_emulated, run, shapes};

trait Value: reduce::Element<Value: Into<f64>> + Pod + Debug + Into<f64> {}

impl<T: reduce::Element<Value: Into<f64>> + Pod + Debug + Into<f64>> Value for T {}

/// The first NaN, or else the first element that is greatest once multiplied by `SIGN`.
fn position<T: Value, const SIGN: i8>(x: &[T]) -> u32 {
    let x: Vec<f64> = x.iter().map(|&x| x.into() * f64::from(SIGN)).collect();
    let greatest = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    x.iter().position(|x| x.is_nan()).or_else(|| x.iter().position(|&x| x == greatest)).unwrap()
        as u32
}

fn extreme<T: Value, const SIGN: i8>(x: &[T]) -> f64 {
    x[position::<T, SIGN>(x) as usize].into()
}

fn check_all<T: Value>(x: &[T], axis: Axis) {
    let agrees = |&got: &T::Value, want: &f64| same(&got.into(), want);
    check(reduce::max, x, axis, extreme::<T, 1>, agrees);
    check(reduce::min, x, axis, extreme::<T, -1>, agrees);
    check(reduce::argmax, x, axis, position::<T, 1>, same);
    check(reduce::argmin, x, axis, position::<T, -1>, same);
}

/// Checks `common` values with about two of `rare` ones in each column, so that the extremes are
/// tied but lie anywhere.
fn check_shapes<T: Value>(common: fn(&mut Rng) -> T, rare: &[T]) {
    let mut rng = Rng::new(9);
    for axis in shapes::<T>() {
        let sprinkled = [rng.pick(rare), rng.pick(rare)];
        let x = rng.vec(axis.elements(), |rng| {
            let is_rare = (rng.bits::<u32>() as usize % (axis.extent() + 2)) < 2;
            if is_rare { rng.pick(&sprinkled) } else { common(rng) }
        });
        check_all(&x, axis);
    }
}

const RARE_FLOATS: [f32; 8] =
    [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 9.0, -9.0, 0.0, -0.0];

#[test]
fn f32_on_every_shape() {
    check_shapes(Rng::gaussian, &RARE_FLOATS);
}

#[test]
fn f16_on_every_shape() {
    check_shapes(|rng| f16::from_f32(-rng.uniform(1.0, 2.0)), &RARE_FLOATS.map(f16::from_f32));
}

#[test]
fn bf16_on_every_shape() {
    check_shapes(|rng| bf16::from_f32(rng.uniform(1.0, 2.0)), &RARE_FLOATS.map(bf16::from_f32));
}

#[test]
fn i8_on_every_shape() {
    check_shapes(|rng| rng.int(-100..=-1) as i8, &[i8::MIN, i8::MAX, 0]);
}

#[test]
fn u8_on_every_shape() {
    check_shapes(|rng| rng.int(100..=200) as u8, &[u8::MIN, u8::MAX, 1]);
}

#[test]
fn i32_on_every_shape() {
    check_shapes(Rng::bits, &[i32::MIN, i32::MAX, i32::MAX - 1]);
}

#[test]
fn an_axis_of_nothing_but_the_end_of_the_type_gives_index_zero() {
    for axis in [axis(1, 1500, 1), axis(5, 7, 1), axis(2, 5, 3), axis(1, 999, 3), axis(1, 300, 70)]
    {
        for end in [f32::NEG_INFINITY, f32::INFINITY, f32::NAN] {
            check_all(&vec![end; axis.elements()], axis);
        }
        for end in [i8::MIN, i8::MAX] {
            check_all(&vec![end; axis.elements()], axis);
        }
    }
}

#[test]
fn every_half_pattern_is_compared_with_its_neighbour() {
    let patterns: Vec<u16> = (0..=u16::MAX).step_by(if is_emulated() { 17 } else { 1 }).collect();
    let axis = axis(patterns.len() / 64, 2, 32);
    check_all::<f16>(bytemuck::cast_slice(&patterns[..axis.elements()]), axis);
    check_all::<bf16>(bytemuck::cast_slice(&patterns[..axis.elements()]), axis);
}

#[test]
fn zeros_and_nans_have_the_same_bits_everywhere() {
    let mut rng = Rng::new(10);
    for axis in [axis(9, 37, 1), axis(1, 100, 3), axis(2, 3, 20)] {
        let zeros = rng.vec(axis.elements(), |rng| rng.pick(&[0.0_f32, -0.0]));
        assert!(bytes(&run(reduce::min, &zeros, axis)).iter().all(|&byte| byte == 0));
        assert!(run::<_, u32>(reduce::argmax, &zeros, axis).iter().all(|&index| index == 0));
        let nans = rng.vec(axis.elements(), |rng| f32::from_bits(rng.bits::<u32>() | 0x7f80_0001));
        assert!(run(reduce::max, &nans, axis).iter().all(|x| x.to_bits() == f32::NAN.to_bits()));
    }
}

#[test]
fn indices_beyond_what_a_lane_can_count() {
    for (extent, inner) in [(1_100_000, 1), (70_000, 2), (700_000, 3), (2100, 1030)] {
        let mut x = vec![0_u8; extent * inner];
        let want: Vec<_> =
            (0..inner).map(|column| extent - 2 - column * 7919 % (extent - 2)).collect();
        for (column, row) in want.iter().enumerate() {
            x[row * inner + column] = 1;
            x[(extent - 1) * inner + column] = 1;
        }
        let got: Vec<i64> = run(reduce::argmax, &x, axis(1, extent, inner));
        assert!(got.iter().map(|&index| index as usize).eq(want), "{extent} by {inner}");
    }
}
