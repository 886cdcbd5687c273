//! The divergences of two lists of weights.

use qstats::{kld, relative_entropy};
use testkit::{Rng, Setup, backends};

use crate::data::{Value, assert_within, for_each_type, lengths, widened};

fn reference(a: &[f64], b: &[f64], empty_cost: f64) -> f64 {
    let (a_sum, b_sum) = (a.iter().sum::<f64>(), b.iter().sum::<f64>());
    let term = |(a, b): (&f64, &f64)| match (a / a_sum, b / b_sum) {
        (0.0, _) => 0.0,
        (_, 0.0) => empty_cost,
        (p, q) => p * (p / q).ln(),
    };
    a.iter().zip(b).map(term).sum()
}

#[track_caller]
fn check<T: Value>(a: &[T], b: &[T]) {
    let want = [1.0, f64::INFINITY].map(|cost| reference(&widened(a), &widened(b), cost));
    for setup in Setup::all() {
        let (a, b) = (setup.input(a), setup.input(b));
        for (divergence, want) in [kld, relative_entropy].into_iter().zip(want) {
            assert_within(divergence(setup.cpu, &a, &b).unwrap(), want, 1e-15 + 1e-13 * want);
        }
    }
}

#[test]
fn every_type_and_length() {
    fn check_lengths<T: Value>(value: fn(&mut Rng) -> T) {
        let mut rng = Rng::new(7);
        let mut weights = |len, allowed: fn(f64) -> bool| -> Vec<T> {
            let values = std::iter::repeat_with(|| value(&mut rng));
            values.filter(|&x| allowed(x.into())).take(len).collect()
        };
        for len in lengths() {
            let [a, b] = [(); 2]
                .map(|()| [weights(1, |x| x > 0.0), weights(len - 1, |x| x >= 0.0)].concat());
            check(&a, &b);
            check(&a, &weights(len, |x| x > 0.0));
        }
    }
    for_each_type!(check_lengths);
}

#[test]
fn ratios_of_every_size() {
    let mut rng = Rng::new(8);
    for _ in 0..testkit::cases(200) {
        let positive = |rng: &mut Rng| f32::from_bits(rng.int(1..=0x7f7f_ffff) as u32);
        check(&rng.vec(3, positive), &rng.vec(3, positive));
        check(&[1.0, rng.uniform(0.3, 3.0)], &[1.0, rng.uniform(0.3, 3.0)]);
    }
    check(&[f32::MAX, 1e-45], &[1e-45, f32::MAX]);
}

#[test]
fn nearly_equal_distributions_keep_their_relative_accuracy() {
    for middle in [1 << 12, 1 << 20, 1 << 26] {
        // For weights 1 ± d against equal ones, the divergence is d²/2 + d⁴/12 + …
        let (a, b) = ([middle + 1, middle - 1].repeat(501), vec![7; 1002]);
        let square = f64::from(middle).powi(-2);
        let want = square / 2.0 + square * square / 12.0;
        for cpu in backends() {
            assert_within(kld(cpu, &a, &b).unwrap(), want, 1e-7 * want);
        }
    }
}

#[test]
fn equal_distributions_give_zero() {
    let a = Rng::new(9).vec(333, |rng| rng.gaussian().max(0.0));
    for cpu in backends() {
        assert_eq!(kld(cpu, &a, &a), Ok(0.0));
        assert_eq!(relative_entropy(cpu, &[0.0, -0.0, 1.0_f32], &[-0.0, 0.0, 1.0]), Ok(0.0));
    }
}
