//! The operations, each in every form that the public API has for it.
//!
//! An operation reads all its fields before it calls a library. A malformed case then cannot
//! pass as an expected error.

/// Evaluates `$body` with `$T` as the type that `$name` names, which must be one of those listed.
macro_rules! with_type {
    ($name:expr, $T:ident in [$($type:ident),+], $body:expr) => {
        match $name {
            $(stringify!($type) => {
                type $T = $type;
                $body
            })+
            other => Err(anyhow::anyhow!("the operation has no type `{other}`").into()),
        }
    };
}

mod affine;
mod calibration;
mod fields;
mod formats;
mod images;
mod layers;
mod ranged;
mod reduce;
mod softmax;
mod statistics;

use fields::Outcome;
use gi_intrinsics::Cpu;

use crate::case::Case;

/// One way to do an operation.
pub(crate) type Form = fn(Cpu, Case) -> Outcome;

pub(crate) fn forms(op: &str) -> Option<&'static [Form]> {
    use statistics::{Pair, alone, together};
    Some(match op {
        "widen" => &[affine::widen],
        "rebin" => &[calibration::rebin],
        "accumulate" => &[calibration::accumulate],
        "kl_search" => &[calibration::kl_search],
        "summary" => &[statistics::summary, statistics::running_summary],
        "quantile" => &[statistics::quantiles, statistics::quantile_by_quantile],
        "clip_rate" => {
            &[|c, x| alone(c, x, Pair::ClipRate), |c, x| together(c, x, |r| r.clip_rate)]
        }
        "cosine" => &[|c, x| alone(c, x, Pair::Cosine), |c, x| together(c, x, |r| r.cosine)],
        "mse" => &[|c, x| alone(c, x, Pair::Mse), |c, x| together(c, x, |r| r.mse)],
        "sqnr" => &[|c, x| alone(c, x, Pair::Sqnr), |c, x| together(c, x, |r| r.sqnr)],
        "kld" => &[|c, x| alone(c, x, Pair::Kld)],
        "relative_entropy" => &[|c, x| alone(c, x, Pair::RelativeEntropy)],
        "reduce" => &[reduce::reduce],
        "add_plain" => &[reduce::add_plain],
        "quantize_multiplier" => &[affine::quantize_multiplier],
        "mul" => &[affine::multiply, affine::multiply_one_by_one],
        "choose_params" => &[affine::choose_params],
        "quantize" => &[affine::quantize],
        "dequantize" => &[affine::dequantize],
        "requantize" => &[affine::requantize],
        "requantize_acc" => &[affine::requantize_acc],
        "add" => &[affine::add],
        "mean_rescaled" => &[reduce::mean_rescaled],
        "softmax_f32" => &[softmax::float, softmax::in_place],
        "softmax_table" => &[softmax::float_table],
        "softmax_u16" => &[softmax::integer_table],
        "to_float" => &[ranged::to_float],
        "from_float" => &[ranged::from_float],
        "used_range" => &[ranged::used_range],
        "requantize_range" => &[ranged::requantize_range],
        "narrow" => &[formats::narrow],
        "quantize_16" => &[formats::quantize_16],
        "dequantize_16" => &[formats::dequantize_16],
        "fp8_quantize" => &[formats::fp8_quantize],
        "fp8_dequantize" => &[formats::fp8_dequantize],
        "ggml_quantize" => &[formats::ggml_quantize],
        "ggml_dequantize" => &[formats::ggml_dequantize],
        "int4_quantize" => &[formats::int4_quantize],
        "int4_dequantize" => &[formats::int4_dequantize],
        "dot" => &[layers::dot],
        "matmul" => &[layers::matmul],
        "activation" => &[layers::activation],
        "mul_codes" => &[layers::mul_codes],
        "pool" => &[layers::pool],
        "layer_norm" => &[layers::layer_norm],
        "convolve" => &[images::convolve],
        "pad" => &[images::pad],
        "resize_bilinear" => &[images::resize_bilinear],
        "add_broadcast" | "mul_broadcast" => &[images::broadcast],
        _ => return None,
    })
}
