//! Leaves out the positions that an attention mask marks as padding.

use std::borrow::Cow;

use qcalib_onnx::{Port, Tensor};

/// Which positions of one run are real.
#[derive(Clone, Debug, Default)]
pub(super) struct Padding(Option<([usize; 2], Vec<bool>)>);

impl Padding {
    /// A mask is known by the name that tokenizers give it, since nothing else tells it from token
    /// types or from a mask of the opposite sense.
    pub(super) fn of(ports: &[Port], inputs: &[Tensor]) -> Self {
        let mask = |(port, input): (&Port, &Tensor)| {
            let name = port.name.to_lowercase();
            let is_mask =
                ["attention_mask", "attn_mask", "input_mask"].iter().any(|x| name.contains(x));
            let shape = input.shape().try_into().ok().filter(|_| is_mask)?;
            let values = numbers(input);
            let is_binary = values.iter().all(|&x| x == 0.0 || x == 1.0);
            (is_binary && values.contains(&0.0) && values.contains(&1.0))
                .then(|| (shape, values.iter().map(|&x| x == 1.0).collect()))
        };
        Self(ports.iter().zip(inputs).find_map(mask))
    }

    /// The rows of a tensor at the real positions. It is [batch, tokens, width], or has those two
    /// axes swapped or merged; any other stays whole.
    pub(super) fn real<'a>(&self, shape: &[usize], values: &'a [f32]) -> Cow<'a, [f32]> {
        let Some(([batch, tokens], is_real)) = &self.0 else { return values.into() };
        let swapped = match *shape {
            [_, 0] | [_, _, 0] => return values.into(),
            [a, b, _] if [a, b] == [*batch, *tokens] => false,
            [a, b, _] if [b, a] == [*batch, *tokens] => true,
            [rows, _] if rows == batch * tokens => false,
            _ => return values.into(),
        };
        let position = |row: usize| if swapped { row % batch * tokens + row / batch } else { row };
        let rows = values.chunks(shape[shape.len() - 1]).enumerate();
        let rows = rows.filter(|(row, _)| is_real[position(*row)]).map(|(_, row)| row);
        Vec::from_iter(rows).concat().into()
    }
}

/// A tensor's values as floats, whatever their type.
pub(super) fn numbers(tensor: &Tensor) -> Cow<'_, [f32]> {
    let integers = || tensor.to_integers().unwrap_or_default().iter().map(|&x| x as f32).collect();
    tensor.as_floats().map_or_else(integers, Cow::Borrowed)
}
