//! The 2048-bin histogram and its search, against their literal definitions.

use qcalib::{Cpu, Error, FirstBin, Float, Histogram, bf16, f16, kl_search, rebin};
use testkit::{Rng, Setup, reference};

use crate::common::{gaussian, real_tensors};

const BINS: usize = Histogram::BINS;

fn histogram_of(x: &[f32]) -> Histogram {
    let mut histogram = Histogram::new();
    histogram.accumulate(Cpu::detect(), x).unwrap();
    histogram
}

/// `x` must have no value just below an edge, where either bin is right.
fn check_counts<F: Float>(x: &[F]) {
    let magnitudes = || x.iter().map(|&x| f64::from(x.into().abs()));
    let top = magnitudes().fold(0.0, f64::max);
    let mut want = [0.0; BINS];
    magnitudes().for_each(|x| want[((x * 2048.0 / top) as usize).min(BINS - 1)] += 1.0);
    for setup in Setup::all() {
        let mut histogram = Histogram::new();
        histogram.accumulate(setup.cpu, &setup.input(x)[..]).unwrap();
        assert_eq!(f64::from(histogram.top()), top);
        assert!(*histogram.counts() == want, "{setup:?}, {} values, top {top:e}", x.len());
    }
}

#[test]
fn counts_are_exact_at_every_length_and_scale() {
    let mut rng = Rng::new(6);
    let scales = [1.0, 0.0, f32::from_bits(1), 2_f32.powi(-115), 2_f32.powi(-100), 2_f32.powi(118)];
    for (len, &scale) in testkit::lengths().into_iter().zip(scales.iter().cycle()) {
        check_counts(&rng.vec(len, |rng| rng.int(-1000..=1000) as f32 * scale));
        check_counts(&rng.vec(len, |rng| bf16::from_f32(rng.gaussian().max(0.0))));
        check_counts(&rng.vec(len, |rng| f16::from_f32(rng.int(-999..=999) as f32 / 64.0)));
    }
    check_counts(&[f32::MAX, 1.0, f32::MIN / 2.0]);
}

#[test]
fn a_value_on_an_edge_goes_to_the_bin_above() {
    for width in [3.0, 7.0, 41.0, 1023.0] {
        check_counts(&(0..=2048).map(|edge| edge as f32 * width).collect::<Vec<_>>());
    }
}

#[test]
fn a_growing_top_rebins_and_a_known_one_does_not() {
    let cpu = Cpu::detect();
    let (first, second) = (gaussian(3000), [vec![1.0; 300], vec![-9.0]].concat());
    let mut grown = histogram_of(&first);
    let mut want = [0.0; BINS];
    rebin(grown.counts(), 9.0 / f64::from(grown.top()), &mut want).unwrap();
    (want[227], want[2047]) = (want[227] + 300.0, 1.0);
    grown.accumulate(cpu, &second).unwrap();
    assert!(*grown.counts() == want);

    let mut known = Histogram::with_top(9.0).unwrap();
    [&first, &second].iter().for_each(|batch| known.accumulate(cpu, batch).unwrap());
    assert!(known == histogram_of(&[first, second].concat()));
}

#[test]
fn a_batch_of_several_parts_is_counted_whole_or_not_at_all() {
    let cpu = Cpu::detect();
    #[cfg(feature = "rayon")]
    let cpu = cpu.parallel();
    let piece = gaussian(4099);
    let mut x = piece.repeat(520);
    let mut histogram = Histogram::new();
    histogram.accumulate(cpu, &x).unwrap();
    assert!(*histogram.counts() == histogram_of(&piece).counts().map(|count| count * 520.0));

    let before = histogram.clone();
    x.push(f32::NAN);
    assert!(matches!(histogram.accumulate(cpu, &x), Err(Error::NonFinite { count: 1, .. })));
    assert!(histogram == before);
}

#[test]
fn a_non_finite_batch_changes_nothing() {
    for cpu in testkit::backends() {
        for bad in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            for mut histogram in [Histogram::new(), histogram_of(&[2.0])] {
                let before = histogram.clone();
                let refused = histogram.accumulate(cpu, &[vec![1.0; 300], vec![bad, 5.0]].concat());
                assert!(matches!(refused, Err(Error::NonFinite { count: 1, .. })));
                assert!(histogram == before);
            }
        }
    }
}

