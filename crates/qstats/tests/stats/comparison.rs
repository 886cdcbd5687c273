//! The error figures of a pair of tensors.

use qstats::{Comparison, RunningComparison, clip_rate, compare, cosine, mse, sqnr};
use testkit::{Rng, Setup, backends};

use crate::data::{Value, assert_close, assert_within, extremes, for_each_type, lengths, widened};

fn figures(comparison: Comparison) -> [f64; 4] {
    [comparison.cosine, comparison.mse, comparison.sqnr, comparison.clip_rate]
}

fn reference(a: &[f64], b: &[f64]) -> [f64; 4] {
    let sum = |term: fn(f64, f64) -> f64| a.iter().zip(b).map(|(&a, &b)| term(a, b)).sum::<f64>();
    let (signal, restored) = (sum(|a, _| a * a), sum(|_, b| b * b));
    let noise = sum(|a, b| (a - b) * (a - b));
    let cosine = if signal == 0.0 || restored == 0.0 {
        f64::from(signal == restored)
    } else {
        sum(|a, b| a * b) / signal.sqrt() / restored.sqrt()
    };
    let sqnr = if a == b { f64::INFINITY } else { 10.0 * (signal / noise).log10() };
    let (low, high) = extremes(b);
    let clipped = a.iter().filter(|&&a| a < low || a > high).count();
    [cosine, noise / a.len() as f64, sqnr, clipped as f64 / a.len() as f64]
}

#[track_caller]
fn assert_figures([cosine, mse, sqnr, clip_rate]: [f64; 4], want: [f64; 4]) {
    assert_within(cosine, want[0], 1e-14);
    assert_close(mse, want[1]);
    assert_within(sqnr, want[2], 1e-11);
    assert_eq!(clip_rate, want[3]);
}

#[track_caller]
fn check<T: Value>(a: &[T], b: &[T]) {
    let want = reference(&widened(a), &widened(b));
    let (low, high) = extremes(&widened(b));
    for setup in Setup::all() {
        let (cpu, a, b) = (setup.cpu, &*setup.input(a), &*setup.input(b));
        assert_figures(figures(compare(cpu, a, b).unwrap()), want);
        assert_figures(
            [cosine, mse, sqnr, clip_rate].map(|figure| figure(cpu, a, b).unwrap()),
            want,
        );

        let (mut first, mut second) = (RunningComparison::new(), RunningComparison::new());
        let (third, half) = (a.len() / 3, a.len() / 2);
        first.observe(cpu, &a[..third], &b[..third], low, high).unwrap();
        first.observe(cpu, &a[third..half], &b[third..half], low, high).unwrap();
        second.observe(cpu, &a[half..], &b[half..], low, high).unwrap();
        first.merge(&second);
        assert_figures(figures(first.finish().unwrap()), want);
    }
}

#[test]
fn every_type_and_length() {
    fn check_lengths<T: Value>(value: fn(&mut Rng) -> T) {
        let mut rng = Rng::new(4);
        for len in lengths() {
            let few = [value(&mut rng), value(&mut rng), value(&mut rng)];
            check(&rng.vec(len, value), &rng.vec(len, |rng| rng.pick(&few)));
        }
    }
    for_each_type!(check_lengths);
}

#[test]
fn a_cosine_within_a_billionth_of_one_is_resolved() {
    let a = Rng::new(5).vec(1001, Rng::gaussian);
    let b: Vec<f32> = a.iter().map(|a| (a * 1e4).round() / 1e4).collect();
    assert!((1e-10..1e-9).contains(&(1.0 - reference(&widened(&a), &widened(&b))[0])));
    check(&a, &b);
}

#[test]
fn the_ends_of_the_types_do_not_overflow_or_underflow() {
    check(&[f32::MAX; 99], &[f32::MIN; 99]);
    check(&[1e-45_f32; 99], &[3e-45; 99]);
    check(&[i32::MIN; 99], &[i32::MAX; 99]);
}

#[test]
fn equal_and_all_zero_tensors() {
    let (x, zeros) = (Rng::new(6).vec(99, Rng::gaussian), [0.0_f32; 99]);
    for cpu in backends() {
        let figures = |a, b| figures(compare::<f32>(cpu, a, b).unwrap());
        assert_eq!(figures(&x, &x), [1.0, 0.0, f64::INFINITY, 0.0]);
        assert_eq!(figures(&zeros, &zeros), [1.0, 0.0, f64::INFINITY, 0.0]);
        let [cosine, _, sqnr, _] = figures(&zeros, &x);
        assert_eq!((cosine, sqnr), (0.0, f64::NEG_INFINITY));
    }
}

#[test]
fn clip_bounds_are_not_rounded_to_the_element_type() {
    fn check_bounds<T: Value>(x: &[T]) {
        let wide = widened(x);
        let mut bounds = vec![f64::NEG_INFINITY, f64::MIN, f64::MAX, f64::INFINITY];
        bounds.extend(wide.iter().flat_map(|&x| [x.next_down(), x, x.next_up()]));
        for cpu in backends() {
            for (low, high) in
                bounds.iter().flat_map(|&low| bounds.iter().map(move |&high| (low, high)))
            {
                let mut running = RunningComparison::new();
                let observed =
                    running.observe(cpu, x, x, low, high).and_then(|()| running.finish());
                let clipped = wide.iter().filter(|&&x| x < low || x > high).count();
                let want = (low <= high).then_some(clipped as f64 / x.len() as f64);
                assert_eq!(observed.ok().map(|got| got.clip_rate), want, "{low:e} to {high:e}");
            }
        }
    }
    check_bounds(&[f32::MIN, -0.1, 0.0, 0.1, f32::MAX]);
    check_bounds(&[i32::MIN, -1, 0, 16_777_217, i32::MAX]);
}
