//! Empty axes and refused arguments.

use qkernels::{Cpu, Error, QuantParams, reduce};

use crate::shapes::{axis, run};

const NOTHING: [f32; 0] = [];

fn params(scale: f32, zero_point: i32) -> QuantParams<i8> {
    QuantParams::from_scale(scale, zero_point).unwrap()
}

#[test]
fn an_empty_axis_gives_the_identity() {
    assert_eq!(run(reduce::sum, &NOTHING, axis(1, 0, 2)), [0.0; 2]);
    assert_eq!(run(reduce::sum, &[0_i8; 0], axis(1, 0, 1)), [0]);
    assert_eq!(run(reduce::sum_sqr, &NOTHING, axis(3, 0, 1)), [0.0; 3]);
    assert_eq!(run(reduce::product, &NOTHING, axis(2, 0, 2)), [1.0; 4]);
}

#[test]
fn an_empty_axis_has_no_index_or_rescaled_mean() {
    let (cpu, axis, unit) = (Cpu::detect(), axis(1, 0, 1), params(1.0, 0));
    assert_eq!(reduce::argmin(cpu, &NOTHING, axis, &mut [0_u32]), Err(Error::EmptyAxis));
    assert_eq!(reduce::mean_rescaled(cpu, &[], axis, unit, unit, &mut [0]), Err(Error::EmptyAxis));
}

#[test]
fn no_outputs_is_no_error() {
    let cpu = Cpu::detect();
    for axis in [axis(0, 5, 3), axis(2, 5, 0), axis(0, usize::MAX, 1)] {
        assert_eq!(reduce::max(cpu, &NOTHING, axis, &mut []), Ok(()));
        assert_eq!(reduce::mean(cpu, &NOTHING, axis, &mut []), Ok(()));
        let extreme = params(1.0, -128);
        assert_eq!(reduce::mean_rescaled(cpu, &[], axis, extreme, extreme, &mut []), Ok(()));
    }
}

#[test]
fn wrong_lengths_leave_the_output_alone() {
    let (cpu, mut out) = (Cpu::detect(), [7.0; 3]);
    let short_input = reduce::sum(cpu, &[1.0_f32; 5], axis(1, 2, 3), &mut out);
    assert_eq!(short_input, Err(Error::Length { expected: 6, found: 5 }));
    let long_output = reduce::max(cpu, &[1.0_f32; 6], axis(1, 3, 2), &mut out);
    assert_eq!(long_output, Err(Error::Length { expected: 2, found: 3 }));
    assert_eq!(out, [7.0; 3]);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn axes_too_long_for_the_output_type() {
    let (cpu, longest) = (Cpu::detect(), 1 << 32);
    let (fits, too_long) = (axis(0, longest, 1), axis(0, longest + 1, 1));
    assert_eq!(reduce::argmax::<f32, u32>(cpu, &[], fits, &mut []), Ok(()));
    let refused = reduce::argmax::<f32, u32>(cpu, &[], too_long, &mut []);
    assert_eq!(refused, Err(Error::IndexOverflow(longest + 1)));
    assert_eq!(reduce::argmax::<u8, i64>(cpu, &[], too_long, &mut []), Ok(()));
    assert_eq!(reduce::sum::<i32>(cpu, &[], fits, &mut []), Ok(()));
    assert_eq!(reduce::sum::<i32>(cpu, &[], too_long, &mut []), Err(Error::SumOverflow));
}

#[test]
fn mean_rescaled_refuses_a_centred_sum_outside_i32() {
    let longest = i32::MAX as usize / 255;
    let (input, output) = (params(1.0, -128), params(5.0, 0));
    let x = vec![127; 2 * (longest + 1)];
    for rows in [1, 2] {
        let mean = |len| {
            let (x, mut out) = (&x[..rows * len], vec![0; rows]);
            reduce::mean_rescaled(Cpu::detect(), x, axis(rows, len, 1), input, output, &mut out)
                .map(|()| out)
        };
        assert_eq!(mean(longest), Ok(vec![51; rows]));
        assert_eq!(mean(longest + 1), Err(Error::SumOverflow));
    }
}

#[test]
fn mean_rescaled_refuses_a_huge_ratio() {
    let (input, output) = (params(4e9, 0), params(1.0, 0));
    let result = reduce::mean_rescaled(Cpu::detect(), &[1], axis(1, 1, 1), input, output, &mut [0]);
    assert_eq!(result, Err(Error::Multiplier(4e9)));
}
