//! Softmax of 8-bit codes.

use qkernels::{
    Code, Cpu, Error, Multiplier, QuantParams,
    softmax::{FloatTable, IntegerTable, float_table, integer_table},
};
use testkit::{Rng, backends, cases, check_output};

use crate::shapes;

fn usual<O: Code>() -> QuantParams<O> {
    let least = QuantParams::<O>::from_scale(1.0, 0).unwrap().least();
    QuantParams::from_scale(1.0 / 256.0, least).unwrap()
}

/// Each output of both forms, in steps from the zero point.
fn reference(row: &[i32], rate: f32, scale: f32) -> Vec<[i32; 2]> {
    let max = row.iter().max().unwrap();
    let floats: Vec<_> =
        row.iter().map(|code| f64::from(-(rate * (max - code) as f32)).exp() as f32).collect();
    let float_factor = 1.0 / (floats.iter().copied().map(f64::from).sum::<f64>() as f32 * scale);
    let integer = |weight: f32| (weight * 65535.0).round() as i32;
    let sum: i64 = floats.iter().map(|&weight| i64::from(integer(weight))).sum();
    let multiplier = Multiplier::new((1.0 / (sum as f32 * scale)).into()).unwrap();
    floats
        .iter()
        .map(|&weight| [(weight * float_factor).round() as i32, multiplier.apply(integer(weight))])
        .collect()
}

/// Checks both forms, and returns the first output of each on the best back end.
fn check<I: Code, O: Code>(
    x: &[I],
    row_len: usize,
    input_scale: f32,
    output: QuantParams<O>,
) -> [i32; 2] {
    let codes: Vec<i32> = x.iter().map(|&code| code.into()).collect();
    let code = |steps: i32| {
        steps.saturating_add(output.zero_point()).clamp(output.least(), output.greatest())
    };
    let rows = codes.chunks(row_len).flat_map(|row| reference(row, input_scale, output.scale()));
    let want: Vec<_> = rows.map(|steps| steps.map(code)).collect();

    let floats = FloatTable::new(input_scale, 1.0, output).unwrap();
    let by_floats =
        |cpu, x: &[I], out: &mut [O]| float_table(cpu, x, row_len, &floats, out).unwrap();
    check_output(x, &want, by_floats, |&got, want| want[0].abs_diff(got.into()) <= 1);
    let integers = IntegerTable::new(input_scale, 1.0, output).unwrap();
    let by_integers =
        |cpu, x: &[I], out: &mut [O]| integer_table(cpu, x, row_len, &integers, out).unwrap();
    check_output(x, &want, by_integers, |&got, want| want[1] == Into::<i32>::into(got));

    let (mut float_out, mut integer_out) =
        (vec![O::default(); x.len()], vec![O::default(); x.len()]);
    by_floats(Cpu::detect(), x, &mut float_out);
    by_integers(Cpu::detect(), x, &mut integer_out);
    [float_out, integer_out].map(|out| out.first().map_or(0, |&code| code.into()))
}

#[test]
fn every_shape() {
    let mut rng = Rng::new(1);
    for (rows, len) in shapes() {
        let scale = rng.pick(&[0.004, 0.03, 0.1, 0.48, 0.5]);
        check(&rng.vec(rows * len, Rng::bits::<i8>), len, scale, usual::<i8>());
        check(&rng.vec(rows * len, |rng| rng.int(0..=90) as u8), len, scale, usual::<u8>());
    }
}

