//! 16-bit codes, and narrowing to 16-bit floats.

use qkernels::int16::{Code, Params, dequantize, quantize};
use qkernels::{Error, Grid, Range, Rounding, bf16, f16, narrow};
use testkit::{Rng, cases, check_map, check_values};

fn reference<Q: Code>(x: f32, params: Params<Q>, rounding: Rounding, grid: Grid) -> Q {
    let steps = x / params.scale();
    let steps = if rounding == Rounding::Away { steps.round() } else { steps.round_ties_even() };
    let code = (steps as i32).saturating_add(params.zero_point());
    bytemuck::cast(code.clamp(grid.least(), grid.greatest()) as u16)
}

fn check<Q: Code>(whole: Grid) {
    let mut rng = Rng::new(1);
    for rounding in [Rounding::Away, Rounding::Even].repeat(cases(40)) {
        let any = f32::from_bits(rng.int(1..=0x7f7f_ffff) as u32);
        let scales = [any, 0.125, rng.uniform(1e-5, 1e-2)];
        let (scale, zero_point) = (rng.pick(&scales), rng.bits::<Q>().into());
        let params = Params::<Q>::from_scale(scale, zero_point).unwrap().with_rounding(rounding);
        let ties = rng.vec(200, |rng| (rng.int(-70_000..=70_000) as f32 + 0.5) * scale);
        let mut x: Vec<f32> = ties.iter().flat_map(|x| [x.next_down(), *x, x.next_up()]).collect();
        x.extend(rng.vec(100, Rng::bits::<f32>).iter().chain(&[
            f32::NAN,
            f32::INFINITY,
            f32::NEG_INFINITY,
            -0.0,
        ]));
        check_values(
            &x,
            |cpu, x, out| quantize(cpu, x, params, out).unwrap(),
            |x| reference(x, params, rounding, whole),
        );
    }
    let params = Params::<Q>::from_scale(1e-3, 77).unwrap();
    check_map(
        Rng::bits::<Q>,
        |cpu, x, out| dequantize(cpu, x, params, out).unwrap(),
        |q| (q.into() - 77) as f32 * 1e-3,
    );
}

#[test]
fn many_scales() {
    check::<i16>(Grid::I16);
    check::<u16>(Grid::U16);
}

#[test]
fn every_length_clamps_to_the_grid() {
    let params = Params::<i16>::new(Range::new(-1.0, 0.5).unwrap(), Grid::I16_SYMMETRIC).unwrap();
    assert_eq!((params.scale(), params.zero_point()), (1.0 / 32767.0, 0));
    let plain = |x| reference(x, params, Rounding::Away, Grid::I16_SYMMETRIC);
    check_map(Rng::gaussian, |cpu, x, out| quantize(cpu, x, params, out).unwrap(), plain);
    check_map(
        Rng::bits::<f16>,
        |cpu, x, out| quantize(cpu, x, params, out).unwrap(),
        |x| plain(x.into()),
    );
}

#[test]
fn bad_parameters() {
    let range = Range::new(-1.0, 1.0).unwrap();
    assert_eq!(Params::<u16>::new(range, Grid::U16_SYMMETRIC).unwrap().zero_point(), 32768);
    assert_eq!(
        Params::<i16>::new(range, Grid::U16),
        Err(Error::Codes { least: 0, greatest: 65535 })
    );
    assert_eq!(Params::<u16>::from_scale(1.0, -1), Err(Error::ZeroPoint(-1)));
    assert_eq!(Params::<i16>::from_scale(-1.0, 0), Err(Error::Scale(-1.0)));
}

#[test]
fn floats_narrow() {
    check_map(Rng::bits, |cpu, x, out| narrow(cpu, x, out).unwrap(), f16::from_f32_const);
    check_map(Rng::bits, |cpu, x, out| narrow(cpu, x, out).unwrap(), bf16::from_f32_const);
}
