//! Divides a tensor's channels by factors, in the norm or the layer that makes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use qcalib::Cpu;
use qcalib_plan::Floats;

use crate::decoder::{Linear, Norm, Tensors};
use crate::error::Result;

pub(super) struct Divider<'a> {
    pub(super) cpu: Cpu,
    pub(super) tensors: &'a dyn Tensors,
    /// One for each channel.
    pub(super) factors: &'a [f32],
    /// Gets the vectors that change, by their names.
    pub(super) changed: &'a mut BTreeMap<String, Floats>,
}

impl Divider<'_> {
    /// Returns the factors by which the gains differ once they are stored, for the weights to make up.
    pub(super) fn divide_gains(&mut self, norm: &mut Norm) -> Result<Vec<f32>> {
        let divided = norm.gains.iter().zip(self.factors).map(|(gain, factor)| gain / factor);
        let mut stored = Vec::from_iter(divided);
        self.tensors.round_as_stored(self.cpu, &norm.name, &mut stored)?;
        let mut exact = vec![1.0; stored.len()];
        for ((gain, stored), exact) in norm.gains.iter_mut().zip(stored).zip(&mut exact) {
            if stored.is_normal() {
                (*exact, *gain) = (*gain / stored, stored);
            }
        }
        self.changed.insert(norm.name.clone(), Floats::new(norm.gains.clone()));
        Ok(exact)
    }

    pub(super) fn divide_outputs(&mut self, linear: &mut Linear) {
        let rows = Arc::make_mut(&mut linear.weights).chunks_exact_mut(linear.inputs);
        for (row, factor) in rows.zip(self.factors) {
            row.iter_mut().for_each(|weight| *weight /= factor);
        }
        if !linear.bias.is_empty() {
            linear.bias.iter_mut().zip(self.factors).for_each(|(bias, factor)| *bias /= factor);
            self.changed
                .insert(format!("{}.bias", linear.module), Floats::new(linear.bias.clone()));
        }
    }
}
