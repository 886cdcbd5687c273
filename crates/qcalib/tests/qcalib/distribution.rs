//! The mask rule's edges, and the figures that are estimated from the bins.

use proptest::prelude::*;
use qcalib::{Cpu, Filter, Grid, Method, Range, bf16};

use crate::common::{assert_near, collect, gaussian, measure, real_tensors, tensors, values};

#[test]
fn each_condition_of_the_mask_rule_holds_at_its_edge() {
    let masked = |kept: f32, copies: usize, mask: f32| {
        values(&[vec![kept; copies], vec![mask]].concat()).masked()
    };
    assert_eq!((masked(1.0, 1, -4096.0), masked(1.0, 1, -4095.0)), (1, 0));
    assert_eq!((masked(256.0, 1, -8192.0), masked(257.0, 1, -8192.0)), (1, 0));
    assert_eq!((masked(-255.0, 1, -8192.0), masked(-256.0, 1, -8192.0)), (1, 0));
    assert_eq!((masked(1.0, 1023, -1e4), masked(1.0, 1024, -1e4)), (1, 0));
    assert_eq!((masked(1.0, 5000, -536_870_912.0), masked(1.0, 5000, -5.3e8)), (1, 0));
    // A bare mask, and a large positive value.
    assert_eq!((masked(0.0, 3, -1e4), masked(1.0, 3, 1e9)), (0, 0));
}

#[test]
fn stacked_masks_all_go_and_the_least_value_is_known_if_it_could_be_no_mask() {
    let kept = values(&[2.0, 3.0, -1e4, -2e4, -1e9, f32::MIN]);
    assert_eq!((kept.masked(), kept.min(), kept.max()), (4, 2.0, 3.0));
    assert_eq!(kept.mask_cutoff(), Some(-9984.0));
    let kept = values(&[-2.0, -3.0, -1e4]);
    assert_eq!((kept.masked(), kept.min(), kept.max()), (1, -3.0, -2.0));
    let kept = values(&[1e3, -5000.0, -1e9]);
    assert_eq!((kept.masked(), kept.min()), (1, -5024.0));
}

#[test]
fn on_real_tensors_only_attention_scores_are_masked_and_true_outliers_are_found() {
    for (name, x) in real_tensors() {
        let masks = x.iter().filter(|&&x| x == f32::MIN).count() as u64;
        assert_eq!(values(&x).masked(), masks, "{name}");
        let outlier = values(&x).outlier(Grid::I8);
        if name.ends_with("dense/MatMul_output_0") {
            assert!(outlier.is_some());
            assert_eq!(values(&x.iter().map(|x| -x).collect::<Vec<_>>()).masked(), 0);
        } else if !name.contains('/') {
            assert_eq!(outlier, None, "{name}");
        }
    }
}

#[test]
fn estimates_match_measurements_on_real_tensors() {
    let cpu = Cpu::detect();
    for (name, mut x) in real_tensors().into_iter().take(testkit::cases(32)) {
        let kept = values(&x);
        x.retain(|&x| kept.keeps(x));
        let summary = qstats::summary(cpu, &x).unwrap();
        assert!((kept.mean() - summary.mean).abs() < 0.002 * summary.std, "{name}");
        assert_near(kept.std(), summary.std, 0.004);
        assert_eq!(kept.sparsity(), summary.sparsity);
        for grid in [Grid::I8, Grid::I8_SYMMETRIC, Grid::I8_REDUCED] {
            for method in [Method::default(), Method::MIN_MAX, Method::KL, Method::PERCENTILE] {
                let range = kept.range(cpu, method, grid).unwrap();
                let (got, want) = (kept.estimate(range, grid), measure(&x, range, grid));
                let case = format!("{name}, {method:?}, {grid:?}: {got:?}, {want:?}");
                assert!((got.sqnr - want.sqnr).abs() < 0.5, "{case}");
                assert!((got.cosine - want.cosine).abs() < 0.12 * (1.0 - want.cosine), "{case}");
                let slack = 0.003 + 2.0 / x.len() as f64;
                assert!((got.clip_rate - want.clip_rate).abs() < slack, "{case}");
            }
        }
    }
}

