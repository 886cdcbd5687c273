//! Quantized multiply, on every pair of codes. Its lengths are tested with the layers.

use qkernels::{Code, MulParams, Multiplier, QuantParams, mul};
use testkit::{Rng, backends, cases};

use crate::{code, multiplier, params};

fn check_all_pairs<Q: Code>([of_a, of_b, output]: [QuantParams<Q>; 3]) {
    let ratio = Multiplier::new((of_a.scale() * of_b.scale() / output.scale()).into()).unwrap();
    let steps = |code: Q, params: QuantParams<Q>| Into::<i32>::into(code) - params.zero_point();
    let reference = |(&a, &b): (&Q, &Q)| {
        code(multiplier::reference(steps(a, of_a) * steps(b, of_b), ratio).into(), output)
    };
    let pairs = (0..=u16::MAX).map(bytemuck::cast::<u16, [Q; 2]>);
    let (a, b): (Vec<Q>, Vec<Q>) = pairs.map(|[a, b]| (a, b)).unzip();
    let want = Vec::from_iter(a.iter().zip(&b).map(reference));
    let prepared = MulParams::new(of_a, of_b, output).unwrap();
    for cpu in backends() {
        let mut got = vec![Q::default(); want.len()];
        mul(cpu, &a, &b, &prepared, &mut got).unwrap();
        assert!(got == want, "{cpu:?}, {of_a:?}, {of_b:?}, {output:?}");
    }
}

#[test]
fn all_pairs_for_ratios_of_every_size() {
    let mut rng = Rng::new(1);
    for exponent in (-18..=1).step_by(20 / cases(20)) {
        let scales = [rng.uniform(0.5, 1.0), 2f32.powi(exponent), 1.0];
        check_all_pairs::<i8>(scales.map(|scale| params(scale, rng.bits::<i8>().into())));
    }
}

/// Short mantissas make ties in both roundings, and zero points at the ends the largest products.
#[test]
fn all_pairs_with_many_ties() {
    let ratios = [0.375, 1.0 / 64.0, 5.0 / 2048.0, 2f32.powi(-17), 65535.0 / 131_072.0];
    for ratio in ratios.into_iter().take(cases(ratios.len())) {
        for zero_point in [0, 130, 255] {
            check_all_pairs::<u8>([params(ratio, 0), params(1.0, zero_point), params(1.0, 128)]);
        }
    }
}