#[test]
fn any_scales_zero_point_and_clamp() {
    let mut rng = Rng::new(2);
    for _ in 0..cases(300) {
        let (ordinary, extreme) =
            (2f32.powf(rng.uniform(-9.0, 1.0)), 2f32.powf(rng.uniform(-149.0, 127.0)));
        let input_scale = rng.pick(&[ordinary, ordinary, extreme]);
        let (ordinary, extreme) =
            (2f32.powf(rng.uniform(-16.0, -6.0)), 2f32.powf(rng.uniform(-32.0, 127.0)));
        let output = QuantParams::<u8>::from_scale(
            rng.pick(&[ordinary, ordinary, extreme]),
            rng.int(0..=200),
        )
        .unwrap();
        let output = output.with_clamp(rng.pick(&[0, 0, 50]), rng.pick(&[255, 255, 120])).unwrap();
        let row_len = rng.pick(&[7, 40, 300]);
        check(&rng.vec(4 * row_len, Rng::bits::<i8>), row_len, input_scale, output);
    }
}

/// Short rows skip their maximum where the weights of the extreme codes still fit `f32`.
#[test]
fn rows_of_extreme_codes_at_extreme_scales() {
    let x = [[0u8; 8], [255; 8], [0, 1, 2, 3, 4, 5, 6, 40], [255, 254, 250, 230, 210, 0, 1, 2]];
    for input_scale in [0.4, 0.485, 0.49, 0.68, 0.7] {
        for output_scale in [2f32.powi(-32), 1.0 / 256.0, 1e20] {
            let output = QuantParams::<u8>::from_scale(output_scale, 0).unwrap();
            check(x.as_flattened(), 8, input_scale, output);
        }
    }
}

/// Being within 1 is the promise, but it should be the exception.
#[test]
fn the_float_form_is_nearly_always_exact() {
    let x = Rng::new(3).vec(4000, Rng::bits::<i8>);
    let codes: Vec<i32> = x.iter().map(|&code| code.into()).collect();
    let want: Vec<_> = codes.chunks(10).flat_map(|row| reference(row, 0.02, 1.0 / 256.0)).collect();
    for cpu in backends() {
        let mut out = vec![0u8; x.len()];
        float_table(cpu, &x, 10, &FloatTable::new(0.02, 1.0, usual()).unwrap(), &mut out).unwrap();
        assert!(
            out.iter().zip(&want).filter(|&(&got, want)| want[0] != i32::from(got)).count() < 20
        );
    }
}

#[test]
fn the_output_zero_point_counts() {
    assert_eq!(
        check(&[0u8, 0], 2, 1.0, QuantParams::<u8>::from_scale(1.0 / 256.0, 10).unwrap()),
        [138; 2]
    );
}

#[test]
fn equal_values_do_not_wrap_the_sum() {
    assert_eq!(check(&[5i8; 512], 512, 1.0, usual::<i8>())[1], -127);
    assert_eq!(check(&vec![0i8; 65_538], 65_538, 1.0, usual::<i8>()), [-128; 2]);
}

#[test]
fn only_the_float_form_keeps_a_long_tail() {
    let mut x = vec![0i8; 30_001];
    x[0] = 120;
    assert_eq!(check(&x, x.len(), 0.1, usual::<i8>()), [88, 127]);
}

#[test]
fn bad_arguments() {
    let tiny = QuantParams::<i8>::from_scale(1e-10, 0).unwrap();
    assert_eq!(FloatTable::new(1.0, 1.0, tiny).unwrap_err(), Error::SoftmaxScale(1e-10));
    assert_eq!(FloatTable::new(0.0, 1.0, usual::<i8>()).unwrap_err(), Error::Scale(0.0));
    assert_eq!(IntegerTable::new(1.0, -1.0, usual::<i8>()).unwrap_err(), Error::Beta(-1.0));
    assert_eq!(IntegerTable::new(1e30, 1e30, usual::<i8>()).unwrap_err(), Error::Beta(1e30));
    let (cpu, table) = (Cpu::detect(), FloatTable::new(1.0, 1.0, usual::<i8>()).unwrap());
    assert_eq!(float_table(cpu, &[0i8; 3], 0, &table, &mut [0; 3]), Err(Error::EmptyAxis));
    assert_eq!(
        float_table(cpu, &[0i8; 3], 3, &table, &mut [0; 4]),
        Err(Error::Length { expected: 3, found: 4 })
    );
}
