//! Quantize and dequantize.

use qkernels::{
    Axis, Code, Cpu, Error, Float, Grid, Integer, QuantParams, Range, Rounding, bf16, dequantize,
    dequantize_per_axis, f16, quantize, quantize_per_axis,
};
use testkit::{Rng, cases, check_map, check_output, check_values, same};

use crate::{any_params, any_scale, axes, code, multiplier::any_i32, params, per_axis};

fn reference<Q: Code>(x: f32, params: QuantParams<Q>) -> Q {
    let steps = if x.is_nan() { 0.0 } else { x / params.scale() };
    let away = params.rounding() == Rounding::Away;
    code(if away { steps.round() } else { steps.round_ties_even() }.into(), params)
}

fn restored<Q: Integer>(code: Q, params: QuantParams<Q>) -> f32 {
    (code.into() - params.zero_point()) as f32 * params.scale()
}

fn check<F: Float, Q: Code>(x: &[F], params: QuantParams<Q>) {
    check_values(
        x,
        |cpu, x, out| quantize(cpu, x, params, out).unwrap(),
        |x| reference(x.into(), params),
    );
}

fn any_rounding<Q: Code>(rng: &mut Rng) -> QuantParams<Q> {
    any_params(rng).with_rounding(rng.pick(&[Rounding::Away, Rounding::Even]))
}

/// A value within a few floats of a tie.
fn near_tie(rng: &mut Rng, scale: f32) -> f32 {
    let tie = (rng.int(-258..=257) as f32 + 0.5) * scale;
    let reach = rng.pick(&[2, 8, 300]);
    f32::from_bits(tie.to_bits().wrapping_add_signed(rng.int(-reach..=reach)))
}

/// One hard value in each four widest blocks, so that nothing else sends them to the exact path.
#[test]
fn lone_values_next_to_ties() {
    fn check_type<Q: Code>(rng: &mut Rng) {
        let params = any_rounding::<Q>(rng);
        let mut x = vec![0.0; 256 * 150];
        for blocks in x.chunks_mut(256) {
            let hard = [near_tie(rng, params.scale()), near_tie(rng, params.scale()), rng.bits()];
            blocks[rng.int(0..=255) as usize] = rng.pick(&hard);
        }
        check(&x, params);
        // Calls this short go block by block.
        let in_pieces = |cpu, x: &[f32], out: &mut [Q]| {
            for (x, out) in x.chunks(64).zip(out.chunks_mut(64)) {
                quantize(cpu, x, params, out).unwrap();
            }
        };
        check_values(&x, in_pieces, |x| reference(x, params));
    }
    let mut rng = Rng::new(1);
    for _ in 0..cases(100) {
        check_type::<i8>(&mut rng);
        check_type::<u8>(&mut rng);
    }
}

/// A sample of all `f32`s, or all of them with `QCALIB_EXHAUSTIVE=1`.
#[test]
fn floats_of_every_magnitude() {
    let sampled = std::env::var_os("QCALIB_EXHAUSTIVE").is_none();
    let step = if sampled { (u32::MAX as usize / cases(1 << 17)) | 1 } else { 1 };
    let (params, backends) = (params::<u8>(0.023_529_41, 3), testkit::backends());
    let mut floats = (0..=u32::MAX).step_by(step).map(f32::from_bits).peekable();
    while floats.peek().is_some() {
        let x: Vec<_> = floats.by_ref().take(1 << 14).collect();
        let (want, mut got) =
            (Vec::from_iter(x.iter().map(|&x| reference(x, params))), vec![0; x.len()]);
        for &cpu in &backends {
            quantize(cpu, &x, params, &mut got).unwrap();
            assert!(got == want, "{cpu:?}, from {:?}", x[0]);
        }
    }
}

#[test]
fn every_half_precision_pattern() {
    let mut rng = Rng::new(2);
    for _ in 0..cases(4) {
        check(&Vec::from_iter((0..=u16::MAX).map(f16::from_bits)), any_rounding::<i8>(&mut rng));
        check(&Vec::from_iter((0..=u16::MAX).map(bf16::from_bits)), any_rounding::<u8>(&mut rng));
    }
}

