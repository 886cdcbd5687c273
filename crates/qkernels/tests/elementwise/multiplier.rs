//! Fixed-point multipliers.

use qkernels::{Error, Multiplier, multiply};
use testkit::{Rng, cases, check_map, check_values};

/// The two roundings, one after the other.
pub(crate) fn reference(x: i32, multiplier: Multiplier) -> i32 {
    let (left, right) = (multiplier.exponent().max(0), (-multiplier.exponent()).max(0));
    let product = ((i128::from(x) << left) * i128::from(multiplier.mantissa()) + (1 << 30)) >> 31;
    let away = product.signum() * ((2 * product.abs() + (1 << right)) >> (right + 1));
    away.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// Of every magnitude, limits included.
pub(crate) fn any_i32(rng: &mut Rng) -> i32 {
    let value = rng.bits();
    rng.pick(&[value, value, value, i32::MIN, i32::MAX]) >> rng.int(-8..=31).max(0)
}

fn check(x: &[i32], multiplier: Multiplier) {
    assert!(x.iter().all(|&x| multiplier.apply(x) == reference(x, multiplier)), "{multiplier:?}");
    check_values(
        x,
        |cpu, x, out| multiply(cpu, x, multiplier, out).unwrap(),
        |x| reference(x, multiplier),
    );
}

#[test]
fn every_exponent_matches_the_definition() {
    let mut rng = Rng::new(1);
    for exponent in -31..=30 {
        for mantissa in [0, 1, 1 << 30, (1 << 30) + 1, i32::MAX, rng.int(0..=i32::MAX)] {
            let x: Vec<_> = (-20..20).chain(rng.vec(cases(500), any_i32)).collect();
            check(&x, Multiplier::from_parts(mantissa, exponent).unwrap());
        }
    }
}

#[test]
fn every_length() {
    for multiplier in [0.3, 7.1].map(|real| Multiplier::new(real).unwrap()) {
        check_map(
            any_i32,
            |cpu, x, out| multiply(cpu, x, multiplier, out).unwrap(),
            |x| reference(x, multiplier),
        );
    }
}

#[test]
fn negative_ties_go_away_from_zero_in_vectors_too() {
    let quarter = Multiplier::new(0.25).unwrap();
    check_values(&[-2; 100], |cpu, x, out| multiply(cpu, x, quarter, out).unwrap(), |_| -1);
}

#[test]
fn a_left_shift_saturates() {
    let two = Multiplier::from_parts(1 << 30, 2).unwrap();
    check_values(&[1 << 30; 100], |cpu, x, out| multiply(cpu, x, two, out).unwrap(), |_| i32::MAX);
}

#[test]
fn reals_at_the_limits() {
    let parts = |real| Multiplier::new(real).map(|m| (m.mantissa(), m.exponent()));
    assert_eq!(parts(1f64.next_down()), Ok((1 << 30, 1)));
    assert_eq!(parts(2f64.powi(-32).next_down()), Ok((1 << 30, -31)));
    assert_eq!([0.0, -0.0, 2e-10, 5e-324].map(parts), [Ok((0, 0)); 4]);
    for real in [-1.0, f64::NAN, f64::INFINITY, 2f64.powi(30).next_down()] {
        assert!(matches!(parts(real), Err(Error::Multiplier(_))));
    }
    for (mantissa, exponent) in [(-1, 0), (1, -32), (1, 31)] {
        assert_eq!(
            Multiplier::from_parts(mantissa, exponent),
            Err(Error::MultiplierParts { mantissa, exponent })
        );
    }
}
