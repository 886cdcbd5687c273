//! Floats in the types that models store them in.

use qcalib::{Cpu, Float, bf16, f16};
use qcalib_io::Element;

use crate::error::{Result, bail};

pub(crate) fn are_finite(values: &[f32]) -> bool {
    // Without an early exit, the loop takes whole vectors.
    values.iter().fold(true, |so_far, x| so_far & x.is_finite())
}

fn narrowed<F: Float>(cpu: Cpu, values: &[f32]) -> Result<Vec<F>> {
    let mut narrow = vec![F::zeroed(); values.len()];
    qkernels::narrow(cpu, values, &mut narrow)?;
    Ok(narrow)
}

/// Gives each value the nearest that `element` holds.
pub(crate) fn round_to(cpu: Cpu, element: Element, values: &mut [f32]) -> Result<()> {
    match element {
        Element::F16 => qkernels::widen(cpu, &narrowed::<f16>(cpu, values)?, values)?,
        Element::BF16 => qkernels::widen(cpu, &narrowed::<bf16>(cpu, values)?, values)?,
        _ => {}
    }
    Ok(())
}

/// The bytes of those nearest values.
pub(crate) fn to_bytes(cpu: Cpu, element: Element, values: &[f32]) -> Result<Vec<u8>> {
    Ok(match element {
        Element::F16 => bytemuck::cast_slice(&narrowed::<f16>(cpu, values)?).into(),
        Element::BF16 => bytemuck::cast_slice(&narrowed::<bf16>(cpu, values)?).into(),
        Element::F32 => bytemuck::cast_slice(values).into(),
        other => bail!("it holds {other} values, and only f32, f16 and bf16 are written"),
    })
}
