//! Inputs of a language model that follow from the others: an empty cache, and positions.

use qcalib_onnx::{Extent, Port, Tensor};

use super::runs::{Inputs, fixed, is_called, rank};
use crate::error::{Error, Result, bail};

const POSITIONS: [&str; 2] = ["position_ids", "cache_position"];

pub(super) fn is_implied(port: &Port) -> bool {
    let is_flag = port.name == "use_cache_branch" && port.element.is_integer();
    let is_position = POSITIONS.contains(&&*port.name) && matches!(rank(port), Some(1 | 2));
    is_flag || is_position && port.element.is_integer() || past_axis(port).is_some()
}

/// Whether a decoder takes this from its encoder.
pub(crate) fn is_from_encoder(port: &Port) -> bool {
    port.name == "encoder_hidden_states" || is_cache(port) && port.name.contains(".encoder.")
}

pub(crate) fn is_cache(port: &Port) -> bool {
    past_axis(port).is_some()
}

/// The axis along which a key-value cache grows: the last free one, unless that is the batch's.
fn past_axis(port: &Port) -> Option<usize> {
    let shape = port.shape.as_ref().filter(|shape| shape.len() >= 3)?;
    let axis = shape.iter().rposition(|extent| matches!(extent, Extent::Free(_)))?;
    let is_past = port.name.starts_with("past") && port.element.is_float();
    (is_past && axis > 0 && !is_called(port, axis, &["batch"])).then_some(axis)
}

/// A tensor for each of the model's `ports`: the one that is `given`, or else one that is made.
pub(crate) fn complete(ports: &[Port], given: &Inputs) -> Result<Vec<Tensor>> {
    let input = |port: &Port| match given.iter().find(|(name, _)| *name == port.name) {
        Some((_, tensor)) => Ok(tensor.clone()),
        None if is_implied(port) => make(port, given, ports),
        None => bail!("the input {} is missing", port.name),
    };
    ports.iter().map(input).collect()
}

/// `port` is implied. `given` are the other inputs of the run, and `ports` all of the model's.
fn make(port: &Port, given: &Inputs, ports: &[Port]) -> Result<Tensor> {
    let find =
        |word: &str| given.iter().find(|(name, x)| name.contains(word) && x.shape().len() > 1);
    let Some((_, tokens)) = find("input_ids").or(find("embed")).or(find("")) else {
        bail!("the input {} is missing, and there are no tokens to make it from", port.name)
    };
    let (batch, length) = (tokens.shape()[0], tokens.shape()[1]);
    let axes = 0..rank(port).unwrap_or(0);
    if let Some(past) = past_axis(port) {
        let extent = |axis| if axis == past { 0 } else { fixed(port, axis).unwrap_or(batch) };
        return Ok(Tensor::from_floats(&Vec::from_iter(axes.map(extent)), Vec::new())?);
    }
    let cached = ports.iter().find_map(|port| {
        let (_, past) = given.iter().find(|(name, _)| *name == port.name)?;
        past.shape().get(past_axis(port)?).copied()
    });
    let cached = cached.unwrap_or(0);
    let counting = (cached..cached + length).map(|position| position as i64);
    let mask = find("attention_mask").filter(|(_, mask)| mask.shape() == [batch, cached + length]);
    let (shape, values) = match mask.and_then(|(_, mask)| mask.to_integers()) {
        // Neither a cache nor positions, so it is `use_cache_branch`.
        _ if !POSITIONS.contains(&&*port.name) => (vec![1; axes.end], vec![(cached > 0).into()]),
        _ if axes.end == 1 => (vec![length], counting.collect()),
        // Padding takes up no position.
        Some(mask) if length > 0 => {
            let rows = mask.chunks(cached + length).flat_map(|row| {
                let positions = row.iter().scan(-1, |position, &is_token| {
                    *position += i64::from(is_token != 0);
                    Some((*position).max(0))
                });
                positions.skip(cached)
            });
            (vec![batch, length], rows.collect())
        }
        _ => (vec![batch, length], counting.cycle().take(batch * length).collect()),
    };
    Tensor::from_integers(port.element, &shape, values).map_err(Error::input)
}
