//! What errors in the weights do to a layer's outputs.

use alloc::{vec, vec::Vec};

use gi_intrinsics::Cpu;

use super::noise::square;
use super::panel::{Row, WIDTH};
use super::product::{Product, shorten_one};
use super::weights::{Weights, panels};
use crate::Error;

/// The sum of the squared outputs that a layer with the weights `errors` gives for the rows `x`,
/// whose axis is that of the rows. Both are taken to 12 bits.
///
/// # Errors
/// [`Error::Channels`] if the two have different inputs.
pub fn output_noise(cpu: Cpu, errors: Weights, x: Weights) -> Result<f64, Error> {
    if errors.inputs() != x.inputs() {
        return Err(Error::Channels { expected: errors.inputs(), found: x.inputs() });
    }
    let shortened = |matrix: Weights, rows| {
        let mut panel = vec![Row::ZERO; matrix.inputs()];
        matrix.load(rows, &mut panel);
        panel.iter_mut().flat_map(|row| row.iter_mut()).for_each(|x| *x = shorten_one(*x));
        panel
    };
    let errors = Vec::from_iter(panels(0..errors.outputs()).map(|at| shortened(errors, at)));
    let mut noise = 0.0;
    for rows in panels(0..x.outputs()) {
        let left = &shortened(x, rows);
        for right in &errors {
            let mut out = [Row::ZERO; WIDTH];
            Product { out: &mut out, left, first: 0, right }.add(cpu);
            noise += out.iter().flat_map(|row| row.iter()).map(|&y| square(y)).sum::<f64>();
        }
    }
    Ok(noise)
}
