//! Each method against a plain form of its definition, and all of them on degenerate data.

use proptest::prelude::*;
use qcalib::{Cpu, Error, Filter, FirstBin, Grid, Histogram, Method, kl_search};
use testkit::Rng;

use crate::common::{
    assert_near, choose, collect, ends, gaussian, keep_masks, methods, real_tensors, tensors,
    values,
};

/// Every value at the middle of its bin, which ends at the extremes.
fn bin_middles(x: &[f32]) -> Vec<f64> {
    let (min, max) = (values(x).min(), values(x).max());
    let middle = |&x: &f32| {
        let edges = [0, 1 << 16].map(|next| f32::from_bits((x.to_bits() & !0xffff) + next));
        edges.iter().map(|edge| f64::from(edge.clamp(min, max))).sum::<f64>() / 2.0
    };
    x.iter().filter(|&&x| x != 0.0).map(middle).collect()
}

/// Tries every candidate, value by value. A value beyond an end costs `clipping` times its error,
/// and `extra` prices the ends themselves.
fn exhaustive(
    x: &[f32],
    grid: Grid,
    (power, clipping): (f64, f64),
    extra: impl Fn(f64, f64) -> f64,
) -> (f32, f32) {
    let (middles, steps) = (bin_middles(x), f64::from(grid.greatest() - grid.least()));
    let (low, high) = extremes(x);
    let raise = |error: f64| if power == 2.0 { error * error } else { error.powf(power) };
    let cost = |&(low, high): &(f64, f64)| {
        let half_step = (high - low) / steps / 2.0;
        let rounding =
            |x: f64| if x < half_step { raise(x) } else { raise(half_step) / (power + 1.0) };
        let each = |x: &f64| rounding(x.abs()) + clipping * raise((x - x.clamp(low, high)).abs());
        middles.iter().map(each).sum::<f64>() + extra(low, high)
    };
    let shares = || (0..=192).map(|i| (-f64::from(i) / 32.0).exp2());
    let candidates: Vec<_> = if grid.is_symmetric() {
        shares().map(|share| high.max(-low) * share).map(|end| (-end, end)).collect()
    } else {
        shares().flat_map(|a| shares().map(move |b| (low * a, high * b))).collect()
    };
    let costs = candidates.iter().map(|candidate| (candidate, cost(candidate)));
    let (&(low, high), _) = costs.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    (low as f32, high as f32)
}

/// Widened to hold zero.
fn extremes(x: &[f32]) -> (f64, f64) {
    (f64::from(values(x).min().min(0.0)), f64::from(values(x).max().max(0.0)))
}

fn exhaustive_lp(x: &[f32], power: f64, grid: Grid) -> (f32, f32) {
    exhaustive(x, grid, (power, 1.0), |_, _| 0.0)
}

/// The formula of docs/methods.md.
fn exhaustive_guarded(x: &[f32], grid: Grid) -> (f32, f32) {
    let middles = bin_middles(x);
    let squares = |x: &[f64]| x.iter().map(|x| x * x).sum::<f64>();
    let guard = |extreme: f64| {
        let tail: Vec<f64> = middles.iter().copied().filter(|x| x / extreme > 0.75).collect();
        let mean = tail.iter().sum::<f64>() / tail.len() as f64;
        let position = (mean / extreme - 0.75) / 0.25;
        let strength = (1.5 * position - 0.5).max(0.0);
        let price = (0.05 * squares(&middles)).min(30.0 * squares(&tail));
        move |end: f64| {
            let cut = if extreme == 0.0 { 0.0 } else { 1.0 - end / extreme };
            if cut > 0.0 { strength * price * cut * cut } else { 0.0 }
        }
    };
    let (below, above) = (guard(extremes(x).0), guard(extremes(x).1));
    exhaustive(x, grid, (2.0, 0.5), |low, high| below(low) + above(high))
}

#[test]
fn the_default_finds_what_its_formula_gives() {
    let mut rng = Rng::new(5);
    for case in 0..testkit::cases(16) {
        // So many values on a symmetric grid that a lone large one meets the cap on its price.
        let (symmetric, shift) = (case % 4 > 0, rng.pick(&[0.0, 1.0, -30.0]));
        let mut x = rng.vec(if symmetric { 4000 } else { 60 }, |rng| rng.gaussian() + shift);
        let (pile, size) = (rng.pick(&[0, 1, 5]), rng.pick(&[-9.0, 5.0, 40.0]));
        x.extend(rng.vec(pile, |rng| size * rng.uniform(0.8, 1.0)));
        let build = if symmetric { Grid::symmetric } else { Grid::asymmetric };
        let greatest = rng.pick(&[1, 3, 7, 127]);
        let grid = build(-greatest, greatest).unwrap();
        assert_eq!(choose(&x, Method::default(), grid), exhaustive_guarded(&x, grid), "{case}");
    }
}

