//! `Meter` against really quantizing and restoring, with sums in plain arithmetic.

use qcalib::{Axis, Collector, Cpu, Error, Filter, Grid, Meter, Range, Rounding, unclipped};
use qkernels::{QuantParams, dequantize, quantize};
use testkit::Rng;

fn check(x: &[f32], axis: Axis, ranges: &[Range], grid: Grid, rounding: Rounding) {
    let (cpu, mut seen) = (Cpu::detect(), Collector::new());
    seen.observe(cpu, x).unwrap();
    let values = seen.distribution(Filter::default().skip_non_finite(true)).unwrap();
    let (mut pairs, mut clipped) = (Vec::new(), 0.0);
    for (index, &x) in x.iter().enumerate().filter(|&(_, &x)| values.keeps(x)) {
        let range = ranges[index / axis.inner() % axis.extent()];
        let params = QuantParams::<i8>::new(range, grid).unwrap().with_rounding(rounding);
        let (mut code, mut restored, kept) = ([0], [0.0], unclipped(range, grid));
        quantize(cpu, &[x], params, &mut code).unwrap();
        dequantize(cpu, &code, params, &mut restored).unwrap();
        pairs.push((f64::from(x), f64::from(restored[0].clamp(f32::MIN, f32::MAX))));
        clipped += f64::from(x < kept.low() || x > kept.high());
    }
    let count = pairs.len() as f64;
    let mean = |f: &dyn Fn(f64, f64) -> f64| pairs.iter().map(|p| f(p.0, p.1)).sum::<f64>() / count;
    let (centre, xx, yy) = (mean(&|x, _| x), mean(&|x, _| x * x), mean(&|_, y| y * y));
    let std = mean(&|x, _| (x - centre).powi(2)).sqrt();
    let sqnr = 10.0 * (xx / mean(&|x, y| (x - y).powi(2))).log10();
    let cosine = if yy == 0.0 { 0.0 } else { mean(&|x, y| x * y) / (xx * yy).sqrt() };
    let min = pairs.iter().map(|pair| pair.0 as f32).fold(f32::INFINITY, f32::min);

    let meter = Meter::new(&values, ranges, grid, rounding).unwrap();
    for cpu in testkit::backends() {
        let (slab, rest) = x.split_at(x.len() / axis.outer());
        let part = |outer| Axis::new(outer, axis.extent(), axis.inner()).unwrap();
        let mut reading = meter.read(cpu, slab, part(1), 0).unwrap();
        reading.merge(&meter.read(cpu, rest, part(axis.outer() - 1), 0).unwrap());
        let cost = reading.cost();
        assert_eq!((reading.min(), cost.clip_rate), (min, clipped / count), "{cpu:?} {axis:?}");
        for (found, expected, size) in [
            (reading.mean(), centre, xx.sqrt()),
            (reading.std(), std, std),
            (cost.sqnr, sqnr, 100.0),
            (cost.cosine, cosine, 1.0),
        ] {
            let is_near = found == expected || (found - expected).abs() <= 1e-11 * size;
            assert!(is_near, "{found} is not {expected}: {cpu:?} {axis:?} {:?}", &x[..1]);
        }
    }
}

#[test]
fn a_meter_gives_the_figures_of_really_quantizing() {
    let mut rng = Rng::new(1);
    for (outer, extent, inner) in [(1, 1, 1), (3, 1, 50), (4, 37, 1), (2, 5, 3), (2, 3, 64)] {
        let axis = Axis::new(outer, extent, inner).unwrap();
        let x = rng.vec(axis.elements(), Rng::gaussian);
        let ranges = rng.vec(extent, |rng| Range::new(-1.0, 1.0 + rng.gaussian().abs()).unwrap());
        check(&x, axis, &ranges, Grid::I8, Rounding::Away);
        let off_centre = Vec::from_iter(x.iter().map(|x| 1000.0 + x / 64.0));
        check(&off_centre, axis, &ranges, Grid::I8_REDUCED, Rounding::Even);
        let lost = Vec::from_iter(x.iter().map(|x| x / 1e6));
        check(&lost, axis, &ranges, Grid::I8, Rounding::Even);
        let mut spoiled = x.clone();
        for (x, bad) in spoiled.iter_mut().skip(1).step_by(5).zip([-1e9, f32::NAN, f32::INFINITY]) {
            *x = bad;
        }
        check(&spoiled, axis, &ranges, Grid::I8_SYMMETRIC, Rounding::Away);
    }
}

#[test]
fn ties_and_the_ends_of_f32_are_restored_as_the_kernels_do() {
    let whole = |x: &[f32]| Axis::new(1, 1, x.len()).unwrap();
    let ties = Vec::from_iter((-40..300).map(|half| half as f32 / 2.0));
    for rounding in [Rounding::Away, Rounding::Even] {
        check(
            &ties,
            whole(&ties),
            &[Range::new(-127.0, 127.0).unwrap()],
            Grid::I8_SYMMETRIC,
            rounding,
        );
    }
    let ends = [f32::MIN, f32::MAX, -1e38, 2e38].repeat(9);
    check(
        &ends,
        whole(&ends),
        &[Range::new(f32::MIN, f32::MAX).unwrap()],
        Grid::I8,
        Rounding::Away,
    );
}

#[test]
fn what_does_not_match_the_first_pass_is_refused() {
    let (cpu, mut seen) = (Cpu::detect(), Collector::new());
    seen.observe(cpu, &[1.0_f32]).unwrap();
    let (values, range) = (seen.distribution(Filter::default()).unwrap(), Range::new(0.0, 1.0));
    let meter = Meter::new(&values, &[range.unwrap()], Grid::U8, Rounding::Even).unwrap();
    let read = |x: &[f32], first| meter.read(cpu, x, Axis::new(1, 1, 17).unwrap(), first);
    assert!(matches!(read(&[1.0], 0), Err(Error::Length { .. })));
    assert!(matches!(read(&[1.0; 17], 1), Err(Error::Channels { .. })));
    assert!(matches!(read(&[f32::NAN; 17], 0), Err(Error::NonFinite { count: 17, .. })));
}
