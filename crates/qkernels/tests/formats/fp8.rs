//! E4M3FN and E5M2.

use qkernels::fp8::{Format, Params, dequantize, quantize};
use qkernels::{Cpu, Error, Range, bf16, f16};
use testkit::{Rng, cases, check_map, check_values};

use crate::{minifloat_values, nearest};

const FORMATS: [Format; 2] = [Format::E4M3Fn, Format::E5M2];

/// Those of the finite codes, and what the next would stand for.
fn values(format: Format) -> Vec<f64> {
    if format == Format::E4M3Fn {
        minifloat_values(3, 7, 0x80)
    } else {
        minifloat_values(2, 15, 0x7d)
    }
}

fn reference(format: Format, scale: f32, saturates: bool) -> impl Fn(f32) -> u8 {
    let mut values = values(format);
    values.truncate(values.len() - usize::from(saturates));
    let nan = if format == Format::E4M3Fn { 0x7f } else { 0x7e };
    move |x| {
        let code = if x.is_nan() { nan } else { nearest(&values, (x / scale).abs().into()) };
        code | u8::from(x.is_sign_negative()) << 7
    }
}

#[test]
fn every_tie_and_its_neighbours() {
    for format in FORMATS {
        let ties = values(format)
            .windows(2)
            .flat_map(|pair| [pair[0], (pair[0] + pair[1]) / 2.0])
            .collect::<Vec<_>>();
        let near = ties
            .iter()
            .map(|&tie| tie as f32)
            .flat_map(|tie| [tie.next_down(), tie, tie.next_up()]);
        let mut x: Vec<f32> =
            near.chain([f32::MAX, f32::INFINITY, f32::NAN]).flat_map(|x| [x, -x]).collect();
        x.extend(Rng::new(1).vec(cases(20_000), Rng::bits::<f32>));
        for (scale, saturates) in [(1.0, true), (1.0, false), (0.37, true), (1e-40, false)] {
            let params = Params::from_scale(scale, format).unwrap().with_saturation(saturates);
            check_values(
                &x,
                |cpu, x, out| quantize(cpu, x, params, out).unwrap(),
                reference(format, scale, saturates),
            );
        }
    }
}

#[test]
fn every_length_and_input_type() {
    let params = Params::from_scale(0.01, Format::E4M3Fn).unwrap();
    let plain = reference(Format::E4M3Fn, 0.01, true);
    check_map(Rng::gaussian, |cpu, x, out| quantize(cpu, x, params, out).unwrap(), &plain);
    check_map(
        |rng| f16::from_f32(rng.gaussian()),
        |cpu, x, out| quantize(cpu, x, params, out).unwrap(),
        |x| plain(x.into()),
    );
    check_map(
        |rng| bf16::from_f32(rng.gaussian()),
        |cpu, x, out| quantize(cpu, x, params, out).unwrap(),
        |x| plain(x.into()),
    );
}

#[test]
fn every_code_decodes() {
    for (format, scale) in FORMATS.into_iter().flat_map(|format| [(format, 1.0), (format, 0.37)]) {
        let (values, params) = (values(format), Params::from_scale(scale, format).unwrap());
        assert_eq!(values[values.len() - 2], f64::from(format.greatest()));
        let plain = |code: u8| {
            let size = match usize::from(code & 0x7f) {
                finite if finite < values.len() - 1 => values[finite] as f32,
                0x7c => f32::INFINITY,
                _ => f32::NAN,
            };
            scale * if code < 0x80 { size } else { -size }
        };
        check_values(
            &Vec::from_iter(0..=255),
            |cpu, x, out| dequantize(cpu, x, params, out).unwrap(),
            plain,
        );
        check_map(Rng::bits, |cpu, x, out| dequantize(cpu, x, params, out).unwrap(), plain);
    }
}

#[test]
fn parameters() {
    let scale = |low, high| Params::new(Range::new(low, high).unwrap(), Format::E5M2).scale();
    assert_eq!(
        [scale(-7.0, 1.0), scale(3.0, 14.0), scale(0.0, 0.0)],
        [1.0 / 8192.0, 1.0 / 4096.0, 1.0]
    );
    assert_eq!(Params::from_scale(0.0, Format::E5M2), Err(Error::Scale(0.0)));
    let params = Params::from_scale(1.0, Format::E5M2).unwrap();
    assert_eq!(
        quantize(Cpu::detect(), &[0f32; 2], params, &mut [0]),
        Err(Error::Length { expected: 2, found: 1 })
    );
}
