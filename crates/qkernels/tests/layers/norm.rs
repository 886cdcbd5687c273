//! Layer normalization.

use qkernels::{Backend, Code, Cpu, Error, LayerNorm, layer_norm};
use testkit::{Rng, cases, check_output, same};

use crate::{ends, params};

fn check<I: Code>(rng: &mut Rng, len: usize) {
    let [least, greatest] = ends::<I>();
    // Any codes, equal ones, one outlier, and the greatest variance.
    let mut x = [
        rng.vec(len, Rng::bits),
        vec![greatest; 2 * len],
        Vec::from_iter((0..len).map(|i| [least, greatest][i % 2])),
    ]
    .concat();
    x[2 * len] = rng.pick(&[least, bytemuck::cast((greatest.into() - 1) as u8)]);
    let (scale, epsilon) = (rng.pick(&[1e-30, 1e-4, 0.05, 30.0]), rng.pick(&[0.0, 1e-12, 1e-5]));
    let step: f32 = rng.pick(&[2e-4, 0.03, 0.03, 2.0]);
    let (weight, bias) = (rng.vec(len, Rng::gaussian), rng.vec(len, Rng::gaussian));
    let norm = LayerNorm::new(
        params::<I>(scale, 3),
        &weight,
        &bias,
        epsilon,
        params::<i8>(step, -7),
        vec![0; 2 * len],
    )
    .unwrap();

    let mut out = vec![0; x.len()];
    layer_norm(Cpu::new(Backend::Scalar).unwrap(), &x, &norm, &mut out).unwrap();
    for (row, out) in x.chunks(len).zip(out.chunks(len)) {
        let row = Vec::from_iter(row.iter().map(|&code| f64::from(Into::<i32>::into(code))));
        let mean = row.iter().sum::<f64>() / len as f64;
        let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64;
        let deviation =
            (variance + f64::from(epsilon) / f64::from(scale).powi(2)).sqrt().max(1e-300);
        for i in 0..len {
            let real = ((row[i] - mean) / deviation * f64::from(weight[i]) + f64::from(bias[i]))
                / f64::from(step)
                - 7.0;
            assert!(
                (f64::from(out[i]) - real.clamp(-128.0, 127.0)).abs() <= 0.6,
                "{} for {real}, {norm:?}",
                out[i]
            );
        }
    }
    check_output(&x, &out, |cpu, x, out| layer_norm(cpu, x, &norm, out).unwrap(), same);
}

#[test]
fn codes_are_near_the_real_result_and_the_same_everywhere() {
    let mut rng = Rng::new(1);
    for len in [1, 2, 3, 17, 64, 65, 384].repeat(cases(12)) {
        check::<i8>(&mut rng, len);
        check::<u8>(&mut rng, len);
    }
    check::<u8>(&mut rng, 1 << 16);
}

#[test]
fn bad_parameters() {
    let unit = params::<i8>(1.0, 0);
    let norm = |weight: &[f32], bias: &[f32], epsilon| {
        LayerNorm::new(unit, weight, bias, epsilon, unit, vec![0; 2 * weight.len()])
    };
    assert_eq!(norm(&[], &[], 0.0).unwrap_err(), Error::EmptyAxis);
    assert_eq!(norm(&[1.0], &[0.0], -1.0).unwrap_err(), Error::Epsilon(-1.0));
    assert_eq!(norm(&[4e4], &[0.0], 0.0).unwrap_err(), Error::Multiplier(4e4));
    assert_eq!(norm(&[1.0; 2], &[0.0, f32::NAN], 0.0).unwrap_err(), Error::Bias { index: 1 });
    assert_eq!(norm(&vec![1.0; 65_537], &vec![0.0; 65_537], 0.0).unwrap_err(), Error::SumOverflow);
    let result =
        layer_norm(Cpu::detect(), &[0; 3], &norm(&[1.0; 2], &[0.0; 2], 0.0).unwrap(), &mut [0; 3]);
    assert_eq!(result, Err(Error::PartialRow { len: 3, row_len: 2 }));
}
