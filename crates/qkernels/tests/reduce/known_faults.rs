//! Inputs on which MegEngine's or uTensor's reductions go wrong.

use qkernels::{Cpu, Error, reduce};

use crate::shapes::{axis, run};

#[test]
fn i8_mean_of_41_ones_and_41_zeros_is_1_in_every_column() {
    for inner in [1, 3, 18, 67] {
        let x = [vec![1_i8; 41 * inner], vec![0; 41 * inner]].concat();
        assert_eq!(run(reduce::mean, &x, axis(1, 82, inner)), vec![1; inner]);
    }
}

#[test]
fn i8_mean_does_not_wrap_past_i32() {
    let x = vec![127_i8; 17_000_000];
    assert_eq!(run(reduce::mean, &x, axis(1, x.len(), 1)), [127]);
}

#[test]
fn max_keeps_nan_in_the_remainder_column() {
    let x = [[9.0, f32::NAN, 1.0].map(|x| [x; 5])].concat().concat();
    assert!(run(reduce::max, &x, axis(1, 3, 5)).iter().all(|x| x.is_nan()));
}

#[test]
fn max_keeps_a_leading_nan() {
    assert!(run(reduce::max, &[f32::NAN, 1.0], axis(1, 2, 1))[0].is_nan());
}

#[test]
fn extremes_of_an_infinity_are_infinite() {
    assert_eq!(run(reduce::max, &[f32::NEG_INFINITY], axis(1, 1, 1)), [f32::NEG_INFINITY]);
    assert_eq!(run(reduce::min, &[f32::INFINITY], axis(1, 1, 1)), [f32::INFINITY]);
}

#[test]
fn mean_of_a_million_tenths_in_two_columns_does_not_drift() {
    let x = vec![0.1_f32; 2_000_000];
    for mean in run(reduce::mean, &x, axis(1, 1_000_000, 2)) {
        assert!((mean - 0.1).abs() <= 1e-6, "{mean}");
    }
}

#[test]
fn mean_and_max_of_an_empty_axis_are_errors() {
    let (cpu, axis) = (Cpu::detect(), axis(1, 0, 2));
    assert_eq!(reduce::mean::<f32>(cpu, &[], axis, &mut [0.0; 2]), Err(Error::EmptyAxis));
    assert_eq!(reduce::max::<f32>(cpu, &[], axis, &mut [0.0; 2]), Err(Error::EmptyAxis));
}

#[test]
fn argmax_without_a_positive_value() {
    assert_eq!(run::<f32, u32>(reduce::argmax, &[-3.0, -1.0, -2.0], axis(1, 3, 1)), [1]);
    assert_eq!(run::<f32, u32>(reduce::argmax, &[-1.0, 0.0], axis(1, 2, 1)), [1]);
}

#[test]
fn the_first_axis_of_a_cube_keeps_its_outputs_in_order() {
    let (x, axis) = ([0, 1, 2, 3, 4, 5, 6, 7], qkernels::Axis::of(&[2, 2, 2], 0).unwrap());
    assert_eq!(run::<i32, _>(reduce::max, &x, axis), [4, 5, 6, 7]);
    assert_eq!(run::<i32, u32>(reduce::argmax, &[9, 9, 0, 0, 4, 5, 6, 7], axis), [0, 0, 1, 1]);
}