#[test]
fn rebin_shares_counts_by_overlap() {
    let counts = Rng::new(7).vec(BINS, |rng| f64::from(rng.int(0..=99)));
    let mut out = [f64::NAN; BINS];
    for ratio in [1.0, 1.0 + f64::EPSILON, 1.001, 2.0, 2.75, 700.3, 2048.0, f64::MAX] {
        rebin(&counts, ratio, &mut out).unwrap();
        for (wide, &got) in out.iter().enumerate() {
            let (start, end) = (wide as f64 * ratio, (wide + 1) as f64 * ratio);
            let overlap = |bin: usize| (end.min(bin as f64 + 1.0) - start.max(bin as f64)).max(0.0);
            let bins = start as usize..(end.ceil() as usize).min(BINS);
            let want: f64 = bins.map(|bin| counts[bin] * overlap(bin)).sum();
            assert!((got - want).abs() <= 1e-9 * want, "ratio {ratio}, bin {wide}");
        }
    }
}

fn check_search(name: &str, counts: &[f64]) {
    let search = |cpu| kl_search(cpu, counts, 0.5, FirstBin::Keep).unwrap();
    let (found, (_, least)) = (search(Cpu::detect()), reference::kl_search(counts));
    let literal = reference::kl_divergence(counts, found.bin, 128);
    assert!(literal <= least + 1e-10, "{name}: {found:?} is at {literal}, not {least}");
    assert!((found.divergence - literal).abs() < 1e-10, "{name}: {found:?}, not {literal}");
    assert_eq!((found.threshold, found.scale), (found.bin as f64 / 2.0, found.threshold / 127.0));
    assert!(testkit::backends().into_iter().all(|cpu| search(cpu) == found), "{name}");
}

#[test]
fn the_search_agrees_with_the_literal_one_on_real_and_hard_histograms() {
    for (name, x) in real_tensors().iter().take(testkit::cases(14)) {
        check_search(name, histogram_of(x).counts());
    }
    for (name, counts) in reference::hard_histograms().iter().take(testkit::cases(3)) {
        check_search(name, counts);
    }
}

#[test]
fn the_search_agrees_with_the_literal_one_on_random_histograms() {
    let mut rng = Rng::new(8);
    for case in 0..testkit::cases(12) {
        let decay = rng.pick(&[0.0, 0.003, 0.02, 0.2]);
        let (noise, scale) = (rng.pick(&[0.0, 0.3, 30.0]), rng.pick(&[1e-30, 1.0, 1e200]));
        let (gaps, start) = (rng.pick(&[0.0, 0.5, 0.99]), rng.pick(&[0, 0, 300]));
        let count = |bin: usize| {
            let level = f64::from(noise * rng.uniform(-1.0, 1.0) - decay * bin as f32).exp();
            if bin < start || rng.uniform(0.0, 1.0) < gaps { 0.0 } else { scale * level }
        };
        check_search(&format!("case {case}"), &(0..BINS).map(count).collect::<Vec<_>>());
    }
}

#[test]
fn a_tie_goes_to_the_fewest_bins() {
    let mut counts = [0.0; BINS];
    (counts[3], counts[700]) = (7.0, 5e-324);
    let bin = |counts: &[f64], first| kl_search(Cpu::detect(), counts, 1.0, first).unwrap().bin;
    assert_eq!(bin(&counts, FirstBin::Keep), 701);
    counts[..900].fill(0.1);
    counts[0] = 1e6;
    assert_eq!(bin(&counts, FirstBin::Drop), 900);
}

#[test]
fn bad_arguments_are_refused() {
    let search = |counts: &[f64], width| kl_search(Cpu::detect(), counts, width, FirstBin::Drop);
    let (ones, mut out) = ([1.0; BINS], [0.0; BINS]);
    let is_parameter = |error| matches!(error, Error::Parameter { .. });
    for bad in [-1.0, f64::NAN, f64::INFINITY, f64::MAX] {
        let counts = [&[bad; 2], &ones[2..]].concat();
        assert!(is_parameter(search(&counts, 1.0).unwrap_err()));
        assert!(is_parameter(rebin(&counts, 2.0, &mut out).unwrap_err()));
        assert!(is_parameter(search(&ones, bad).unwrap_err()));
        assert!(is_parameter(Histogram::with_top(bad as f32).unwrap_err()));
    }
    for ratio in [0.999, f64::NAN, f64::INFINITY] {
        assert!(is_parameter(rebin(&ones, ratio, &mut out).unwrap_err()));
    }
    assert!(is_parameter(search(&ones, 0.0).unwrap_err()));
    assert!(matches!(search(&ones[1..], 1.0), Err(Error::Length { .. })));
    assert!(matches!(rebin(&ones, 1.0, &mut out[1..]), Err(Error::Length { .. })));
    out[0] = 1.0;
    assert_eq!(search(&out, 1.0), Err(Error::Empty));
}
