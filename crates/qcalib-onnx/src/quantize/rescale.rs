//! Divides the channels of groups of tensors by factors, and multiplies their readers' weights.

use super::changes::{Changes, Constant};
use super::groups::{Divided, Traced};
use super::prepared::Prepared;
use crate::error::Result;

/// A model with the same outputs and sites.
pub(super) fn rescaled(
    prepared: &Prepared,
    groups: &[(&Traced, &[f32])],
    idle_inputs: &[String],
) -> Result<Prepared> {
    let _span = tracing::info_span!("rescale").entered();
    let mut changes = Changes::new(prepared, "smoothed");
    for &(Traced { group, divided }, factors) in groups {
        let inverses = Vec::from_iter(factors.iter().map(|factor| factor.recip()));
        for (&slot, &how) in divided {
            changes.constant(slot)?.scale_outputs(how, &inverses);
        }
        for &site in &group.readers {
            // The outputs lie along axis 0 or 1 of the weights, and the inputs along the other.
            let axis = 1 - prepared.layers[site].output_axes.start;
            changes.weights(site)?.scale_inputs(axis, prepared.network.sites[site].groups, factors);
        }
        for (tensor, &axis) in &group.tensors {
            if group.is_folded {
                changes.rename(tensor);
                continue;
            }
            let later_axes = prepared.survey.shape(tensor).map_or(0, |own| own.len() - 1 - axis);
            let shape = [vec![group.channels], vec![1; later_axes]].concat();
            for &site in &group.readers {
                let inverses = Constant { shape: shape.clone(), values: inverses.clone() };
                changes.multiply_input(site, inverses);
            }
        }
    }
    changes.apply(idle_inputs)
}

impl Constant {
    fn scale_outputs(&mut self, how: Divided, factors: &[f32]) {
        match how {
            Divided::Weights { axis } => scale(&mut self.values, &self.shape[axis + 1..], factors),
            Divided::List { later_axes } => {
                if let [value] = self.values[..] {
                    let earlier_axes = self.shape.len().saturating_sub(later_axes + 1);
                    self.shape =
                        [vec![1; earlier_axes], vec![factors.len()], vec![1; later_axes]].concat();
                    self.values = vec![value; factors.len()];
                }
                scale(&mut self.values, &[], factors);
            }
        }
    }

    /// Of weights with their input channels along `axis`. Each group reads channels of its own.
    fn scale_inputs(&mut self, axis: usize, groups: usize, factors: &[f32]) {
        let group_len = self.values.len() / groups;
        for (weights, factors) in
            self.values.chunks_mut(group_len).zip(factors.chunks(factors.len() / groups))
        {
            scale(weights, &self.shape[axis + 1..], factors);
        }
    }
}

/// Multiplies by a factor for each index of the axis that comes before the `later` extents.
fn scale(values: &mut [f32], later: &[usize], factors: &[f32]) {
    match later.iter().product() {
        1 => values.chunks_mut(factors.len()).for_each(|row| {
            row.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
        }),
        inner => values.chunks_mut(inner).zip(factors.iter().cycle()).for_each(|(run, factor)| {
            run.iter_mut().for_each(|value| *value *= factor);
        }),
    }
}
