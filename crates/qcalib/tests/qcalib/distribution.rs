//! The mask rule's edges, and the figures that are estimated from the bins.

use proptest::prelude::*;
use qcalib::{Cpu, Filter, Grid, Method, Range, unclipped};

use crate::common::{
    assert_near, collect, gaussian, measure, methods, real_tensors, restore, tensors, values,
};

/// No bin is wider than this share of a value in it.
const BIN_WIDTH: f64 = 1.0 / 128.0;
/// The points that stand for values spread evenly over a bin.
const POINTS: u32 = 256;

/// The ends of the bin of `x`, the nearer to zero first.
fn bin(x: f32) -> [f32; 2] {
    [0, 1 << 16].map(|next| f32::from_bits((x.to_bits() & !0xffff) + next))
}

/// What a distribution takes `x` to be: each value spread evenly over its bin, within the extremes.
fn spread(x: &[f32]) -> Vec<f32> {
    let (min, max) = (values(x).min(), values(x).max());
    let points = |&x: &f32| {
        let [from, to] = if x == 0.0 { [0.0; 2] } else { bin(x).map(|end| end.clamp(min, max)) };
        (0..POINTS).map(move |i| from + (to - from) * (i as f32 + 0.5) / POINTS as f32)
    };
    x.iter().flat_map(points).collect()
}

fn rms(x: &[f32]) -> f64 {
    (x.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>() / x.len() as f64).sqrt()
}

/// The number of outliers by their definition, in which a gap is that between two bins.
fn outliers(x: &[f32]) -> Option<u64> {
    let mut sizes: Vec<f32> = x.iter().map(|x| x.abs()).filter(|&x| x > 0.0).collect();
    sizes.sort_by(|a, b| b.total_cmp(a));
    let most = if sizes.len() < 32 { 0 } else { (sizes.len() / 1000).max(1) };
    (1..=most).rfind(|&n| bin(sizes[n - 1])[0] >= 2.0 * bin(sizes[n])[1]).map(|n| n as u64)
}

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
fn on_real_tensors_masks_and_outliers_are_those_of_their_definitions() {
    let (mut masked, mut with_outliers) = (0, 0);
    for (name, mut x) in real_tensors() {
        let (seen, all) = (collect(&x), x.len());
        x.retain(|&x| x != f32::MIN);
        assert_eq!(seen.masked(), (all - x.len()) as u64, "{name}");
        let found = values(&x).outlier(Grid::I8).map(|outlier| outlier.count);
        assert_eq!(found, outliers(&x), "{name}");
        masked += seen.masked();
        with_outliers += usize::from(found.is_some());
    }
    assert!(masked > 0 && with_outliers > 0, "the samples have no hard case");
}

#[test]
fn on_real_tensors_estimates_are_as_near_as_the_docs_say() {
    let cpu = Cpu::detect();
    for (name, mut x) in real_tensors().into_iter().take(testkit::cases(32)) {
        let kept = values(&x);
        x.retain(|&x| kept.keeps(x));
        let summary = qstats::summary(cpu, &x).unwrap();
        let magnitude = x.iter().map(|&x| f64::from(x.abs())).sum::<f64>() / x.len() as f64;
        assert!((kept.mean() - summary.mean).abs() <= BIN_WIDTH / 2.0 * magnitude, "{name}");
        // Moving values changes their deviation by no more than the moves' root mean square.
        assert!((kept.std() - summary.std).abs() <= BIN_WIDTH / 3_f64.sqrt() * rms(&x), "{name}");
        assert_eq!(kept.sparsity(), summary.sparsity);
        for grid in [Grid::I8, Grid::I8_SYMMETRIC, Grid::I8_REDUCED] {
            for method in [Method::default(), Method::MIN_MAX, Method::KL, Method::PERCENTILE] {
                let range = kept.range(cpu, method, grid).unwrap();
                let (got, want) = (kept.estimate(range, grid).sqnr, measure(&x, range, grid).sqnr);
                assert!((got - want).abs() < 0.5, "{name}, {method:?}, {grid:?}: {got}, {want}");
            }
        }
    }
}

