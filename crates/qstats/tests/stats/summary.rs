//! The figures of one tensor.

use qstats::{RunningSummary, Summary, bf16, f16, mean_std, sparsity, summary};
use testkit::{Rng, Setup, backends};

use crate::data::{Value, assert_close, assert_within, extremes, for_each_type, lengths, widened};

#[track_caller]
fn assert_summarizes(got: Summary, x: &[f64]) {
    let count = x.len() as f64;
    let rough = x.iter().sum::<f64>() / count;
    let correction = x.iter().map(|x| x - rough).sum::<f64>() / count;
    let variance = x.iter().map(|x| (x - rough - correction).powi(2)).sum::<f64>() / count;
    let zeros = x.iter().filter(|&&x| x == 0.0).count();

    assert_eq!((got.count, got.sparsity), (x.len() as u64, zeros as f64 / count));
    assert_eq!((got.min, got.max), extremes(x));
    let size = x.iter().map(|x| x.abs()).sum::<f64>() / count;
    assert_within(got.mean, rough + correction, 1e-12 * size);
    assert_close(got.std, variance.sqrt());
}

/// Checks `x` whole, and in pieces that are observed and merged by turns.
#[track_caller]
fn check<T: Value>(x: &[T]) {
    let wide = widened(x);
    for setup in Setup::all() {
        let (cpu, placed) = (setup.cpu, setup.input(x));
        let whole = summary(cpu, &placed).unwrap();
        assert_summarizes(whole, &wide);
        assert_eq!(summary(cpu, x), Ok(whole), "the address matters");
        assert_eq!(mean_std(cpu, &placed), Ok((whole.mean, whole.std)));
        assert_eq!(sparsity(cpu, &placed), Ok(whole.sparsity));
    }
    for cpu in backends() {
        let mut halves = [RunningSummary::new(), RunningSummary::new()];
        for (index, piece) in x.chunks(7).enumerate() {
            halves[index % 2].observe(cpu, piece).unwrap();
        }
        let [mut all, other] = halves;
        all.merge(&other);
        assert_summarizes(all.finish().unwrap(), &wide);
    }
}

#[test]
fn every_type_and_length() {
    fn check_lengths<T: Value>(value: fn(&mut Rng) -> T) {
        let mut rng = Rng::new(1);
        lengths().for_each(|len| check(&rng.vec(len, value)));
    }
    for_each_type!(check_lengths);
}

#[test]
fn a_mean_far_above_the_spread() {
    let mut rng = Rng::new(2);
    for offset in [3.0, 7.9, 8.1, 1e3, -1e7] {
        check(&rng.vec(1001, |rng| offset + rng.gaussian()));
    }
    check(&rng.vec(1001, |rng| i32::MAX - rng.int(0..=1)));
    check(&rng.vec(1001, |rng| f32::from_bits(f32::MAX.to_bits() - rng.int(0..=2) as u32)));
}

#[test]
fn a_huge_first_value_and_masked_scores() {
    let mut rng = Rng::new(3);
    let mut x = rng.vec(1001, Rng::gaussian);
    x[0] = 1e30;
    check(&x);
    check(&rng.vec(1001, |rng| if rng.bits::<u8>() < 99 { f32::MIN } else { rng.gaussian() }));
}

#[test]
fn constant_data_has_no_spread() {
    for value in [0.1, -3e38, 1e-45, 0.0_f32] {
        check(&[value; 1001]);
    }
    let x = vec![0.1_f32; 600_001];
    assert_eq!(mean_std(qstats::Cpu::detect(), &x), Ok((0.1_f32.into(), 0.0)));
}

#[test]
fn a_zero_extreme_is_positive() {
    for cpu in backends() {
        let got = summary(cpu, &[-0.0_f32, 0.0, -0.0]).unwrap();
        assert_eq!((got.min.to_bits(), got.max.to_bits(), got.sparsity), (0, 0, 1.0));
    }
}

#[test]
fn every_half_pattern_is_widened_exactly_or_refused() {
    fn check_patterns<T: Value>(from_bits: fn(u16) -> T) {
        let step = 16 / testkit::cases(16);
        for cpu in backends() {
            for x in (0..=u16::MAX).step_by(step).map(from_bits) {
                let want = Some(x.into()).filter(|x: &f64| x.is_finite());
                let got = summary(cpu, &[x]).ok().map(|got| (got.min, got.mean));
                assert_eq!(got, want.zip(want));
            }
        }
    }
    check_patterns(f16::from_bits);
    check_patterns(bf16::from_bits);
}
