//! Float biases to accumulators.

use crate::{
    Error, Float,
    error::{check_len, check_one_or_each, check_scale},
};

/// Each bias in steps of `input_scale · weight_scale`, the scale of the accumulators. There is one
/// weight scale for each bias, or one for all.
///
/// As in ONNX Runtime's quantizer, the product is that of `f32`, the division that of `f64`, and
/// ties go to even.
///
/// # Errors
/// [`Error::Bias`] where a result does not fit `i32`: it is never clamped. [`Error::Scale`] unless
/// the scales and their products are finite and positive. [`Error::Length`].
pub fn quantize_bias<F: Float>(
    bias: &[F],
    input_scale: f32,
    weight_scales: &[f32],
    out: &mut [i32],
) -> Result<(), Error> {
    check_len(bias.len(), out.len())?;
    check_one_or_each(bias.len(), weight_scales.len())?;
    check_scale(input_scale)?;
    let steps = bias.iter().zip(weight_scales.iter().cycle()).enumerate().map(
        |(index, (&bias, &weight_scale))| {
            let scale = input_scale * weight_scale;
            check_scale(weight_scale).and(check_scale(scale))?;
            let steps = libm::rint(f64::from(bias.into()) / f64::from(scale));
            if f64::from(steps as i32) == steps {
                Ok(steps as i32)
            } else {
                Err(Error::Bias { index })
            }
        },
    );
    // A failed call leaves its output untouched.
    steps.clone().try_for_each(|steps| steps.map(drop))?;
    out.iter_mut().zip(steps.flatten()).for_each(|(out, steps)| *out = steps);
    Ok(())
}
