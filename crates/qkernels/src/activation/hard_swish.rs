//! Hard swish in 16-bit fixed point, with the roundings of LiteRT's reference kernel.

use crate::Multiplier;

/// Inputs gain this many bits before they are scaled.
const HEADROOM: u32 = 7;

/// From steps of the input to steps of the output; `None` for scales that LiteRT refuses.
pub(super) fn in_fixed_point(input_scale: f32, output_scale: f32) -> Option<impl Fn(i32) -> i32> {
    let fine_scale = input_scale / f32::from(1u8 << HEADROOM);
    let (to_output, output_exponent) = short_multiplier(fine_scale / output_scale)?;
    // It takes −3 to 3 onto the whole of 16 bits.
    let (to_gate, gate_exponent) = short_multiplier(fine_scale / (3.0 / 32768.0))?;
    (output_exponent <= 0).then_some(move |steps: i32| {
        let x = i64::from(steps) << HEADROOM;
        let gate = if gate_exponent > 0 {
            saturate(rounded_product(saturate(x << (gate_exponent - 1)), to_gate) << 1)
        } else {
            shift_rounding(rounded_product(x, to_gate), -gate_exponent)
        };
        let gated = rounded_product(x, to_output) * ((gate + 32768) >> 1) / 32768;
        shift_rounding(gated, -output_exponent) as i32
    })
}

/// A mantissa with 15 fractional bits, and an exponent.
fn short_multiplier(real: f32) -> Option<(i64, i32)> {
    let multiplier = Multiplier::new(real.into()).ok()?;
    Some((saturate((i64::from(multiplier.mantissa()) + 32768) >> 16), multiplier.exponent()))
}

fn saturate(x: i64) -> i64 {
    x.clamp(-32768, 32767)
}

/// Ties go up.
fn rounded_product(x: i64, mantissa: i64) -> i64 {
    (x * mantissa + (1 << 14)) >> 15
}

/// Ties go away from zero.
fn shift_rounding(x: i64, count: i32) -> i64 {
    x.signum() * ((x.abs() + (1 << count >> 1)) >> count)
}
