//! Per-channel calibration equals calibrating each channel by itself.

use qcalib::{Axis, ChannelCollector, Cpu, Error, Filter, Grid, Method, bf16};
use testkit::Rng;

use crate::common::{awkward, collect, ends, gaussian, keep_masks, methods, restore};

fn channel_of(x: &[f32], axis: Axis, channel: usize) -> Vec<f32> {
    x.chunks(axis.inner()).skip(channel).step_by(axis.extent()).flatten().copied().collect()
}

fn observed(x: &[f32], shape: &[usize], axis: usize) -> ChannelCollector {
    let mut seen = ChannelCollector::new(shape[axis]).unwrap();
    seen.observe(Cpu::detect(), x, Axis::of(shape, axis).unwrap()).unwrap();
    seen
}

#[test]
fn each_channel_gets_the_range_of_its_own_values() {
    let (mut rng, cpus) = (Rng::new(5), testkit::backends());
    let filter = keep_masks().skip_non_finite(true);
    // Long and short runs, part of a tile, and channels on both sides of the switch to pages.
    let shapes = [[1400, 3, 1], [2, 3, 1500], [90, 19, 5], [3, 2, 63], [1, 5, 7], [3, 2, 64]];
    let kinds: [fn(&mut Rng) -> f32; 3] = [Rng::gaussian, awkward, |rng| rng.int(0..=2) as f32];
    for case in 0..testkit::cases(2 * shapes.len() * kinds.len()) {
        let ([outer, extent, inner], kind) = (shapes[case % 6], kinds[case / 6 % 3]);
        let mut shards = [0; 2].map(|_| ChannelCollector::new(extent).unwrap());
        let mut x = Vec::new();
        for _ in 0..rng.int(1..=8) {
            let axis = Axis::new(rng.int(1..=outer as i32) as usize, extent, inner).unwrap();
            let batch = rng.vec(axis.elements(), kind);
            shards[rng.int(0..=1) as usize].observe(rng.pick(&cpus), &batch, axis).unwrap();
            x.extend(batch);
        }
        let [mut seen, other] = shards;
        seen.merge(&other).unwrap();
        assert!(*seen.whole() == collect(&x));

        let (cpu, grid) = (rng.pick(&cpus), rng.pick(&[Grid::I8, Grid::I8_SYMMETRIC]));
        let axis = Axis::new(x.len() / extent / inner, extent, inner).unwrap();
        let alone = |channel| collect(&channel_of(&x, axis, channel)).distribution(filter).unwrap();
        let alone: Vec<_> = (0..extent).map(alone).collect();
        for method in methods().into_iter().chain(Method::percentile(70.0)) {
            let want = alone.iter().map(|values| values.range(cpu, method, grid)).collect();
            assert_eq!(seen.distribution(filter).unwrap().ranges(cpu, method, grid), want);
        }
    }
}

/// A short channel's search sorts only its least and its greatest values.
#[test]
fn a_search_is_the_same_at_any_length_scale_offset_and_width() {
    let (mut rng, cpus) = (Rng::new(6), testkit::backends());
    let grids =
        [Grid::I8, Grid::I8_SYMMETRIC, Grid::U8, Grid::I16, Grid::symmetric(-7, 7).unwrap()];
    for _ in 0..testkit::cases(400) {
        let (len, scale) = (1 << rng.int(0..=12), 2_f32.powi(rng.int(-135..=110)));
        let (offset, power) = (rng.pick(&[0.0, 0.0, 1.0, -6.0, 300.0]), rng.pick(&[1, 1, 2, 3]));
        let x = rng.vec(len, |rng| (rng.gaussian().powi(power) + offset) * scale);
        let (cpu, grid) = (rng.pick(&cpus), rng.pick(&grids));
        let (seen, alone) = (observed(&x, &[1, len], 0), collect(&x));
        for method in
            [Method::GUARDED, Method::MSE, Method::lp(1.0).unwrap(), Method::lp(5.0).unwrap()]
        {
            let want = alone.distribution(keep_masks()).unwrap().range(cpu, method, grid).unwrap();
            let found = seen.distribution(keep_masks()).unwrap().ranges(cpu, method, grid);
            assert_eq!(found.unwrap(), [want], "{method:?} on {len} values times {scale}");
        }
    }
}

