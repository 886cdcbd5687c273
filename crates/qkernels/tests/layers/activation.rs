//! Tables, and the product of two tensors. The conformance vectors hold both to LiteRT's codes.

use qkernels::activation::{Function, Table, apply};
use qkernels::{Code, MulParams, Multiplier, mul};
use testkit::{Rng, cases, check_map, check_output, check_values, check_zip};

use crate::{clamped, params};

#[test]
fn any_table_at_every_length() {
    let plain = |code: i8| (code as u8).wrapping_mul(37).rotate_left(3);
    let table = Table::from_codes(plain);
    check_map(Rng::bits, |cpu, x, out| apply(cpu, x, &table, out).unwrap(), plain);
}

#[test]
fn functions_are_within_a_rounding_of_their_formulas() {
    let gelu = |x: f64| x / 2.0 * libm::erfc(-x / 2f64.sqrt());
    let gelu_tanh = |x: f64| {
        x / 2.0 * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
    };
    let formulas: [(Function, &dyn Fn(f64) -> f64); 5] = [
        (Function::Sigmoid, &|x| 1.0 / (1.0 + (-x).exp())),
        (Function::Tanh, &f64::tanh),
        (Function::Gelu, &gelu),
        (Function::GeluTanh, &gelu_tanh),
        (Function::HardSwish, &|x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0),
    ];
    let codes = Vec::from_iter(0..=255u8);
    for (function, formula) in formulas {
        // LiteRT refuses the last for hard swish.
        for (from, to) in [(0.05, 0.03), (0.004, 0.002), (0.3, 0.01), (2.0, 0.01)] {
            let table = Table::new(function, params::<u8>(from, 100), params::<i8>(to, -30));
            let real = |&code: &u8| {
                (formula(f64::from(from) * (f64::from(code) - 100.0)) / f64::from(to) - 30.0)
                    .clamp(-128.0, 127.0)
            };
            let most = if function == Function::HardSwish && from < 2.0 { 1.5 } else { 0.501 };
            let near = |&got: &i8, want: &f64| (f64::from(got) - want).abs() <= most;
            check_output(
                &codes,
                &Vec::from_iter(codes.iter().map(real)),
                |cpu, x, out| apply(cpu, x, &table, out).unwrap(),
                near,
            );
        }
    }
}

#[test]
fn nan_gives_the_zero_point_and_infinity_the_clamp() {
    let table = Table::from_fn(
        f32::ln,
        params::<i8>(1.0, 0),
        params::<i8>(0.1, 5).with_clamp(-9, 20).unwrap(),
    );
    let want = |code: i8| [5, -9, 5, 12, 16, 19, 20][(code + 1) as usize];
    check_values(&[-1, 0, 1, 2, 3, 4, 5], |cpu, x, out| apply(cpu, x, &table, out).unwrap(), want);
}

fn check_mul<Q: Code>(rng: &mut Rng) {
    let [a, b, output] = [0.1, 0.1, 2f32.powi(rng.int(-9..=2))]
        .map(|most| params::<Q>(rng.uniform(most / 8.0, most), rng.bits::<Q>().into()));
    let output = output.with_clamp(output.least() + 3, output.greatest() - 9).unwrap();
    let multiplier = Multiplier::new((a.scale() * b.scale() / output.scale()).into()).unwrap();
    let plain = |x: Q, y: Q| {
        let steps = multiplier.apply((x.into() - a.zero_point()) * (y.into() - b.zero_point()));
        clamped((steps + output.zero_point()).into(), output)
    };
    let prepared = MulParams::new(a, b, output).unwrap();
    check_zip(Rng::bits, |cpu, x, y, out| mul(cpu, x, y, &prepared, out).unwrap(), plain);
}

#[test]
fn tensors_multiply() {
    let mut rng = Rng::new(1);
    for _ in 0..cases(4) {
        check_mul::<i8>(&mut rng);
        check_mul::<u8>(&mut rng);
    }
}
