//! A layer's weights, in whichever layout they are stored.

use core::ops::Range;

use super::panel::{Row, WIDTH};
use crate::{Axis, Error};

/// A layer's weights, with the axis of its outputs. The other axes, in order, are the inputs.
///
/// | Layer | Shape | Axis |
/// |---|---|---|
/// | PyTorch's `Linear` | [outputs, inputs] | 0 |
/// | ONNX's `MatMul` | [inputs, outputs] | 1 |
/// | convolution | [outputs, channels, height, width] | 0 |
/// | transposed convolution | [channels, outputs, height, width] | 1 |
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a> {
    pub(super) values: &'a [f32],
    pub(super) axis: Axis,
}

impl<'a> Weights<'a> {
    /// # Errors
    /// [`Error::Length`], or [`Error::Empty`] if there are no weights.
    pub fn new(values: &'a [f32], outputs: Axis) -> Result<Self, Error> {
        Error::check_length(outputs.elements(), values.len())?;
        if values.is_empty() { Err(Error::Empty) } else { Ok(Self { values, axis: outputs }) }
    }

    /// The number of outputs.
    pub fn outputs(self) -> usize {
        self.axis.extent()
    }

    /// The number of weights of each output.
    pub fn inputs(self) -> usize {
        self.axis.outer() * self.axis.inner()
    }

    /// The outputs of each of `groups` equal groups.
    pub(super) fn group_len(self, groups: usize) -> Result<usize, Error> {
        let divides = groups > 0 && self.outputs().is_multiple_of(groups);
        Error::check_parameter("the groups", "a divisor of the outputs", groups as f64, divides)?;
        Ok(self.outputs() / groups)
    }

    /// The weights of one output.
    pub(super) fn of_output(self, output: usize) -> impl Iterator<Item = f32> {
        let runs = self.values.chunks_exact(self.axis.inner());
        runs.skip(output).step_by(self.outputs()).flatten().copied()
    }

    /// Writes a row for each input, with a lane for each of `outputs` and zeros in the rest.
    pub(super) fn load(self, outputs: Range<usize>, panel: &mut [Row]) {
        if outputs.len() < WIDTH {
            panel.fill(Row::ZERO);
        }
        if self.axis.inner() == 1 {
            for (row, values) in panel.iter_mut().zip(self.values.chunks_exact(self.outputs())) {
                row[..outputs.len()].copy_from_slice(&values[outputs.clone()]);
            }
        } else {
            for_each_run(self.axis, outputs, |lane, inputs, at| {
                let values = &self.values[at..];
                panel[inputs].iter_mut().zip(values).for_each(|(row, &value)| row[lane] = value);
            });
        }
    }
}

/// `outputs` in runs that fill a panel.
pub(super) fn panels(outputs: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    outputs.clone().step_by(WIDTH).map(move |first| first..outputs.end.min(first + WIDTH))
}

/// Calls `visit(lane, inputs, index of the first)` on runs of adjacent weights, so short that their
/// rows of a panel stay in the cache from one lane to the next.
pub(super) fn for_each_run(
    axis: Axis,
    outputs: Range<usize>,
    mut visit: impl FnMut(usize, Range<usize>, usize),
) {
    const RUN: usize = 32;
    let inner = axis.inner();
    for outer in 0..axis.outer() {
        for start in (0..inner).step_by(RUN) {
            let inputs = outer * inner + start..outer * inner + inner.min(start + RUN);
            for (lane, output) in (0..WIDTH).zip(outputs.clone()) {
                visit(lane, inputs.clone(), (outer * axis.extent() + output) * inner + start);
            }
        }
    }
}
