//! Refused input.

use qstats::{Cpu, Error, RunningComparison, RunningSummary};
use testkit::backends;

/// The errors of all functions of one slice.
fn errors_of_one(cpu: Cpu, x: &[f32]) -> [Option<Error>; 7] {
    [
        qstats::summary(cpu, x).err(),
        qstats::mean_std(cpu, x).err(),
        qstats::sparsity(cpu, x).err(),
        qstats::quantile(cpu, x, 0.0).err(),
        qstats::quantile(cpu, x, 0.5).err(),
        qstats::quantiles(cpu, x, &[0.1, 0.9], &mut [0.0; 2]).err(),
        qstats::quantiles(cpu, x, &[], &mut []).err(),
    ]
}

/// The errors of all functions of two slices.
fn errors_of_two(cpu: Cpu, a: &[f32], b: &[f32]) -> [Option<Error>; 7] {
    [
        qstats::compare(cpu, a, b).err(),
        qstats::cosine(cpu, a, b).err(),
        qstats::mse(cpu, a, b).err(),
        qstats::sqnr(cpu, a, b).err(),
        qstats::clip_rate(cpu, a, b).err(),
        qstats::kld(cpu, a, b).err(),
        qstats::relative_entropy(cpu, a, b).err(),
    ]
}

#[test]
fn a_non_finite_value_is_found_wherever_it_is() {
    let places =
        (0..37).map(|index| (37, index)).chain((0..1100).step_by(157).map(|index| (1100, index)));
    for (len, index) in places {
        let good: Vec<f32> = (0..len).map(|i| i as f32).collect();
        for (cpu, special) in backends().into_iter().flat_map(|cpu| {
            [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY].map(|special| (cpu, special))
        }) {
            let mut bad = good.clone();
            bad[index] = special;
            let want = [Some(Error::NonFinite { index }); 7];
            assert_eq!(errors_of_one(cpu, &bad), want, "{cpu:?}");
            for (a, b) in [(&bad, &good), (&good, &bad), (&bad, &bad)] {
                assert_eq!(errors_of_two(cpu, a, b), want, "{cpu:?}");
            }
        }
    }
}

#[test]
fn a_sample_of_nothing_but_nan_is_refused() {
    let want = [Some(Error::NonFinite { index: 0 }); 7];
    assert_eq!(errors_of_one(Cpu::detect(), &[f32::NAN; 2000]), want);
}

#[test]
fn the_lowest_index_of_either_slice_is_named() {
    let (early, late) = ([f32::NAN, 1.0], [1.0, f32::NAN]);
    for (a, b) in [(early, late), (late, early)] {
        assert_eq!(errors_of_two(Cpu::detect(), &a, &b), [Some(Error::NonFinite { index: 0 }); 7]);
    }
}

#[test]
fn empty_and_mismatched_slices() {
    let cpu = Cpu::detect();
    assert_eq!(errors_of_one(cpu, &[]), [Some(Error::Empty); 7]);
    assert_eq!(errors_of_two(cpu, &[], &[]), [Some(Error::Empty); 7]);
    assert_eq!(errors_of_two(cpu, &[], &[1.0]), [Some(Error::Length { expected: 0, found: 1 }); 7]);
    let short_output = qstats::quantiles(cpu, &[1], &[0.5], &mut []);
    assert_eq!(short_output, Err(Error::Length { expected: 1, found: 0 }));
}

#[test]
fn a_bad_q_leaves_the_output_alone() {
    for q in [-1e-300, 1.0_f64.next_up(), f64::INFINITY, f64::NAN] {
        let mut out = [7.0; 2];
        let result = qstats::quantiles(Cpu::detect(), &[1, 2], &[0.5, q], &mut out);
        assert!(matches!(result, Err(Error::Quantile(_))), "{q}");
        assert_eq!(out, [7.0; 2]);
    }
}

#[test]
fn negative_weights_on_either_side() {
    for (a, b) in [([2, -1], [1, 1]), ([1, 1], [2, -1])] {
        assert_eq!(qstats::kld(Cpu::detect(), &a, &b), Err(Error::NegativeWeight(-1.0)));
    }
}

#[test]
fn a_refused_or_empty_piece_changes_nothing() {
    let cpu = Cpu::detect();
    let mut summary = RunningSummary::new();
    assert!(summary.observe(cpu, &[1.0, f32::NAN]).is_err());
    assert_eq!(summary.observe::<u8>(cpu, &[]), Ok(()));
    assert_eq!(summary.finish(), Err(Error::Empty));

    let mut comparison = RunningComparison::new();
    assert!(comparison.observe(cpu, &[1.0], &[f32::NAN], 0.0, 1.0).is_err());
    assert!(comparison.observe(cpu, &[], &[1], 0.0, 1.0).is_err());
    assert!(comparison.observe(cpu, &[1], &[1], f64::NAN, 1.0).is_err());
    assert_eq!(comparison.observe::<u8>(cpu, &[], &[], 0.0, 1.0), Ok(()));
    assert_eq!(comparison.finish(), Err(Error::Empty));
}