#[test]
fn pieces_threads_and_half_floats_change_nothing() {
    let halves: Vec<bf16> = gaussian(3000).repeat(50).into_iter().map(bf16::from_f32).collect();
    let x: Vec<f32> = halves.iter().map(|x| x.to_f32()).collect();
    let cpu = Cpu::detect();
    #[cfg(feature = "rayon")]
    let cpu = cpu.parallel();
    let ranges = |seen: &ChannelCollector, cpu| {
        seen.distribution(keep_masks()).unwrap().ranges(cpu, Method::PERCENTILE, Grid::I8).unwrap()
    };
    let mut seen = ChannelCollector::new(150).unwrap();
    for (first, count) in [(147, 3), (0, 147)] {
        let rows = &halves[first * 1000..][..count * 1000];
        seen.observe_channels(cpu, rows, Axis::new(1, count, 1000).unwrap(), first).unwrap();
    }
    assert_eq!(ranges(&seen, cpu), ranges(&observed(&x, &[150, 1000], 0), Cpu::detect()));
}

#[test]
fn masks_are_found_on_the_whole_tensor() {
    let seen = observed(&[1.0, -2.0, -1e4, 0.0, 0.0, -1e4, -1e4, -1e4, -1e4], &[3, 3], 0);
    let rows = seen.distribution(Filter::default()).unwrap();
    assert_eq!((rows.whole().masked(), rows.dead()), (5, vec![1, 2]));
    for method in [Method::MIN_MAX, Method::default()] {
        let ranges = rows.ranges(Cpu::detect(), method, Grid::I8).unwrap();
        let ranges: Vec<_> = ranges.into_iter().map(ends).collect();
        assert_eq!(ranges, [(-2.0, 1.0), (0.0, 0.0), (0.0, 0.0)]);
    }
}

#[test]
fn dead_channels_are_zero_or_far_below_the_median() {
    let seen = observed(&[1.0, 0.0, -1e-6, 2.0, 1e-3, 1e9, -3.0], &[7], 0);
    assert_eq!(seen.distribution(keep_masks()).unwrap().dead(), [1, 2]);
}

#[test]
fn the_estimate_pools_all_channels() {
    let (cpu, grid) = (Cpu::detect(), Grid::I8_SYMMETRIC);
    let x: Vec<f32> =
        gaussian(20_000).iter().zip(0..).map(|(x, i)| x * (1 + i / 500) as f32).collect();
    let seen = observed(&x, &[40, 500], 0);
    let rows = seen.distribution(keep_masks()).unwrap();
    let ranges = rows.ranges(cpu, Method::default(), grid).unwrap();
    let restored: Vec<f32> =
        x.chunks(500).zip(&ranges).flat_map(|(row, &range)| restore(row, range, grid)).collect();
    let measured = qstats::sqnr(cpu, &x, &restored).unwrap();
    assert!((rows.estimate(cpu, &ranges, grid).unwrap().sqnr - measured).abs() < 0.2);
    assert!(matches!(rows.estimate(cpu, &ranges[1..], grid), Err(Error::Length { .. })));
}

#[test]
fn bad_calls_are_refused_and_change_nothing() {
    let cpu = Cpu::detect();
    assert_eq!(ChannelCollector::new(0).unwrap_err(), Error::Empty);
    let too_many = ChannelCollector::new(ChannelCollector::MAX_CHANNELS + 1);
    assert!(matches!(too_many, Err(Error::Limit { .. })));

    let (mut seen, pair) = (ChannelCollector::new(2).unwrap(), Axis::of(&[2], 0).unwrap());
    assert!(matches!(seen.observe(cpu, &[1.0_f32], pair), Err(Error::Length { .. })));
    for first in [1, usize::MAX] {
        let refused = seen.observe_channels(cpu, &[1.0_f32; 2], pair, first);
        assert!(matches!(refused, Err(Error::Channels { .. })));
    }
    assert!(matches!(seen.merge(&observed(&[1.0], &[1], 0)), Err(Error::Channels { .. })));
    seen.observe::<f32>(cpu, &[], Axis::new(usize::MAX / 2, 2, 0).unwrap()).unwrap();
    assert_eq!(seen.distribution(keep_masks()).unwrap_err(), Error::Empty);
}
