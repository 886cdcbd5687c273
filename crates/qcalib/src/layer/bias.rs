//! Bias correction (Nagel et al. 2019).

use alloc::{vec, vec::Vec};

use gi_intrinsics::{Cpu, Kernel, Simd};

use super::moments::{check_rows, non_finite};
use super::panel::{Row, WIDTH};
use super::weights::{Weights, panels};
use crate::Error;

/// What to add to each output's bias so that the `restored` weights, in the layout of `weights`,
/// give the same mean output: `mean` · (W − Ŵ).
///
/// `mean` has one value for each input. A grouped convolution has those of each group in turn.
///
/// # Errors
/// [`Error::Length`], [`Error::NonFinite`], or [`Error::Parameter`] if the groups do not divide the
/// outputs.
pub fn bias_correction(
    cpu: Cpu,
    weights: Weights,
    restored: &[f32],
    mean: &[f32],
) -> Result<Vec<f32>, Error> {
    let (restored, inputs) = (Weights::new(restored, weights.axis)?, weights.inputs());
    let group_len = weights.group_len(check_rows(mean, inputs)?)?;
    let (mut before, mut after) = (vec![Row::ZERO; inputs], vec![Row::ZERO; inputs]);
    let mut shifts = Vec::with_capacity(weights.outputs());
    for (first, mean) in (0..).step_by(group_len).zip(mean.chunks(inputs)) {
        for outputs in panels(first..first + group_len) {
            weights.load(outputs.clone(), &mut before);
            restored.load(outputs.clone(), &mut after);
            let sums = cpu.run(MeanError { before: &before, after: &after, mean });
            shifts.extend_from_slice(&sums[..outputs.len()]);
        }
    }
    if shifts.iter().all(|shift| shift.is_finite()) { Ok(shifts) } else { Err(non_finite(&shifts)) }
}

struct MeanError<'a> {
    before: &'a [Row],
    after: &'a [Row],
    mean: &'a [f32],
}

impl Kernel for MeanError<'_> {
    type Output = Row;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Row {
        let mut sums = Row::ZERO;
        for ((before, after), &mean) in self.before.iter().zip(self.after).zip(self.mean) {
            for lane in (0..WIDTH).step_by(simd.lanes::<f32>()) {
                let error = simd.load(&before[..], lane) - simd.load(&after[..], lane);
                (simd.load(&sums[..], lane) + error * simd.splat(mean)).store(&mut sums[..], lane);
            }
        }
        sums
    }
}
