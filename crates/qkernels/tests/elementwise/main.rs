//! The elementwise kernels against plain references, on every back end.

mod accumulator;
mod add;
mod mul;
mod multiplier;
mod params;
mod plain;
mod quantize;
mod ranged;
mod requantize;
mod streaming;
#[cfg(feature = "rayon")]
mod threads;

use qkernels::{Axis, Code, QuantParams};
use testkit::Rng;

fn params<Q: qkernels::Integer>(scale: f32, zero_point: i32) -> QuantParams<Q> {
    QuantParams::from_scale(scale, zero_point).unwrap()
}

/// Mostly ordinary, sometimes a power of two (which makes ties), sometimes any valid scale.
fn any_scale(rng: &mut Rng) -> f32 {
    match rng.int(0..=7) {
        0 => f32::from_bits(rng.int(1..=0x7f7f_ffff) as u32),
        1 | 2 => 2f32.powi(rng.int(-8..=2)),
        _ => rng.uniform(0.002, 0.2),
    }
}

fn any_params<Q: Code>(rng: &mut Rng) -> QuantParams<Q> {
    let params = params::<Q>(any_scale(rng), rng.bits::<Q>().into());
    let (a, b): (i32, i32) = (rng.bits::<Q>().into(), rng.bits::<Q>().into());
    if rng.int(0..=3) == 0 { params.with_clamp(a.min(b), a.max(b)).unwrap() } else { params }
}

/// The code that lies `steps` from the zero point, clamped.
fn code<Q: Code>(steps: f64, params: QuantParams<Q>) -> Q {
    let code = (steps + f64::from(params.zero_point()))
        .clamp(params.least().into(), params.greatest().into());
    bytemuck::cast(code as i32 as u8)
}

/// Views with short and long runs, and with rows shorter and longer than a tile.
fn axes() -> Vec<Axis> {
    let shapes = [
        [1, 1, 1],
        [0, 3, 2],
        [2, 3, 0],
        [200, 3, 1],
        [3, 300, 1],
        [60, 5, 1],
        [2, 64, 9],
        [5, 2, 31],
        [2, 3, 32],
        [3, 2, 77],
    ];
    shapes.iter().map(|shape| Axis::of(shape, 1).unwrap()).collect()
}

/// `reference(element, its channel's parameters)` for each element.
fn per_axis<T: Copy, P: Copy, O>(
    x: &[T],
    axis: Axis,
    params: &[P],
    reference: impl Fn(T, P) -> O,
) -> Vec<O> {
    x.iter()
        .enumerate()
        .map(|(i, &x)| reference(x, params[i / axis.inner() % axis.extent()]))
        .collect()
}
