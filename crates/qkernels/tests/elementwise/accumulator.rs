//! Both methods of requantizing accumulators.

use qkernels::{
    AccRequantizer, Axis, Code, Cpu, Error, Multiplier, QuantParams, requantize_acc,
    requantize_acc_per_axis,
};
use testkit::{Rng, cases, check_map, check_output, check_values, same};

use crate::{
    any_params, any_scale, axes, code,
    multiplier::{self, any_i32},
    params, per_axis,
};

#[derive(Clone, Copy)]
struct Case<Q> {
    fixed: bool,
    scales: [f32; 2],
    output: QuantParams<Q>,
    prepared: AccRequantizer<Q>,
}

impl<Q: Code> Case<Q> {
    fn any(rng: &mut Rng, fixed: bool) -> Self {
        let (scales, output) = ([any_scale(rng), any_scale(rng)], any_params(rng));
        let prepare = if fixed { AccRequantizer::fixed } else { AccRequantizer::float };
        match prepare(scales[0], scales[1], output) {
            Ok(prepared) => Self { fixed, scales, output, prepared },
            Err(_) => Self::any(rng, fixed),
        }
    }

    fn reference(x: i32, Self { fixed, scales: [input, weight], output, .. }: Self) -> Q {
        let steps = if fixed {
            let ratio = f64::from(input) * f64::from(weight) / f64::from(output.scale());
            multiplier::reference(x, Multiplier::new(ratio).unwrap()).into()
        } else {
            (x as f32 * (input * weight / output.scale())).round_ties_even().into()
        };
        code(steps, output)
    }

    fn run(&self, cpu: Cpu, x: &[i32], out: &mut [Q]) {
        requantize_acc(cpu, x, &self.prepared, out).unwrap();
    }
}

#[test]
fn many_scales() {
    let mut rng = Rng::new(1);
    for fixed in [true, false].repeat(cases(300)) {
        let (signed, unsigned) =
            (Case::<i8>::any(&mut rng, fixed), Case::<u8>::any(&mut rng, fixed));
        let x = rng.vec(300, any_i32);
        check_values(&x, |cpu, x, out| signed.run(cpu, x, out), |x| Case::reference(x, signed));
        check_values(&x, |cpu, x, out| unsigned.run(cpu, x, out), |x| Case::reference(x, unsigned));
    }
}

#[test]
fn every_length_and_axis() {
    let mut rng = Rng::new(2);
    for fixed in [true, false] {
        let case = Case::<i8>::any(&mut rng, fixed);
        check_map(any_i32, |cpu, x, out| case.run(cpu, x, out), |x| Case::reference(x, case));
        for axis in axes() {
            let cases = rng.vec(axis.extent(), |rng| Case::<u8>::any(rng, fixed));
            let prepared: Vec<_> = cases.iter().map(|case| case.prepared).collect();
            let x = rng.vec(axis.elements(), any_i32);
            let want = per_axis(&x, axis, &cases, Case::reference);
            check_output(
                &x,
                &want,
                |cpu, x, out| requantize_acc_per_axis(cpu, x, axis, &prepared, out).unwrap(),
                same,
            );
        }
    }
}

#[test]
fn stored_multipliers_need_not_be_normalized() {
    let mut rng = Rng::new(3);
    for _ in 0..cases(200) {
        let mantissa = rng.int(0..=i32::MAX) >> rng.int(0..=31);
        let stored = Multiplier::from_parts(mantissa, rng.int(-31..=30)).unwrap();
        let output = any_params::<i8>(&mut rng);
        let prepared = AccRequantizer::from_multiplier(stored, output);
        check_values(
            &rng.vec(300, any_i32),
            |cpu, x, out| requantize_acc(cpu, x, &prepared, out).unwrap(),
            |x| code(multiplier::reference(x, stored).into(), output),
        );
    }
}

#[test]
fn bad_parameters() {
    let output = params::<i8>(1.0, 0);
    assert_eq!(AccRequantizer::fixed(1.0, 0.0, output).unwrap_err(), Error::Scale(0.0));
    assert_eq!(AccRequantizer::float(-1.0, 1.0, output).unwrap_err(), Error::Scale(-1.0));
    assert!(matches!(AccRequantizer::fixed(1e5, 1e5, output), Err(Error::Multiplier(_))));
    assert!(matches!(AccRequantizer::float(1e30, 1e30, output), Err(Error::Multiplier(_))));
    let mixed = [AccRequantizer::fixed, AccRequantizer::float]
        .map(|prepare| prepare(1.0, 1.0, output).unwrap());
    let result = requantize_acc_per_axis(
        Cpu::detect(),
        &[0; 2],
        Axis::new(1, 2, 1).unwrap(),
        &mixed,
        &mut [0; 2],
    );
    assert_eq!(result, Err(Error::MixedMethods));
}
