//! Inputs on which other calibrators are known to go wrong.

use qcalib::{Axis, ChannelCollector, Collector, Cpu, Error, Filter, Grid, Method};

use crate::common::{
    assert_near, choose, collect, ends, gaussian, keep_masks, measure, methods, values,
};

#[test]
fn a_first_batch_of_zeros_is_like_any_other() {
    let cpu = Cpu::detect();
    let mut seen = collect(&[0.0, 0.0]);
    seen.observe(cpu, &[1.0_f32, 2.0]).unwrap();
    for method in methods() {
        let range = ends(seen.range(cpu, method, Grid::U8).unwrap());
        assert_eq!(range, choose(&[0.0, 0.0, 1.0, 2.0], method, Grid::U8));
        assert_near(range.1, 2.0, 1e-4);
    }
}

#[test]
fn zeros_do_not_drag_the_kl_threshold_down() {
    let half: Vec<f32> = gaussian(5000).iter().map(|x| x.abs()).collect();
    let sparse = [&half[..], &vec![0.0; 95_000]].concat();
    let threshold = |x| choose(x, Method::KL, Grid::I8_SYMMETRIC).1;
    assert_eq!(threshold(&sparse), threshold(&half));
    assert!(threshold(&sparse) > 3.0);
}

#[test]
fn masks_are_left_out_and_counted() {
    let scores = gaussian(6000);
    for mask in [-65504.0, f32::MIN, -1e9, -1e4] {
        let filled = vec![mask; 2000];
        let added = scores[..2000].iter().map(|score| score + mask).collect();
        for masks in [filled, added] {
            let x = [&scores[..], &masks].concat();
            let kept = values(&x);
            assert_eq!((kept.count(), kept.masked()), (6000, 2000));
            assert!(scores.iter().all(|&x| kept.keeps(x)) && !masks.iter().any(|&x| kept.keeps(x)));
            for method in methods() {
                assert_eq!(choose(&x, method, Grid::I8), choose(&scores, method, Grid::I8));
            }
            assert!(collect(&x).distribution(keep_masks()).unwrap().min() <= mask);
        }
    }
}

#[test]
fn an_outlier_comes_with_the_cost_of_keeping_and_of_clipping_it() {
    let bulk = gaussian(testkit::cases(100_000));
    let x = [&bulk[..], &[100.0]].concat();
    let grid = Grid::I8_SYMMETRIC;
    assert_eq!(values(&bulk).outlier(grid), None);

    let outlier = values(&x).outlier(grid).unwrap();
    assert_eq!((outlier.value, outlier.count), (100.0, 1));
    assert_near(outlier.bulk.high(), choose(&bulk, Method::MIN_MAX, grid).1, 0.008);
    let whole = qcalib::Range::new(-100.0, 100.0).unwrap();
    assert_near(outlier.kept_sqnr, measure(&x, whole, grid).sqnr, 0.01);
    assert_near(outlier.clipped_sqnr, measure(&x, outlier.bulk, grid).sqnr, 0.01);
    assert_near(outlier.bulk_sqnr_kept, measure(&bulk, whole, grid).sqnr, 0.01);
    assert_near(outlier.bulk_sqnr_clipped, measure(&bulk, outlier.bulk, grid).sqnr, 0.01);
}

#[test]
fn a_nan_is_an_error_unless_it_is_skipped() {
    let (cpu, seen) = (Cpu::detect(), collect(&[1.0, f32::NAN, 3.0]));
    let error = seen.range(cpu, Method::default(), Grid::I8).unwrap_err();
    assert!(matches!(error, Error::NonFinite { count: 1, .. }));

    let skip = Filter::default().skip_non_finite(true);
    let kept = seen.distribution(skip).unwrap();
    assert_eq!((kept.count(), kept.non_finite()), (2, 1));
    assert_eq!(ends(kept.range(cpu, Method::MIN_MAX, Grid::I8).unwrap()), (1.0, 3.0));
    assert!(!kept.keeps(f32::NAN) && !kept.keeps(f32::INFINITY));

    assert_eq!(collect(&[f32::NAN]).distribution(skip).unwrap_err(), Error::Empty);
    assert_eq!(Collector::new().distribution(skip).unwrap_err(), Error::Empty);
}

#[test]
fn shapes_may_differ_but_for_the_number_of_channels() {
    let cpu = Cpu::detect();
    let observe_both = |axis| {
        let (first, second) = (Axis::of(&[1, 2], axis).unwrap(), Axis::of(&[1, 3], axis).unwrap());
        let mut seen = ChannelCollector::new(first.extent())?;
        seen.observe(cpu, &[1.0_f32, 2.0], first)?;
        seen.observe(cpu, &[3.0_f32, 4.0, 5.0], second).map(|()| seen.whole().count())
    };
    assert_eq!(observe_both(0), Ok(5));
    assert!(matches!(observe_both(1), Err(Error::Channels { expected: 2, found: 3, .. })));
}
