//! Settles by running the model what its inputs' names and shapes leave open.

use std::cell::OnceCell;

use qcalib::Cpu;
use qcalib_onnx::quantize::{is_batch_axis, mask_value_of_real_positions, session_of_outputs};
use qcalib_onnx::{Model, RunOptions, Session, Tensor};

use super::fit::{Fit, Form};
use super::implied;
use super::runs::Inputs;

/// A model that is loaded only if a question comes up. What fails here is left to fail in the job.
pub(super) struct Trial<'a> {
    model: &'a Model,
    options: &'a RunOptions,
    cpu: Cpu,
    session: OnceCell<Option<Session>>,
    is_batch: OnceCell<bool>,
}

impl<'a> Trial<'a> {
    pub(super) fn new(cpu: Cpu, model: &'a Model, options: &'a RunOptions) -> Self {
        Self { model, options, cpu, session: OnceCell::new(), is_batch: OnceCell::new() }
    }

    fn session(&self) -> Option<&Session> {
        self.session.get_or_init(|| session_of_outputs(self.model, self.options).ok()).as_ref()
    }

    /// Whether the free first axis of these arrays, which has two rows or more, counts samples. The
    /// first answer holds for all feeds.
    pub(super) fn is_batch(&self, fits: &[Fit]) -> bool {
        let inputs = |first: usize, count: usize| {
            let rows = |fit: &Fit| match fit.form {
                Form::Free => fit.read_rows(self.cpu, first, count),
                _ => fit.read(self.cpu, 0),
            };
            let given = fits.iter().map(|fit| Some((fit.port.name.clone(), rows(fit).ok()?)));
            implied::complete(self.model.inputs(), &given.collect::<Option<Inputs>>()?).ok()
        };
        let found = || {
            Some(is_batch_axis(
                self.model,
                self.session()?,
                [&inputs(0, 1)?, &inputs(1, 1)?],
                &inputs(0, 2)?,
            ))
        };
        *self.is_batch.get_or_init(|| found().unwrap_or(true))
    }

    /// Whether the model takes 1 in the input at `mask` for padding, where tokenizers give it to tokens.
    pub(super) fn marks_padding(&self, inputs: &[Tensor], mask: usize) -> bool {
        self.session()
            .and_then(|session| mask_value_of_real_positions(session, inputs, mask, [1.0, 0.0]))
            == Some(0.0)
    }
}

/// A mask of zeros and ones, with the two swapped.
pub(super) fn inverted(mask: &Tensor) -> qcalib_onnx::Result<Tensor> {
    match mask.as_floats() {
        Some(values) => {
            Tensor::from_floats(mask.shape(), values.iter().map(|value| 1.0 - value).collect())
        }
        None => {
            let values =
                mask.to_integers().unwrap_or_default().iter().map(|value| 1 - value).collect();
            Tensor::from_integers(mask.element(), mask.shape(), values)
        }
    }
}