#[test]
fn a_method_tells_its_name_and_its_parameter() {
    let facts = methods().map(|m| (m.name(), m.power(), m.percent()));
    let expected = [
        ("guarded", None, None),
        ("lp", Some(2.4), None),
        ("mse", Some(2.0), None),
        ("minmax", None, None),
        ("kl", None, None),
        ("percentile", None, Some(99.999)),
    ];
    assert_eq!((facts, Method::default()), (expected, Method::GUARDED));
}

#[test]
fn the_pruned_lp_search_finds_what_trying_everything_does() {
    let mut rng = Rng::new(3);
    for _ in 0..testkit::cases(12) {
        let shift = rng.pick(&[0.0, 1.0, -30.0]);
        let x = rng.vec(60, |rng| rng.gaussian() / rng.uniform(0.1, 1.0) + shift);
        let greatest = rng.pick(&[1, 3, 7, 127]);
        let grid = Grid::asymmetric(-greatest - 1, greatest).unwrap();
        assert_eq!(choose(&x, Method::MSE, grid), exhaustive_lp(&x, 2.0, grid));
        let (grid, power) =
            (Grid::symmetric(-greatest, greatest).unwrap(), rng.pick(&[1.0, 2.4, 8.0]));
        assert_eq!(choose(&x, Method::lp(power).unwrap(), grid), exhaustive_lp(&x, power, grid));
    }
}

#[test]
fn mse_finds_the_known_best_step_for_a_gaussian() {
    // Max (1960): the best uniform quantizer of 15 levels has a step of 0.3534.
    let (_, high) = choose(&gaussian(20_000), Method::MSE, Grid::symmetric(-7, 7).unwrap());
    assert_near(high / 7.0, 0.3534, 0.04);
}

#[test]
fn a_finer_grid_or_a_higher_power_clips_less() {
    let x = Rng::new(4).vec(20_000, |rng| rng.gaussian() * rng.gaussian());
    for method in [Method::default(), Method::MSE, Method::KL] {
        let high =
            |greatest: i32| choose(&x, method, Grid::symmetric(-greatest, greatest).unwrap()).1;
        assert!(high(7) < high(127) && high(127) <= high(1023), "{method:?}");
    }
    let high = |power| choose(&x, Method::lp(power).unwrap(), Grid::I8_SYMMETRIC).1;
    assert!(high(1.0) < high(2.0) && high(2.0) < high(4.0));
}

/// How far `method` keeps a few equal outliers when the other values are repeated.
fn kept_of_a_diluted_pile(method: Method, repeats: u32) -> f32 {
    let (mut seen, bulk) = (collect(&[15.0, 15.1, 14.9, 15.0]), collect(&gaussian(10_000)));
    (0..repeats).for_each(|_| seen.merge(&bulk).unwrap());
    seen.range(Cpu::detect(), method, Grid::I8_SYMMETRIC).unwrap().high() / 15.1
}

#[test]
fn the_default_keeps_a_pile_that_padding_dilutes() {
    for repeats in [10, 100] {
        assert!(kept_of_a_diluted_pile(Method::default(), repeats) > 0.95);
    }
    assert!(kept_of_a_diluted_pile(Method::MSE, 100) < 0.5);
}

#[test]
fn the_default_clips_a_thinning_tail() {
    // Evenly spaced quantiles of an exponential distribution.
    let x: Vec<f32> = (1..=20_000).map(|i| -(i as f32 / 20_000.0).ln()).collect();
    let grid = Grid::symmetric(-15, 15).unwrap();
    let high = |method| choose(&x, method, grid).1;
    assert!(high(Method::default()) < 0.9 * high(Method::MIN_MAX));
}

#[test]
fn percentiles_are_within_a_bin_of_the_exact_ones() {
    let cpu = Cpu::detect();
    let x: Vec<f32> = gaussian(20_001).iter().map(|x| (x + 0.5).max(-2.5)).collect();
    let magnitudes: Vec<f32> = x.iter().map(|x| x.abs()).collect();
    for percent in [60.0, 99.0, 99.99, 99.999, 100.0] {
        let method = Method::percentile(percent).unwrap();
        let tolerance = if percent == 100.0 { 0.0 } else { 0.008 };
        let exact = |x: &[f32], q| qstats::quantile(cpu, x, q).unwrap();
        let (lost, (low, high)) = (1.0 - percent / 100.0, choose(&x, method, Grid::I8));
        assert_near(low, exact(&x, lost / 2.0), tolerance);
        assert_near(high, exact(&x, 1.0 - lost / 2.0), tolerance);
        assert_near(
            choose(&x, method, Grid::I8_SYMMETRIC).1,
            exact(&magnitudes, 1.0 - lost),
            tolerance,
        );
    }
}

