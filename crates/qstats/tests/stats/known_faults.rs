//! Inputs on which MindSpore Lite's statistics go wrong.

use qstats::{Cpu, Error, clip_rate, cosine, kld, mean_std, quantile, summary};
use testkit::backends;

use crate::data::assert_close;

#[test]
fn the_spread_of_0_and_4_is_a_standard_deviation() {
    assert_eq!(summary(Cpu::detect(), &[0.0_f32, 4.0]).unwrap().std, 2.0);
}

#[test]
fn std_of_more_values_than_f32_can_count() {
    let x = [-1.0_f32, 1.0].repeat(1 << 24);
    assert_eq!(mean_std(Cpu::detect(), &x), Ok((0.0, 1.0)));
}

#[test]
fn huge_values_do_not_overflow_the_mean_or_std() {
    for cpu in backends() {
        assert_eq!(mean_std(cpu, &[-1e20_f32, 1e20]), Ok((0.0, 1e20_f32.into())));
        assert_eq!(mean_std(cpu, &[3e38_f32; 2]), Ok((3e38_f32.into(), 0.0)));
    }
}

#[test]
fn a_quantile_position_beyond_the_precision_of_f32() {
    let mut x = vec![0_u8; (1 << 24) + 4];
    x[12_345] = 5;
    assert_eq!(quantile(Cpu::detect(), &x, 1.0), Ok(5.0));
    assert_close(quantile(Cpu::detect(), &x, 0.999_999_97).unwrap(), 2.483_417_149_633_169);
}

#[test]
fn nan_and_nothing_have_no_minimum_quantile_or_clip_rate() {
    let cpu = Cpu::detect();
    for (index, x) in [[f32::NAN, 1.0], [1.0, f32::NAN]].iter().enumerate() {
        assert_eq!(summary(cpu, x), Err(Error::NonFinite { index }));
        assert_eq!(quantile(cpu, x, 0.5), Err(Error::NonFinite { index }));
        assert_eq!(clip_rate(cpu, &[5.0, 0.0], x), Err(Error::NonFinite { index }));
    }
    assert_eq!(summary::<f32>(cpu, &[]), Err(Error::Empty));
}

#[test]
fn cosine_has_no_epsilon_and_refuses_nan() {
    for cpu in backends() {
        assert_eq!(cosine(cpu, &[1e-4_f32], &[1e-4]), Ok(1.0));
        assert_eq!(cosine(cpu, &[1e-9_f32], &[-1e-9]), Ok(-1.0));
        assert_eq!(cosine(cpu, &[f32::NAN], &[1.0]), Err(Error::NonFinite { index: 0 }));
    }
}

#[test]
fn kld_of_integer_counts_is_not_truncated() {
    for cpu in backends() {
        assert_close(kld(cpu, &[1, 3], &[3, 1]).unwrap(), 3_f64.ln() / 2.0);
    }
}

#[test]
fn kld_refuses_a_zero_sum_and_a_shorter_b() {
    let cpu = Cpu::detect();
    assert_eq!(kld(cpu, &[0, 0], &[1, 1]), Err(Error::ZeroWeights));
    assert_eq!(kld(cpu, &[1, 1], &[0, 0]), Err(Error::ZeroWeights));
    assert_eq!(kld(cpu, &[1, 1], &[1]), Err(Error::Length { expected: 2, found: 1 }));
}