#[test]
fn estimates_are_the_measurements_of_values_spread_over_their_bins() {
    let mut rng = testkit::Rng::new(11);
    for _ in 0..testkit::cases(64) {
        let (shift, floor) = (rng.pick(&[0.0, 1.0, -3.0]), rng.pick(&[f32::MIN, -0.5]));
        let mut x = rng.vec(40, |rng| (rng.gaussian() / rng.uniform(0.2, 1.0) + shift).max(floor));
        x.extend(vec![0.0; rng.pick(&[0, 30])]);
        let grid = rng.pick(&[Grid::I8, Grid::I8_SYMMETRIC, Grid::I8_REDUCED]);
        let method = rng.pick(&[Method::MIN_MAX, Method::percentile(90.0).unwrap()]);
        let range = values(&x).range(Cpu::detect(), method, grid).unwrap();
        let (got, points) = (values(&x).estimate(range, grid), spread(&x));
        let want = measure(&points, range, grid);

        // A point is at most this share away from a value that it stands for, and the distance to
        // the nearest level changes no faster than the value does.
        let moved = BIN_WIDTH / f64::from(POINTS) / 2.0;
        let noise = |sqnr: f64| 10_f64.powf(-sqnr / 20.0);
        assert!((noise(got.sqnr) - noise(want.sqnr)).abs() <= moved, "{got:?}, {want:?}");

        // A bin spans at most three changes of level, and each misplaces half a point by a step.
        let step = f64::from(qkernels::choose_params(range, grid).0);
        let restored =
            step * (1.5 / f64::from(POINTS)).sqrt() / rms(&restore(&points, range, grid));
        let turned = (got.cosine.acos() - want.cosine.acos()).abs();
        assert!(turned <= moved.asin() + restored.asin(), "{got:?}, {want:?}");

        let kept = unclipped(range, grid);
        let clipped = points.iter().filter(|x| !(kept.low()..=kept.high()).contains(*x)).count();
        let clip_rate = clipped as f64 / points.len() as f64;
        assert!((got.clip_rate - clip_rate).abs() <= 1.0 / f64::from(POINTS), "{got:?}");
    }
}

#[test]
fn rounding_is_not_clipping() {
    let clip_rate = |x: &[f32], low, high| {
        values(x).estimate(Range::new(low, high).unwrap(), Grid::I8).clip_rate
    };
    assert_eq!(
        (clip_rate(&[-1.0, 2.5], -1.0, 2.5), clip_rate(&[-1.0, 1.0], -1.0, 1.0)),
        (0.0, 0.0)
    );
    assert_eq!(clip_rate(&[-0.75, -0.25, 100.25, 300.0], 0.0, 255.0), 0.5);
}

#[test]
fn estimates_hold_for_grids_finer_than_the_bins() {
    let x = gaussian(20_000);
    // Eight more bits, and 257 times the steps.
    let wide = Range::new(-8.0, 8.0).unwrap();
    let sqnr = |grid| values(&x).estimate(wide, grid).sqnr;
    let gain = sqnr(Grid::asymmetric(0, 65535).unwrap()) - sqnr(Grid::U8);
    // The noise of n values is step²/12 within a relative deviation of √(0.8/n). Allow four.
    let deviation = 10.0 * (1.0 + (0.8 / x.len() as f64).sqrt()).log10();
    assert!((gain - 20.0 * 257_f64.log10()).abs() < 4.0 * deviation, "{gain}");
}

#[test]
fn estimates_of_degenerate_tensors_follow_the_measured_conventions() {
    let of = |x: &[f32], high: f32| {
        let estimate = values(x).estimate(Range::new(0.0, high).unwrap(), Grid::U8);
        (estimate.sqnr, estimate.cosine, estimate.clip_rate)
    };
    assert_eq!(of(&[0.0; 3], 0.0), (f64::INFINITY, 1.0, 0.0));
    assert_eq!(of(&[3.0; 3], 255.0), (f64::INFINITY, 1.0, 0.0));
    assert_eq!(of(&[0.25; 3], 255.0), (0.0, 0.0, 0.0));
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
    let of_zeros = |other: &[f32]| values(&[0.0; 3]).kld(cpu, &values(other));
    assert_near(of_zeros(&[1.0; 3]), 1e6_f64.ln(), 1e-6);
    assert_near(of_zeros(&[0.0, 1.0, 1.0]), 3_f64.ln(), 1e-6);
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
        for method in methods() {
            let range = kept.range(Cpu::detect(), method, Grid::I8).unwrap();
            let clip_rate = kept.estimate(range, Grid::I8).clip_rate;
            prop_assert!(clip_rate == 0.0 || range.low() > kept.min() || range.high() < kept.max());
        }
        prop_assert!(kept.kld(Cpu::detect(), &kept).abs() < 1e-12);
    }
}
