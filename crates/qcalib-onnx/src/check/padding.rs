//! Leaves out the positions that a mask marks as padding.

use std::borrow::Cow;

use qcalib_plan::fidelity::View;

use crate::tensor::Tensor;

/// Which positions of one run are real. By default, all are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Padding {
    /// The batch and the tokens.
    extents: [usize; 2],
    is_real: Vec<bool>,
}

/// A tensor without its padded positions.
pub(crate) struct Rows<'a> {
    shape: Cow<'a, [usize]>,
    pub(crate) values: Cow<'a, [f32]>,
}

impl Rows<'_> {
    pub(crate) fn view(&self) -> View<'_> {
        View { shape: &self.shape, values: &self.values }
    }
}

/// The batch and the tokens, if a mask could have this shape: those two, with only ones between.
pub(super) fn mask_extents(shape: &[usize]) -> Option<[usize; 2]> {
    let &[batch, ref between @ .., tokens] = shape else { return None };
    (batch > 0 && tokens > 1 && between.iter().all(|&extent| extent == 1))
        .then_some([batch, tokens])
}

impl Padding {
    pub(super) fn new(extents: [usize; 2], is_real: Vec<bool>) -> Self {
        Self { extents, is_real }
    }

    /// From a mask that has this value at the real positions.
    pub(super) fn of(mask: &Tensor, real: f32) -> Self {
        let is_real = Vec::from_iter(numbers(mask).iter().map(|&value| value == real));
        match mask_extents(mask.shape()) {
            Some(extents) if is_real.contains(&true) => Self { extents, is_real },
            _ => Self::default(),
        }
    }

    /// The rows at the real positions, if the tensor is [batch, tokens, width] or has those two axes
    /// swapped or merged. Any other stays whole.
    pub(crate) fn real_rows<'a>(&self, View { shape, values }: View<'a>) -> Rows<'a> {
        let [batch, tokens] = self.extents;
        let is_swapped = match *shape {
            _ if values.is_empty() || self.is_real.is_empty() => None,
            [a, b, _] if [a, b] == self.extents => Some(false),
            [b, a, _] if [a, b] == self.extents => Some(true),
            [rows, _] if rows == batch * tokens => Some(false),
            _ => None,
        };
        let Some(is_swapped) = is_swapped else {
            return Rows { shape: shape.into(), values: values.into() };
        };
        let width = shape[shape.len() - 1];
        let position =
            |row: usize| if is_swapped { row % batch * tokens + row / batch } else { row };
        let rows = values.chunks(width).enumerate().filter(|(row, _)| self.is_real[position(*row)]);
        let rows = Vec::from_iter(rows.map(|(_, row)| row));
        let values =
            if rows.len() == self.is_real.len() { values.into() } else { rows.concat().into() };
        Rows { shape: vec![rows.len(), width].into(), values }
    }
}

/// A tensor's values as floats, whatever their type.
pub(crate) fn numbers(tensor: &Tensor) -> Cow<'_, [f32]> {
    let integers = || tensor.to_integers().unwrap_or_default().iter().map(|&x| x as f32).collect();
    tensor.as_floats().map_or_else(integers, Cow::Borrowed)
}