#[test]
fn estimates_hold_for_bf16_and_for_grids_finer_than_the_bins() {
    let x: Vec<f32> = gaussian(20_000).iter().map(|&x| bf16::from_f32(x).to_f32()).collect();
    let range = Range::new(-4.3, 4.4).unwrap();
    let estimate = values(&x).estimate(range, Grid::I8);
    assert!((estimate.sqnr - measure(&x, range, Grid::I8).sqnr).abs() < 0.2);

    // Eight more bits, and 257 times the steps.
    let wide = Range::new(-8.0, 8.0).unwrap();
    let sqnr = |grid| values(&x).estimate(wide, grid).sqnr;
    let gain = sqnr(Grid::asymmetric(0, 65535).unwrap()) - sqnr(Grid::U8);
    assert_near(gain, 20.0 * 257_f64.log10(), 0.003);
}

#[test]
fn estimates_of_degenerate_tensors_follow_the_measured_conventions() {
    let of = |x: &[f32], high: f32| {
        let estimate = values(x).estimate(Range::new(0.0, high).unwrap(), Grid::U8);
        (estimate.sqnr, estimate.cosine, estimate.clip_rate)
    };
    assert_eq!(of(&[0.0; 3], 0.0), (f64::INFINITY, 1.0, 0.0));
    assert_eq!(of(&[3.0; 3], 255.0), (f64::INFINITY, 1.0, 0.0));
    assert_eq!(of(&[0.25; 3], 255.0), (0.0, 0.0, 1.0));
    assert_eq!((values(&[0.3; 9]).mean(), values(&[0.5; 9]).std()), (0.3_f32.into(), 0.0));
}

#[test]
fn the_histogram_counts_zeros_and_drops_what_is_outside() {
    let kept = values(&[-9.0, -1.5, 0.0, 0.0, 0.5, 1.5, 2.0]);
    let mut counts = [f64::NAN; 4];
    kept.histogram(Range::new(-2.0, 2.0).unwrap(), &mut counts);
    assert_eq!(counts, [1.0, 0.0, 3.0, 2.0]);
    kept.histogram(Range::new(0.0, 0.0).unwrap(), &mut counts);
    assert_eq!(counts, [2.0, 0.0, 0.0, 0.0]);
    kept.histogram(Range::new(0.0, 1.0).unwrap(), &mut []);
}

#[test]
fn kld_is_that_of_the_shared_bins() {
    let (cpu, a, b) = (Cpu::detect(), [0.0, 1.0, 1.0, 1.0], [0.0, 0.0, 0.0, 1.0]);
    assert_near(values(&a).kld(cpu, &values(&b)), 3_f64.ln() / 2.0, 1e-9);
    assert_eq!(values(&[5.0]).kld(cpu, &values(&[5.0])), 0.0);
    assert_eq!(values(&[5.0]).kld(cpu, &values(&[-5.0])), 1.0);
}

proptest! {
    #![proptest_config(testkit::property_config(64))]

    #[test]
    fn figures_are_consistent_with_the_values(x in tensors(), bins in 1..300_usize) {
        let Ok(kept) = collect(&x).distribution(Filter::default().skip_non_finite(true)) else {
            return Ok(());
        };
        prop_assert_eq!(kept.count(), x.iter().filter(|&&x| kept.keeps(x)).count() as u64);
        prop_assert_eq!(kept.count() + kept.masked() + kept.non_finite(), x.len() as u64);
        prop_assert!(x.iter().all(|&x| !kept.keeps(x) || (kept.min()..=kept.max()).contains(&x)));

        let mut counts = vec![0.0; bins];
        kept.histogram(Range::new(kept.min(), kept.max()).unwrap(), &mut counts);
        assert_near(counts.iter().sum::<f64>(), kept.count() as f64, 1e-9);
        prop_assert!(kept.kld(Cpu::detect(), &kept).abs() < 1e-12);
    }
}
