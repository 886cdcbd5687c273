//! Elementwise operators of one input that rten lacks, gets wrong, or has no type for.

use super::call::Call;
use crate::element::Element;
use crate::error::Result;
use crate::tensor::Tensor;

pub(super) fn unary(call: &mut Call) -> Result<Tensor> {
    if !call.input(0)?.element.is_float() {
        return on_integers(call);
    }
    let node = call.node;
    let attribute = |name, default| node.float(name).unwrap_or(default);
    let alpha = attribute("alpha", 1.0);
    match node.op_type() {
        "Sign" => map(call, |x| if x == 0.0 { 0.0 } else { x.signum() }),
        "Relu" => map(call, |x| if x < 0.0 { 0.0 } else { x }),
        "Log1p" => map(call, f32::ln_1p),
        "Expm1" => map(call, f32::exp_m1),
        "Softplus" => map(call, softplus),
        "Mish" => map(call, |x| x * softplus(x).tanh()),
        "ThresholdedRelu" => map(call, |x| if x > alpha { x } else { 0.0 }),
        "Celu" => map(call, |x| if x > 0.0 { x } else { alpha * (x / alpha).exp_m1() }),
        "Selu" => {
            let (alpha, gamma) = (attribute("alpha", 1.673_263_2), attribute("gamma", 1.050_701));
            map(call, |x| gamma * if x > 0.0 { x } else { alpha * x.exp_m1() })
        }
        "Shrink" => {
            let (bias, least) = (attribute("bias", 0.0), attribute("lambd", 0.5));
            map(call, |x| if x.abs() > least { x - bias * x.signum() } else { 0.0 })
        }
        "IsNaN" => test(call, f32::is_nan),
        "IsInf" => {
            let [low, high] =
                ["detect_negative", "detect_positive"].map(|n| node.int(n) != Some(0));
            test(call, |x| low && x == f32::NEG_INFINITY || high && x == f32::INFINITY)
        }
        _ => call.pass_on_one(),
    }
}

/// Does not overflow for large `x`.
fn softplus(x: f32) -> f32 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

fn map(call: &mut Call, f: impl Fn(f32) -> f32) -> Result<Tensor> {
    Ok(call.take(0)?.map_floats(f))
}

fn test(call: &Call, f: impl Fn(f32) -> bool) -> Result<Tensor> {
    let x = call.input(0)?;
    let flags = Vec::from_iter(x.floats()?.iter().map(|&x| u8::from(f(x))));
    Ok(Tensor::new(Element::Bool, &x.shape, flags))
}

fn on_integers(call: &Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let f: fn(i64) -> i64 = match call.node.op_type() {
        "Abs" => i64::wrapping_abs,
        "Neg" => i64::wrapping_neg,
        "Sign" => i64::signum,
        "Relu" => |x| x.max(0),
        "Not" => |x| i64::from(x == 0),
        "BitwiseNot" => |x| !x,
        _ => return call.unsupported(format!("an input of type {}", x.element)),
    };
    Ok(Tensor::wrapping(x.element, &x.shape, x.integers()?.iter().map(|&x| f(x))))
}
