//! The block, 8-bit float and 16-bit formats against plain references, on every back end.

mod fp8;
mod ggml;
mod ggml_search;
mod int16;
mod int4;

use testkit::Rng;

/// The values of a small float format's codes without their sign, from code 0 up.
fn minifloat_values(mantissa_bits: i32, bias: i32, codes: i32) -> Vec<f64> {
    let value = |code: i32| {
        let (exponent, mantissa) = (code >> mantissa_bits, code % (1 << mantissa_bits));
        let significand = mantissa + if exponent > 0 { 1 << mantissa_bits } else { 0 };
        f64::from(significand) * 2f64.powi(exponent.max(1) - bias - mantissa_bits)
    };
    (0..codes).map(value).collect()
}

/// The index of the nearest of the ascending `values`; of two, the even one.
fn nearest(values: &[f64], x: f64) -> u8 {
    let above = values.partition_point(|&value| value < x).clamp(1, values.len() - 1);
    let middle = (values[above - 1] + values[above]) / 2.0;
    (above - usize::from(x < middle || x == middle && above % 2 == 1)) as u8
}

/// Weights in runs of `len`: ordinary ones, zeros, ties, any magnitude, and a few that are not finite.
fn weights(rng: &mut Rng, runs: usize, len: usize) -> Vec<f32> {
    let run = |rng: &mut Rng| {
        let size = 2f32.powi(rng.int(-70..=63)) * 2f32.powi(rng.int(-70..=63));
        match rng.int(0..=9) {
            0 => rng.vec(len, |rng| rng.pick(&[0.0, -0.0])),
            1 => rng.vec(len, |rng| rng.int(-32..=32) as f32 / 4.0),
            2 => rng.vec(len, |rng| (rng.int(-300..=300) as f32 / 2.0).clamp(-127.0, 127.0)),
            3 | 4 => rng.vec(len, |rng| rng.uniform(-1.0, 1.0) * size),
            5 => rng.vec(len, |rng| rng.uniform(-1.0, 1.0) * f32::MAX),
            6 => rng.vec(len, |rng| rng.uniform(0.5, 1.0) * if size > 1.0 { 3.0 } else { -3.0 }),
            7 => {
                let odd = rng.pick(&[f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e-38]);
                rng.vec(len, |rng| if rng.int(0..=len as i32) == 0 { odd } else { 0.0 })
            }
            _ => rng.vec(len, |rng| rng.gaussian() * 0.02),
        }
    };
    rng.vec(runs, run).concat()
}
