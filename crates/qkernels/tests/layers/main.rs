//! The layers of a network against plain references, on every back end.

mod activation;
mod conv;
mod flash;
mod linear;
mod norm;
mod pool;
mod shapes;

use qkernels::{Code, QuantParams};

fn params<Q: Code>(scale: f32, zero_point: i32) -> QuantParams<Q> {
    QuantParams::from_scale(scale, zero_point).unwrap()
}

/// The least and the greatest code.
fn ends<Q: Code>() -> [Q; 2] {
    let whole = params::<Q>(1.0, 0);
    [whole.least(), whole.greatest()].map(|end| bytemuck::cast(end as u8))
}

/// `value`, within the clamp of `params`.
fn clamped<Q: Code>(value: f64, params: QuantParams<Q>) -> Q {
    bytemuck::cast((value as i32).clamp(params.least(), params.greatest()) as u8)
}
