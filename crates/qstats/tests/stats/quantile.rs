//! Quantiles against a full sort.

use qstats::{quantile, quantiles};
use testkit::{Placement, Rng, Setup, cases};

use crate::data::{Value, for_each_type, lengths, widened};

const SOME: [f64; 8] = [0.5, 0.0, 1.0, 1e-4, 0.9999, 0.25, 0.49, 0.5];

#[track_caller]
fn check<T: Value>(x: &[T], q: &[f64]) {
    let mut sorted = widened(x);
    sorted.sort_by(f64::total_cmp);
    let reference = |q: &f64| {
        let p = (x.len() - 1) as f64 * q;
        let (below, above) = (sorted[p as usize], sorted[p.ceil() as usize]);
        (below + p.fract() * (above - below) + 0.0).to_bits()
    };
    let want: Vec<_> = q.iter().map(reference).collect();
    for setup in Setup::all().filter(|setup| x.len() < 2000 || setup.placement == Placement::End) {
        let (x, mut together) = (setup.input(x), setup.output(q.len()));
        quantiles(setup.cpu, &x, q, &mut together).unwrap();
        assert_eq!(
            bytemuck::cast_slice::<f64, u64>(&together),
            want,
            "{setup:?}, {} values",
            x.len()
        );
        for (&q, &want) in q.iter().zip(&want).take(SOME.len()) {
            assert_eq!(
                quantile(setup.cpu, &x, q).map(f64::to_bits),
                Ok(want),
                "{setup:?}, q = {q}"
            );
        }
    }
}

#[test]
fn every_type_and_length() {
    fn check_lengths<T: Value>(value: fn(&mut Rng) -> T) {
        let mut rng = Rng::new(10);
        lengths().chain([5003]).for_each(|len| check(&rng.vec(len, value), &SOME));
    }
    for_each_type!(check_lengths);
}

#[test]
fn ordered_periodic_and_repetitive_data() {
    let patterns: [fn(i32) -> i32; 8] = [
        |i| i,
        |i| -i,
        |i| (i - 4000).abs(),
        |i| i % 40,
        |i| i % 2,
        |_| 7,
        |i| if i % 2 == 0 { i32::MIN } else { i32::MAX },
        |i| if i % 101 == 0 { i - 4000 } else { 0 },
    ];
    for pattern in patterns {
        let x: Vec<i32> = (0..8000).map(pattern).collect();
        check(&x, &SOME);
    }
    let mut rng = Rng::new(11);
    check(&rng.vec(8000, |rng| rng.gaussian().max(0.0)), &SOME);
    check(&rng.vec(8000, |rng| rng.pick(&[f32::MIN, -0.0, 0.0, 1e-45, f32::MAX])), &SOME);
}

#[test]
fn many_random_ranks() {
    let mut rng = Rng::new(12);
    for _ in 0..cases(64) {
        let (len, levels) = (rng.int(257..=3000) as usize, rng.pick(&[3, 30, 300, 1 << 30]));
        let q = rng.vec(8, |rng| rng.uniform(0.0, 1.0).into());
        check(&rng.vec(len, |rng| rng.int(0..=levels)), &q);
    }
}

#[test]
fn many_quantiles_at_once() {
    let x = Rng::new(13).vec(20_000, Rng::gaussian);
    for count in [100, 3000] {
        check(&x, &(0..=count).rev().map(|i| f64::from(i) / f64::from(count)).collect::<Vec<_>>());
    }
    check(&x, &[]);
}