#[test]
fn every_length() {
    let params = params::<i8>(0.03, -7);
    let value = |rng: &mut Rng| {
        if rng.int(0..=99) == 0 { near_tie(rng, 0.03) } else { 2.0 * rng.gaussian() }
    };
    check_map(
        value,
        |cpu, x, out| quantize(cpu, x, params, out).unwrap(),
        |x| reference(x, params),
    );
    check_map(
        Rng::bits::<f16>,
        |cpu, x, out| quantize(cpu, x, params, out).unwrap(),
        |x| reference(x.into(), params),
    );
    check_map(
        Rng::bits,
        |cpu, x, out| dequantize(cpu, x, params, out).unwrap(),
        |x| restored(x, params),
    );
}

#[test]
fn huge_values_saturate_and_nan_is_zero() {
    let x = [1e10, f32::INFINITY, f32::NAN, 0.5, -1e10];
    check_output(
        &x,
        &[127, 127, 3, 4, -128],
        |cpu, x, out| quantize(cpu, x, params::<i8>(1.0, 3), out).unwrap(),
        same,
    );
}

#[test]
fn parameters_from_a_grid_clamp_to_it() {
    let params =
        QuantParams::<i8>::new(Range::new(-1.0, 1.0).unwrap(), Grid::I8_SYMMETRIC).unwrap();
    check_output(
        &[-9f32, 9.0],
        &[-127, 127],
        |cpu, x, out| quantize(cpu, x, params, out).unwrap(),
        same,
    );
}

#[test]
fn dequantize_every_code() {
    fn check_type<Q: Integer>(x: &[Q], params: QuantParams<Q>) {
        check_values(
            x,
            |cpu, x, out| dequantize(cpu, x, params, out).unwrap(),
            |x| restored(x, params),
        );
    }
    let mut rng = Rng::new(3);
    for _ in 0..cases(50) {
        check_type(&Vec::from_iter(i8::MIN..=i8::MAX), any_params(&mut rng));
        check_type(&Vec::from_iter(u8::MIN..=u8::MAX), any_params(&mut rng));
        check_type(&rng.vec(100, any_i32), params(any_scale(&mut rng), 0));
    }
}

#[test]
fn each_channel_has_its_own_parameters() {
    let mut rng = Rng::new(4);
    for axis in axes() {
        let params = rng.vec(axis.extent(), any_rounding::<i8>);
        let steps =
            rng.vec(axis.elements(), |rng| rng.int(-400..=400) as f32 / rng.pick(&[2.0, 2.7]));
        let x = per_axis(&steps, axis, &params, |steps, params| steps * params.scale());
        let codes = per_axis(&x, axis, &params, reference);
        check_output(
            &x,
            &codes,
            |cpu, x, out| quantize_per_axis(cpu, x, axis, &params, out).unwrap(),
            same,
        );
        let floats = per_axis(&codes, axis, &params, restored);
        check_output(
            &codes,
            &floats,
            |cpu, x, out| dequantize_per_axis(cpu, x, axis, &params, out).unwrap(),
            same,
        );
    }
}

#[test]
fn lengths_must_match() {
    let (cpu, params, axis) = (Cpu::detect(), params::<i8>(1.0, 0), Axis::new(1, 2, 2).unwrap());
    let length = |expected, found| Err(Error::Length { expected, found });
    assert_eq!(quantize(cpu, &[0f32; 3], params, &mut [0; 2]), length(3, 2));
    assert_eq!(quantize_per_axis(cpu, &[0f32; 3], axis, &[params; 2], &mut [0; 4]), length(4, 3));
    assert_eq!(dequantize_per_axis(cpu, &[0; 4], axis, &[params; 2], &mut [0.0; 5]), length(4, 5));
    assert_eq!(dequantize_per_axis(cpu, &[0; 4], axis, &[params], &mut [0.0; 4]), length(2, 1));
}
