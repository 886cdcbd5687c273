//! Quantized add.

use qkernels::{Adder, Code, Cpu, Error, Multiplier, QuantParams, add};
use testkit::{Rng, backends, cases, check_zip};

use crate::{any_params, code, multiplier, params};

fn reference<Q: Code>([a, b, output]: [QuantParams<Q>; 3]) -> impl Fn(Q, Q) -> Q {
    let common = 2.0 * f64::from(a.scale().max(b.scale()));
    let ratios = [
        f64::from(a.scale()) / common,
        f64::from(b.scale()) / common,
        common / (1_048_576.0 * f64::from(output.scale())),
    ];
    let [from_a, from_b, to_output] = ratios.map(|ratio| Multiplier::new(ratio).unwrap());
    move |x, y| {
        let term = |code: Q, params: QuantParams<Q>, scale| {
            multiplier::reference((Into::<i32>::into(code) - params.zero_point()) << 20, scale)
        };
        code(
            multiplier::reference(term(x, a, from_a) + term(y, b, from_b), to_output).into(),
            output,
        )
    }
}

fn check_all_pairs<Q: Code>(params: [QuantParams<Q>; 3]) {
    let Ok(adder) = Adder::new(params[0], params[1], params[2]) else {
        return assert!(params[0].scale().max(params[1].scale()) / params[2].scale() > 5e14);
    };
    let pairs = (0..=u16::MAX).map(bytemuck::cast::<u16, [Q; 2]>);
    let (a, b): (Vec<Q>, Vec<Q>) = pairs.map(|[a, b]| (a, b)).unzip();
    let reference = reference(params);
    let want: Vec<_> = a.iter().zip(&b).map(|(&a, &b)| reference(a, b)).collect();
    for cpu in backends() {
        let mut got = vec![Q::default(); want.len()];
        add(cpu, &a, &b, &adder, &mut got).unwrap();
        assert!(got == want, "{cpu:?}, {params:?}");
    }
}

#[test]
fn all_pairs_for_many_scales() {
    let mut rng = Rng::new(1);
    for _ in 0..cases(24) {
        check_all_pairs::<i8>([(); 3].map(|()| any_params(&mut rng)));
        check_all_pairs::<u8>([(); 3].map(|()| any_params(&mut rng)));
    }
}

/// The terms are far larger than the output's range, and nearly cancel.
#[test]
fn all_pairs_for_a_fine_output() {
    for ratio in [2.0, 37.3, 1000.7, 30_011.0, 1e6, 1e12] {
        check_all_pairs::<i8>([params(ratio, 100), params(ratio * 1.001, -90), params(1.0, 5)]);
    }
}

/// Simple ratios make true ties, and ratios just off them make sums that only look like ties.
#[test]
fn all_pairs_with_many_ties() {
    for scales in [[0.5, 0.5, 1.0], [0.01, 0.02, 0.06], [0.5, 0.250_001, 1.0], [0.1, 1e-7, 0.4]] {
        check_all_pairs::<u8>([
            params(scales[0], 120),
            params(scales[1], 3),
            params(scales[2], 77),
        ]);
    }
}

#[test]
fn every_length() {
    for params in [[0.02, 0.031, 0.043], [0.5, 0.5, 1.0], [0.5, 0.250_001, 1.0]]
        .map(|scales| scales.map(|scale| params::<i8>(scale, -3)))
    {
        let adder = Adder::new(params[0], params[1], params[2]).unwrap();
        check_zip(
            Rng::bits,
            |cpu, a, b, out| add(cpu, a, b, &adder, out).unwrap(),
            reference(params),
        );
        assert_eq!(
            add(Cpu::detect(), &[0; 2], &[0; 3], &adder, &mut [0; 2]),
            Err(Error::Length { expected: 2, found: 3 })
        );
    }
}
