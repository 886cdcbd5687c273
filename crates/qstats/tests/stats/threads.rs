//! Threads change no result.

use qstats::{Cpu, Error, compare, kld, quantile, summary};
use testkit::Rng;

use crate::data::{assert_close, widened};

#[test]
fn long_slices_give_the_same_bits() {
    let (alone, shared) = (Cpu::detect(), Cpu::detect().parallel());
    let mut a = Rng::new(14).vec(600_001, |rng| rng.uniform(0.0, 3.0));
    let b: Vec<f32> = a.iter().map(|a| a.clamp(0.5, 2.5)).collect();
    assert_eq!(summary(alone, &a), summary(shared, &a));
    assert_eq!(compare(alone, &a, &b), compare(shared, &a, &b));
    assert_eq!(kld(alone, &a, &b), kld(shared, &a, &b));
    assert_close(summary(shared, &a).unwrap().mean, widened(&a).iter().sum::<f64>() / 600_001.0);

    let median = *a.clone().select_nth_unstable_by(300_000, f32::total_cmp).1;
    assert_eq!(quantile(shared, &a, 0.5), Ok(median.into()));

    a[599_999] = f32::NAN;
    assert_eq!(summary(shared, &a), Err(Error::NonFinite { index: 599_999 }));
    assert_eq!(quantile(shared, &a, 0.5), Err(Error::NonFinite { index: 599_999 }));
}
