//! The collector is exact: nothing but the values themselves shows in it.

use proptest::prelude::*;
use qcalib::{Collector, Cpu, Error, Filter, Float, Grid, Method, bf16, f16, qcal};
use testkit::{Rng, Setup};

use crate::common::{awkward, collect, gaussian, methods, tensors};

/// Counts in plain scalar code, as single values never fill a table.
fn one_at_a_time<F: Float>(x: &[F]) -> Collector {
    let mut seen = Collector::new();
    for block in x.chunks(500) {
        let mut part = Collector::new();
        block.iter().for_each(|&x| part.observe(Cpu::detect(), &[x.into()]).unwrap());
        seen.merge(&part).unwrap();
    }
    seen
}

fn check_kernel<F: Float>(x: &[F]) {
    // Enough to switch to a table, and no more than zeros, so that `x` decides all else.
    let primer = [0.0_f32; 1025];
    let mut want = one_at_a_time(x);
    want.merge(&one_at_a_time(&primer)).unwrap();
    for setup in Setup::all() {
        let mut seen = Collector::new();
        seen.observe(setup.cpu, &primer).unwrap();
        seen.observe(setup.cpu, &setup.input(x)[..]).unwrap();
        assert!(seen == want, "{setup:?}, {} values", x.len());
    }
}

#[test]
fn the_kernel_agrees_with_scalar_code_at_every_length() {
    let mut rng = Rng::new(1);
    for len in testkit::lengths() {
        check_kernel(&rng.vec(len, awkward));
        check_kernel(&rng.vec(len, Rng::gaussian));
    }
}

#[test]
fn half_floats_count_as_their_exact_values() {
    let patterns = || (0..=u16::MAX).step_by(if testkit::cases(2) == 2 { 1 } else { 37 });
    check_kernel(&patterns().map(f16::from_bits).collect::<Vec<_>>());
    check_kernel(&patterns().map(bf16::from_bits).collect::<Vec<_>>());
}

#[test]
fn counts_and_extremes_are_exact() {
    for sign in [1.0, -1.0] {
        // Of one sign, so that a lane of padding taken for a zero would show.
        let mut x = Rng::new(2).vec(1101, |rng| sign * rng.uniform(2.0, 3.0));
        x.extend([sign * 1.25, sign * 7.5]);
        for non_finite in [&[][..], &[f32::NAN, f32::INFINITY, f32::NEG_INFINITY]] {
            for cpu in testkit::backends() {
                let mut seen = Collector::new();
                seen.observe(cpu, &[&x, non_finite].concat()).unwrap();
                let counts = (seen.count(), seen.zeros(), seen.non_finite());
                assert_eq!(counts, (1103, 0, non_finite.len() as u64));
                let kept = seen.distribution(Filter::default().skip_non_finite(true)).unwrap();
                let want = if sign > 0.0 { (1.25, 7.5) } else { (-7.5, -1.25) };
                assert_eq!((kept.min(), kept.max()), want);
            }
        }
    }
    assert_eq!(collect(&[0.0, -0.0, 1e-45]).zeros(), 2);
}

#[test]
fn the_sign_of_zero_leaves_no_trace() {
    let bytes = |x: &[f32]| qcal::encode([("x", &collect(x))]).unwrap();
    assert_eq!(bytes(&[-0.0, 0.0]), bytes(&[0.0, -0.0]));
    assert_eq!(bytes(&[-0.0; 2000]), bytes(&[0.0; 2000]));
}

#[test]
fn a_batch_of_several_parts_equals_its_pieces() {
    let piece = gaussian(4099);
    let (mut whole, mut pieces) = (Collector::new(), Collector::new());
    let cpu = Cpu::detect();
    #[cfg(feature = "rayon")]
    let cpu = cpu.parallel();
    whole.observe(cpu, &piece.repeat(520)).unwrap();
    let piece = collect(&piece);
    (0..520).for_each(|_| pieces.merge(&piece).unwrap());
    assert!(whole == pieces);
}

#[test]
fn counts_reach_the_end_of_u64_and_then_refuse() {
    let cpu = Cpu::detect();
    let once = collect(&gaussian(2048));
    let mut seen = once.clone();
    for _ in 11..63 {
        seen.merge(&seen.clone()).unwrap();
    }
    assert_eq!(seen.count(), 1 << 63);
    // Repeating all the data changes nothing, but for a percentile's rank.
    for method in methods().into_iter().filter(|&method| method != Method::PERCENTILE) {
        assert_eq!(seen.range(cpu, method, Grid::I8), once.range(cpu, method, Grid::I8));
    }
    let before = seen.clone();
    assert_eq!(seen.merge(&before), Err(Error::Overflow));
    assert!(seen == before);
}

proptest! {
    #![proptest_config(testkit::property_config(48))]

    #[test]
    fn any_order_split_merge_and_back_end_give_identical_ranges(x in tensors(), seed: u64) {
        let (mut rng, cpus) = (Rng::new(seed), testkit::backends());
        let mut shuffled = x.clone();
        shuffled.sort_by_cached_key(|_| rng.bits::<u32>());

        let mut shards = vec![Collector::new(); rng.int(1..=4) as usize];
        let mut rest = &shuffled[..];
        while !rest.is_empty() {
            let batch = rest.split_off(..rng.int(0..=rest.len() as i32) as usize).unwrap();
            let shard = rng.bits::<usize>() % shards.len();
            shards[shard].observe(rng.pick(&cpus), batch).unwrap();
        }
        let mut merged = shards.pop().unwrap();
        for shard in &shards {
            let stored = qcal::decode(&qcal::encode([("x", shard)]).unwrap()).unwrap();
            merged.merge(if rng.int(0..=1) == 0 { shard } else { &stored[0].1 }).unwrap();
        }

        let whole = collect(&x);
        prop_assert!(merged == whole);
        let ranges = |seen: &Collector, cpu| {
            let kept = seen.distribution(Filter::default().skip_non_finite(true)).ok()?;
            Some([Grid::I8, Grid::I8_SYMMETRIC].map(|grid| {
                let ranges = methods().map(|method| kept.range(cpu, method, grid).unwrap());
                ranges.map(|range| (range.low().to_bits(), range.high().to_bits()))
            }))
        };
        prop_assert_eq!(ranges(&merged, rng.pick(&cpus)), ranges(&whole, Cpu::detect()));
    }
}
