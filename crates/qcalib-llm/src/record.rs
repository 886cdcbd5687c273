//! What became of a model's tensors.

use std::collections::BTreeMap;

use qcalib::{Axis, Cpu};
use qcalib_plan::Compensated;
use qkernels::reduce;
use serde::Serialize;

use crate::error::Result;

/// Names of what was left out, each with the reason.
pub type Reasons = BTreeMap<String, String>;

/// What was written.
#[derive(Clone, Debug, Default)]
pub struct Written {
    /// The size of all tensors in the input.
    pub bytes_before: u64,
    /// The size of all tensors in the output.
    pub bytes_after: u64,
    /// The quantized weights, in the natural order of their names.
    pub tensors: Vec<CompressedTensor>,
    /// The matrices that stayed in float.
    pub skipped: Reasons,
}

/// A quantized weight.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CompressedTensor {
    /// Its name in the input or, for one of the experts in a tensor, the name that it was given.
    #[serde(skip)]
    pub name: String,
    /// Its outputs and inputs, after the experts if it has any.
    pub shape: Vec<usize>,
    /// Its type, such as `int4` or `q6_k`.
    pub weights: &'static str,
    /// Of the weight as it is restored, in dB; +∞ if nothing is lost. Rounding against data gives up
    /// some of this for less noise in the layer's outputs.
    pub sqnr: f64,
    /// With data: the share of each input's power that was added to the Hessian's diagonal; +∞ if
    /// only the diagonal paid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub damping: Option<f32>,
    /// With data: the power of their inputs' sizes by which the weights were scaled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub smoothing: Option<f32>,
}

/// The power of some weights, and that of their errors.
#[derive(Clone, Copy, Default)]
pub(crate) struct Loss {
    signal: f64,
    noise: f64,
}

impl Loss {
    /// The sum of so many squares is accurate enough in `f32`, and several times faster.
    const RUN: usize = 1 << 16;

    /// Leaves the errors in `restored`.
    pub(crate) fn add(&mut self, cpu: Cpu, x: &[f32], restored: &mut [f32]) -> Result<()> {
        let squares = |x: &[f32]| -> Result<f64> {
            let mut sum = [0.0];
            reduce::sum_sqr(cpu, x, Axis::new(1, x.len(), 1)?, &mut sum)?;
            Ok(f64::from(sum[0]))
        };
        for (x, errors) in x.chunks(Self::RUN).zip(restored.chunks_mut(Self::RUN)) {
            errors.iter_mut().zip(x).for_each(|(restored, x)| *restored -= x);
            self.signal += squares(x)?;
            self.noise += squares(errors)?;
        }
        Ok(())
    }

    pub(crate) fn record(
        self,
        name: &str,
        shape: &[usize],
        weights: &'static str,
        compensated: Option<&Compensated>,
    ) -> CompressedTensor {
        let Self { signal, noise } = self;
        CompressedTensor {
            name: name.into(),
            shape: shape.into(),
            weights,
            sqnr: if noise == 0.0 { f64::INFINITY } else { 10.0 * (signal / noise).log10() },
            damping: compensated.map(|how| how.damping),
            smoothing: compensated.map(|how| how.smoothing),
        }
    }
}