#[test]
fn kl_is_near_the_two_pass_search_and_cuts_the_extremes() {
    let cpu = Cpu::detect();
    let mut x: Vec<f32> = (1..=30_000).map(|i| -(i as f32 / 30_001.0).ln()).collect();
    x.extend([-0.5, 20.0]);
    let mut histogram = Histogram::new();
    histogram.accumulate(cpu, &x).unwrap();
    let exact = kl_search(cpu, histogram.counts(), histogram.bin_width(), FirstBin::Keep).unwrap();
    let (low, high) = choose(&x, Method::KL, Grid::I8_SYMMETRIC);
    assert_near(high, exact.threshold, 0.1);
    assert_eq!((low, choose(&x, Method::KL, Grid::U8)), (-high, (-0.5, high)));
}

#[test]
fn bad_parameters_and_too_fine_a_grid_are_refused() {
    for power in [0.99, 8.01, f64::NAN] {
        assert!(matches!(Method::lp(power), Err(Error::Parameter { .. })));
    }
    for percent in [50.0, 100.01, f64::NAN] {
        assert!(matches!(Method::percentile(percent), Err(Error::Parameter { .. })));
    }
    let kl = |greatest| {
        values(&[0.0]).range(Cpu::detect(), Method::KL, Grid::asymmetric(0, greatest).unwrap())
    };
    assert!(kl(2047).is_ok());
    assert!(matches!(kl(2048), Err(Error::GridTooFine { codes: 2049, .. })));
}

#[test]
fn a_constant_keeps_its_value() {
    for constant in [0.0, 1.0, -0.3, 1e-45, -1e-38, 1e-36, 3e-35, f32::MAX, f32::MIN] {
        for method in methods() {
            let reach = constant.abs();
            assert_eq!(
                choose(&[constant], method, Grid::I8_SYMMETRIC),
                (-reach, reach),
                "{method:?}"
            );
            let (low, high) = choose(&[constant; 3], method, Grid::I8);
            assert!(low == constant || high == constant, "{method:?} of {constant}");
        }
    }
}

#[test]
fn a_bare_mask_keeps_its_range() {
    for mask in [-1e4, f32::MIN] {
        for method in methods() {
            let (low, high) = choose(&[0.0, mask].repeat(50), method, Grid::I8);
            assert_near(low, mask, 0.004);
            assert_eq!(high, 0.0);
        }
    }
}

#[test]
fn a_range_whose_scale_would_underflow_gives_way_to_the_extremes() {
    let median = Method::percentile(51.0).unwrap();
    assert_eq!(choose(&[0.0, 0.0, 0.0, 0.0, 7.0], median, Grid::I8_SYMMETRIC), (-7.0, 7.0));
    assert_eq!(choose(&[1e-40, 2e-40, 3e-40, 4e-40, 5e-40, 6e-40, 7.0], median, Grid::I8).1, 7.0);
}

/// The ranges are recorded here so that every architecture must reproduce the same bits. What makes
/// them right is the tests above.
#[test]
fn ranges_of_real_tensors_are_the_same_on_every_cpu() {
    let tensors = real_tensors();
    for cpu in testkit::backends() {
        let mut checksum = crc32fast::Hasher::new();
        for (_, x) in tensors.iter().step_by(3) {
            let mut seen = qcalib::Collector::new();
            seen.observe(cpu, x).unwrap();
            for method in methods() {
                for grid in [Grid::I8, Grid::I8_REDUCED_SYMMETRIC] {
                    let range = seen.range(cpu, method, grid).unwrap();
                    checksum.update(&[range.low(), range.high()].map(f32::to_le_bytes).concat());
                }
            }
        }
        assert_eq!(checksum.finalize(), 4_158_945_187, "{cpu:?}");
    }
}

proptest! {
    #![proptest_config(testkit::property_config(48))]

    #[test]
    fn ranges_stay_within_the_extremes_on_any_grid(
        x in tensors(),
        greatest in prop_oneof![1..1000_i32, Just(i32::MAX)],
        symmetric: bool,
        masks: bool,
    ) {
        let filter = if masks { keep_masks() } else { Filter::default() };
        let Ok(kept) = collect(&x).distribution(filter.skip_non_finite(true)) else { return Ok(()) };
        let build = if symmetric { Grid::symmetric } else { Grid::asymmetric };
        let grid = build(-greatest, greatest).unwrap();
        let whole = ends(kept.range(Cpu::detect(), Method::MIN_MAX, grid).unwrap());
        for method in methods().into_iter().filter(|&m| m != Method::KL || greatest < 1000) {
            let range = kept.range(Cpu::detect(), method, grid).unwrap();
            prop_assert!(range.low() >= whole.0.min(0.0) && range.high() <= whole.1.max(0.0));
            prop_assert!(!symmetric || range.low() == -range.high());
            let estimate = kept.estimate(range, grid);
            prop_assert!(estimate.sqnr > -1e-9, "{method:?}: {estimate:?}");
            prop_assert!((0.0..=1.0).contains(&estimate.cosine));
            prop_assert!((0.0..=1.0).contains(&estimate.clip_rate));
        }
    }
}
