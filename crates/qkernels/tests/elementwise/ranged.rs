//! Range-based quantization.

use qkernels::{
    Cpu, Error, Integer, Range, f16,
    ranged::{from_float, requantize_range, to_float, used_range},
};
use testkit::{Rng, backends, cases, check_map, check_output, check_values, same};

use crate::multiplier::any_i32;

fn range(low: f32, high: f32) -> Range {
    Range::new(low, high).unwrap()
}

/// Around zero, beside it, or narrow and far from it.
fn any_range(rng: &mut Rng) -> Range {
    let size = 2f32.powi(rng.int(-20..=20));
    let low = size * rng.uniform(-2.0, 0.5);
    let width = size * rng.pick(&[0.0, 1e-6, 1e-3, 1.0, 2.0, 3.3, 4.0]);
    if rng.int(0..=3) == 0 { range(-size, size) } else { range(low, low + width) }
}

/// The least code, the number of codes, and their span.
fn layout<Q: Integer>(range: Range) -> (f64, f64, f64) {
    let least = f64::from(crate::params::<Q>(1.0, 0).least());
    let codes = 256f64.powi(size_of::<Q>() as i32);
    (least, codes, f64::from(range.high() - range.low()) * (codes / (codes - 1.0)))
}

fn value_of<Q: Integer>(code: Q, range: Range) -> f32 {
    let (least, codes, span) = layout::<Q>(range);
    let step = span / codes;
    let base =
        if span == 0.0 { range.low() } else { (range.low() / step as f32).round() * step as f32 };
    (f64::from(base) + (f64::from(code.into()) - least) * step) as f32
}

fn code_of<Q: Integer + TryFrom<i32>>(x: f32, range: Range) -> Q {
    let (least, codes, span) = layout::<Q>(range);
    let steps = |x: f32| (f64::from(x) * (codes / span)).round();
    let level =
        if span == 0.0 { 0.0 } else { (steps(x) - steps(range.low())).clamp(0.0, codes - 1.0) };
    Q::try_from((level + least) as i32).ok().unwrap()
}

fn requantized(code: i32, from: Range, to: Range) -> Option<u8> {
    let [width, out_width] = [from, to].map(|range| f64::from(range.high() - range.low()));
    if out_width == 0.0 {
        return Some(0);
    }
    let fixed = |real: f64| {
        Some(real as i128).filter(|&fixed| real.is_finite() && i64::try_from(fixed).is_ok())
    };
    let gain = fixed(255.0 * 65536.0 * width / out_width)?;
    let middle =
        fixed(65536.0 * f64::from((from.low() + from.high()) / 2.0 * (255.0 / out_width) as f32))?;
    let low = fixed(65536.0 * (f64::from(to.low()) * 255.0) / out_width)?;
    Some(((((i128::from(code) * gain) >> 32) + middle - low + 32768) >> 16).clamp(0, 255) as u8)
}

#[test]
fn to_and_from_floats_for_many_ranges() {
    fn check<Q: Integer + TryFrom<i32>>(rng: &mut Rng) {
        let range = any_range(rng);
        let codes = rng.vec(200, Rng::bits::<Q>);
        check_values(
            &codes,
            |cpu, x, out| to_float(cpu, x, range, out).unwrap(),
            |code| value_of(code, range),
        );
        let half_step = (range.high() - range.low()) / 510.0;
        let mut x = rng.vec(200, |rng| range.low() + half_step * rng.int(-20..=530) as f32);
        x.extend([0.0, 1e30, -1e30, f32::INFINITY, f32::NEG_INFINITY]);
        check_values(
            &x,
            |cpu, x, out| from_float(cpu, x, range, out).unwrap(),
            |x| code_of::<Q>(x, range),
        );
    }
    let mut rng = Rng::new(1);
    for _ in 0..cases(200) {
        check::<i8>(&mut rng);
        check::<u8>(&mut rng);
        check::<i32>(&mut rng);
    }
}

