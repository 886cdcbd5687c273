//! What is done to an input before it is rounded, and undone in the weights.

use std::borrow::Cow;

use qcalib::layer::{Rotation, Weights};
use qcalib::{Axis, Cpu};

use crate::error::Result;

/// Divides each channel of an input by a factor, and then rotates its rows. Weights that got the
/// inverse give the same product as before.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transform {
    /// One for each of the site's inputs, or none.
    pub factors: Vec<f32>,
    /// For a product, and for a table that is tied to one and undoes it.
    pub rotation: Option<Rotation>,
}

impl Transform {
    /// The rotation's block, or 0.
    pub fn block(&self) -> usize {
        self.rotation.as_ref().map_or(0, Rotation::block)
    }

    /// Rows of an input after both parts.
    ///
    /// # Errors
    /// If the rows do not hold whole blocks.
    pub fn rows<'a>(&self, cpu: Cpu, rows: &'a [f32]) -> Result<Cow<'a, [f32]>> {
        self.rotated(cpu, self.divided(rows))
    }

    pub(crate) fn divided<'a>(&self, rows: &'a [f32]) -> Cow<'a, [f32]> {
        if self.factors.is_empty() {
            return rows.into();
        }
        let inverses = Vec::from_iter(self.factors.iter().map(|factor| factor.recip()));
        let mut divided = rows.to_vec();
        for row in divided.chunks_mut(inverses.len()) {
            row.iter_mut().zip(&inverses).for_each(|(x, inverse)| *x *= inverse);
        }
        divided.into()
    }

    pub(crate) fn rotated<'a>(&self, cpu: Cpu, rows: Cow<'a, [f32]>) -> Result<Cow<'a, [f32]>> {
        match &self.rotation {
            Some(rotation) => Ok(rotation.rotate_rows(cpu, &rows)?.into()),
            None => Ok(rows),
        }
    }

    /// The weights that read the transformed input. `outputs` is the axis of their outputs.
    ///
    /// # Errors
    /// If there is a rotation, and they are no matrix of whole blocks.
    pub fn weights<'a>(
        &self,
        cpu: Cpu,
        weights: &'a [f32],
        outputs: Axis,
    ) -> Result<Cow<'a, [f32]>> {
        let mut weights = Cow::from(weights);
        if !self.factors.is_empty() {
            let slabs = weights.to_mut().chunks_mut(outputs.extent() * outputs.inner());
            for (slab, factors) in slabs.zip(self.factors.chunks(outputs.inner())) {
                multiply(slab, factors);
            }
        }
        if let Some(rotation) = &self.rotation {
            weights = rotation.rotate_weights(cpu, Weights::new(&weights, outputs)?)?.into();
        }
        Ok(weights)
    }
}

/// Multiplies each run of as many values as there are factors by those.
fn multiply(values: &mut [f32], factors: &[f32]) {
    if let [factor] = factors {
        return values.iter_mut().for_each(|value| *value *= factor);
    }
    for run in values.chunks_mut(factors.len()) {
        run.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
    }
}
