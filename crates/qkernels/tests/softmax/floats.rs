//! Softmax of floats.

use qkernels::{
    Cpu, Error, Float, bf16, f16,
    softmax::{in_place, softmax},
};
use testkit::{Rng, cases, check_output};

use crate::shapes;

fn reference(row: &[f32], beta: f32) -> Vec<f64> {
    let max = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let weights: Vec<_> =
        row.iter().map(|&x| (f64::from(beta) * f64::from(x - max)).exp()).collect();
    let sum: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / sum).collect()
}

fn close(&got: &f32, &want: &f64) -> bool {
    if want.is_nan() { got.is_nan() } else { (f64::from(got) - want).abs() <= 1e-7 + 1e-5 * want }
}

fn check<F: Float>(x: &[F], row_len: usize, beta: f32) {
    let wide: Vec<f32> = x.iter().map(|&x| x.into()).collect();
    let want: Vec<_> = wide.chunks(row_len).flat_map(|row| reference(row, beta)).collect();
    check_output(x, &want, |cpu, x, out| softmax(cpu, x, row_len, beta, out).unwrap(), close);
    let overwrite = |cpu, x: &[f32], out: &mut [f32]| {
        out.copy_from_slice(x);
        in_place(cpu, out, row_len, beta).unwrap();
    };
    check_output(&wide, &want, overwrite, close);
}

#[test]
fn every_shape() {
    let mut rng = Rng::new(1);
    for (rows, len) in shapes() {
        let (centre, spread) = (rng.pick(&[0.0, -1000.0, 500.0]), rng.pick(&[0.1, 3.0, 60.0]));
        check(
            &rng.vec(rows * len, |rng| centre + rng.uniform(-spread, spread)),
            len,
            rng.pick(&[1.0, 0.37, 2.5]),
        );
    }
}

#[test]
fn every_half_precision_pattern() {
    for row_len in [8, 128] {
        let patterns = || (0..=u16::MAX).step_by(16 / cases(16));
        check(&Vec::from_iter(patterns().map(f16::from_bits)), row_len, 1.0);
        check(&Vec::from_iter(patterns().map(bf16::from_bits)), row_len, 1.0);
    }
}

#[test]
fn a_bad_row_is_nan_throughout_and_its_neighbours_are_not() {
    let mut rng = Rng::new(2);
    for len in [1, 3, 10, 17, 70] {
        let mut x = vec![f32::NEG_INFINITY; len];
        for (at, special) in (0..len)
            .zip([f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MIN, f32::MAX].repeat(len))
        {
            x.extend((0..2 * len).map(|i| if i == at { special } else { rng.gaussian() }));
        }
        check(&x, len, 1.0);
    }
}

#[test]
fn a_masked_element_is_exactly_zero() {
    for (rows, len) in [(1, 2), (8, 2), (1, 100)] {
        let x = [0.0, f32::NEG_INFINITY].repeat(rows * len / 2);
        let zero_where_masked = |&got: &f32, &x: &f32| (got == 0.0) == x.is_infinite();
        check_output(
            &x,
            &x,
            |cpu, x, out| softmax(cpu, x, len, 1.0, out).unwrap(),
            zero_where_masked,
        );
    }
}

#[test]
fn any_beta() {
    let mut rng = Rng::new(3);
    for beta in [1e-45, 1e-38, 9e-7, 1e-6, 1e-3, 1e3, 1e6, 2e6, 3e38] {
        let spread = (2.0 / beta as f64).min(1e38) as f32;
        let mut x = rng.vec(60, |rng| rng.uniform(-1.0, 1.0) * spread);
        x[7] = f32::NEG_INFINITY;
        check(&x, 10, beta);
        check(&x, 60, beta);
    }
}

/// One running `f32` sum would lose the small terms.
#[test]
fn a_long_row_sums_accurately() {
    let mut x = vec![-2.3f32; cases(400_000)];
    x[0] = 0.0;
    check(&x, x.len(), 1.0);
}

#[test]
fn bad_arguments() {
    let (cpu, x) = (Cpu::detect(), [0f32, 100.0, 1.0]);
    for beta in [-1.0, 0.0, f32::NAN, f32::INFINITY] {
        assert!(matches!(softmax(cpu, &x, 3, beta, &mut [0.0; 3]), Err(Error::Beta(_))));
        assert!(matches!(in_place(cpu, &mut [0.0], 1, beta), Err(Error::Beta(_))));
    }
    for beta in [1.0, 1e-40] {
        assert_eq!(softmax(cpu, &x, 0, beta, &mut [0.0; 3]), Err(Error::EmptyAxis));
        assert_eq!(
            softmax(cpu, &x, 2, beta, &mut [0.0; 3]),
            Err(Error::PartialRow { len: 3, row_len: 2 })
        );
        assert_eq!(
            softmax(cpu, &x, 1, beta, &mut [0.0; 2]),
            Err(Error::Length { expected: 3, found: 2 })
        );
        assert_eq!(in_place(cpu, &mut [], usize::MAX, beta), Ok(()));
    }
}

#[cfg(feature = "rayon")]
#[test]
fn threads_change_nothing() {
    for row_len in [10, 1000] {
        let x = Rng::new(4).vec(132_000 + row_len, |rng| rng.uniform(-5.0, 5.0));
        let (mut alone, mut together) = (vec![0.0; x.len()], vec![1.0; x.len()]);
        softmax(Cpu::detect(), &x, row_len, 1.0, &mut alone).unwrap();
        softmax(Cpu::detect().parallel(), &x, row_len, 1.0, &mut together).unwrap();
        assert!(alone == together);
    }
}