#[test]
fn ties_go_away_from_zero() {
    let unit_steps = range(-128.0, 127.0);
    let x = [-2.5, -0.5, 0.5, 1.5, 2.5].map(f16::from_f32);
    check_output(
        &x,
        &[-3i8, -1, 1, 2, 3],
        |cpu, x, out| from_float(cpu, x, unit_steps, out).unwrap(),
        same,
    );
}

#[test]
fn requantize_for_many_ranges() {
    let mut rng = Rng::new(2);
    for _ in 0..cases(2000) {
        let (from, to, x) = (any_range(&mut rng), any_range(&mut rng), rng.vec(100, any_i32));
        if requantized(0, from, to).is_some() {
            let reference = |code| requantized(code, from, to).unwrap();
            check_values(
                &x,
                |cpu, x, out| requantize_range(cpu, x, from, to, out).unwrap(),
                reference,
            );
        } else {
            let result = requantize_range(Cpu::detect(), &x, from, to, &mut [0; 100]);
            assert!(matches!(result, Err(Error::RangeWidth { .. })));
        }
    }
}

#[test]
fn every_length() {
    let (from, to) = (range(-4.0, 5.0), range(-1.0, 2.5));
    check_map(
        Rng::bits::<i8>,
        |cpu, x, out| to_float(cpu, x, from, out).unwrap(),
        |code| value_of(code, from),
    );
    check_map(
        Rng::gaussian,
        |cpu, x, out| from_float(cpu, x, to, out).unwrap(),
        |x| code_of::<u8>(x, to),
    );
    check_map(
        Rng::gaussian,
        |cpu, x, out| from_float(cpu, x, to, out).unwrap(),
        |x| code_of::<i32>(x, to),
    );
    let reference = |code| requantized(code, from, to).unwrap();
    check_map(Rng::bits, |cpu, x, out| requantize_range(cpu, x, from, to, out).unwrap(), reference);
}

#[test]
fn the_used_range_holds_zero() {
    for cpu in backends() {
        assert_eq!(used_range(cpu, &[-1 << 30, -1 << 29], range(-1.0, 1.0)), Ok(range(-0.5, 0.0)));
        assert_eq!(used_range(cpu, &[1 << 29, 1 << 30], range(-1.0, 1.0)), Ok(range(0.0, 0.5)));
        assert_eq!(used_range(cpu, &[], range(-1.0, 1.0)), Err(Error::EmptyAxis));
    }
}

#[test]
fn a_product_past_64_bits_saturates() {
    let (from, to) = (range(-1000.0, 1000.0), range(-1.0, 1.0));
    check_values(
        &[600_000_000; 70],
        |cpu, x, out| requantize_range(cpu, x, from, to, out).unwrap(),
        |_| 255,
    );
}

#[test]
fn huge_values_saturate_and_nan_is_an_error() {
    let unit = range(-1.0, 1.0);
    check_values(
        &[1e30, f32::INFINITY],
        |cpu, x, out| from_float(cpu, x, unit, out).unwrap(),
        |_| 255u8,
    );
    for (cpu, at) in backends().into_iter().flat_map(|cpu| (0..70).map(move |at| (cpu, at))) {
        let (mut x, mut out) = ([0.0; 70], [9u8; 70]);
        x[at] = f32::NAN;
        assert_eq!((from_float(cpu, &x, unit, &mut out), out), (Err(Error::Nan), [9; 70]));
        assert_eq!(from_float(cpu, &x, range(1.0, 1.0), &mut out), Err(Error::Nan));
    }
}

#[test]
fn widths_that_overflow_or_underflow_are_errors() {
    for range in [range(f32::MIN, f32::MAX), range(0.0, 1e-44)] {
        assert!(matches!(
            to_float(Cpu::detect(), &[0u8], range, &mut [0.0]),
            Err(Error::RangeWidth { .. })
        ));
    }
}
