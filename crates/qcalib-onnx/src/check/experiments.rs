//! What a model's inputs mean, found by running it. Names and declared axes can say anything.

use qcalib::Cpu;
use qcalib_plan::fidelity::{Agreement, View};

use super::padding::{Padding, mask_extents, numbers};
use crate::error::Result;
use crate::model::Model;
use crate::runner::{RunOptions, Session};
use crate::tensor::Tensor;

/// Outputs that agree to this many dB differ only by the order of their sums, even in `f16`.
const SAME: f64 = 50.0;
/// A position that is masked has this many dB less influence than one that is not, at the least.
const MASKED: f64 = 30.0;

/// A session on one thread that gives the model's outputs, less those that are maps.
///
/// # Errors
/// If the model cannot be loaded.
pub fn session_of_outputs(model: &Model, options: &RunOptions) -> Result<Session> {
    let (maps, outputs) = (model.maps(), model.outputs().iter().map(|port| &*port.name));
    let options = RunOptions { threads: 1, ..options.clone() };
    Session::new(model, &Vec::from_iter(outputs.filter(|name| !maps.contains(name))), &options)
}

/// Whether the first axis of some inputs counts samples that the model keeps apart.
///
/// `session` gives the model's outputs. `alone` are the inputs of two samples, and `together` those
/// with both along that axis. Each sample must give the same alone as in company.
pub fn is_batch_axis(
    model: &Model,
    session: &Session,
    alone: [&[Tensor]; 2],
    together: &[Tensor],
) -> bool {
    let Ok(joint) = session.run(together) else {
        // It may take only one at a time, whatever it declares.
        return session.run(alone[0]).is_ok();
    };
    let (Ok(first), Ok(second)) = (session.run(alone[0]), session.run(alone[1])) else {
        return false;
    };
    let is_random = model.proto().main().all_nodes().any(|node| {
        node.op_type().starts_with("Random")
            || matches!(node.op_type(), "Bernoulli" | "Multinomial")
    });
    let is_joined = |((joint, first), second): ((&Tensor, &Tensor), &Tensor)| {
        let halves = [first, second];
        match joined_axis(joint.shape(), halves) {
            // The draws of random nodes depend on a sample's place, so only shapes can tell.
            Some(_) if is_random => true,
            Some(axis) => is_same(&numbers(joint), &concatenated(halves, axis)),
            // A constant or a length is the same for any sample, and so says nothing.
            None => {
                first == second && (first == joint || alone[0] != alone[1])
                    || !joint.element().is_float()
            }
        }
    };
    joint.iter().zip(&first).zip(&second).all(is_joined)
}

/// The axis along which two tensors add up to this shape.
fn joined_axis(shape: &[usize], [first, second]: [&Tensor; 2]) -> Option<usize> {
    let (first, second) = (first.shape(), second.shape());
    let fits = |axis: usize, at: usize| match at == axis {
        true => first[at] + second[at] == shape[at],
        false => first[at] == shape[at] && second[at] == shape[at],
    };
    let have_its_rank = first.len() == shape.len() && second.len() == shape.len();
    (0..shape.len()).find(|&axis| have_its_rank && (0..shape.len()).all(|at| fits(axis, at)))
}

fn concatenated(halves: [&Tensor; 2], axis: usize) -> Vec<f32> {
    let outer: usize = halves[0].shape()[..axis].iter().product();
    let values = halves.map(numbers);
    let mut joined = Vec::new();
    for at in 0..outer {
        for values in &values {
            let run = values.len() / outer;
            joined.extend_from_slice(&values[at * run..][..run]);
        }
    }
    joined
}

fn is_same(a: &[f32], b: &[f32]) -> bool {
    let has_only_nan = a.iter().chain(b).all(|x| x.is_nan());
    has_only_nan || Agreement::of(Cpu::detect(), a, b).sqnr().is_none_or(|sqnr| sqnr > SAME)
}

/// Which of two `values` marks the real positions in the input at `mask`, if the other marks padding:
/// a position whose content has an influence on the outputs with the one, and none with the other.
///
/// `session` gives the model's outputs, and `inputs` are those of any run.
pub fn mask_value_of_real_positions(
    session: &Session,
    inputs: &[Tensor],
    mask: usize,
    values: [f32; 2],
) -> Option<f32> {
    let experiment = Experiment::new(session, inputs, mask)?;
    let [first, second] = values;
    [(first, second), (second, first)].into_iter().find_map(|(real, padding)| {
        let (unmasked, masked) =
            (experiment.influence(real, real).ok()?, experiment.influence(real, padding).ok()?);
        // Without attention a position reaches only its own outputs, which a mask may yet blank.
        let is_padding = match unmasked.on_others.is_finite() {
            true => masked.on_others > unmasked.on_others + MASKED,
            false => unmasked.on_all.is_finite() && masked.on_all > unmasked.on_all + MASKED,
        };
        is_padding.then_some(real)
    })
}

/// One feed, and the same with other content at one position of its first sample.
struct Experiment<'a> {
    session: &'a Session,
    inputs: [Vec<Tensor>; 2],
    mask: usize,
    extents: [usize; 2],
    position: usize,
}

/// The SQNR in dB between the outputs of the two: +∞ if there is no influence.
struct Influence {
    on_all: f64,
    /// Without the rows of that position.
    on_others: f64,
}

impl<'a> Experiment<'a> {
    /// `None` unless other inputs have content at the mask's positions, and it varies.
    fn new(session: &'a Session, inputs: &[Tensor], mask: usize) -> Option<Self> {
        let extents @ [batch, tokens] = mask_extents(inputs[mask].shape())?;
        // The values from one position of the first sample to the next, and those of a position.
        let layout = |input: &Tensor| match *input.shape() {
            [a, b, ..] if [a, b] == extents => {
                Some((input.len() / (batch * tokens), input.len() / (batch * tokens)))
            }
            [b, a, ..] if [a, b] == extents => {
                Some((input.len() / tokens, input.len() / (batch * tokens)))
            }
            _ => None,
        };
        // Not the last: in a causal model it has no influence on the others anyway.
        (0..tokens - 1).find_map(|position| {
            let with_next_content =
                |(at, input): (usize, &Tensor)| match layout(input).filter(|_| at != mask) {
                    Some((stride, len)) => {
                        copied_within(input, (position + 1) * stride, position * stride, len)
                    }
                    None => input.clone(),
                };
            let changed = Vec::from_iter(inputs.iter().enumerate().map(with_next_content));
            (changed != inputs).then(|| Self {
                session,
                inputs: [inputs.into(), changed],
                mask,
                extents,
                position,
            })
        })
    }

    /// With the mask at `here` for the position, and at `elsewhere` for all others.
    fn influence(&self, elsewhere: f32, here: f32) -> Result<Influence> {
        let [batch, tokens] = self.extents;
        let is_elsewhere = Vec::from_iter((0..batch * tokens).map(|at| at != self.position));
        let values =
            is_elsewhere.iter().map(|&is_elsewhere| if is_elsewhere { elsewhere } else { here });
        let mask = with_values(&self.inputs[0][self.mask], values.collect());
        let run = |inputs: &Vec<Tensor>| {
            let mut inputs = inputs.clone();
            inputs[self.mask] = mask.clone();
            self.session.run(&inputs)
        };
        let (before, after) = (run(&self.inputs[0])?, run(&self.inputs[1])?);
        let others = Padding::new(self.extents, is_elsewhere);
        let mut influence = Influence { on_all: f64::INFINITY, on_others: f64::INFINITY };
        for (before, after) in
            before.iter().zip(&after).filter(|(before, after)| before.shape() == after.shape())
        {
            let (shape, before, after) = (before.shape(), numbers(before), numbers(after));
            let sqnr = |a: &[f32], b: &[f32]| {
                Agreement::of(Cpu::detect(), a, b).sqnr().unwrap_or(f64::INFINITY)
            };
            influence.on_all = influence.on_all.min(sqnr(&before, &after));
            // A cache holds every position, along an axis that cannot be told.
            if shape.len() <= 3 {
                let [before, after] =
                    [&before, &after].map(|values| others.real_rows(View { shape, values }));
                influence.on_others = influence.on_others.min(sqnr(&before.values, &after.values));
            }
        }
        Ok(influence)
    }
}

fn copied_within(tensor: &Tensor, from: usize, to: usize, len: usize) -> Tensor {
    if let Some(values) = tensor.as_floats() {
        let mut values = values.to_vec();
        values.copy_within(from..from + len, to);
        return Tensor::new(tensor.element(), tensor.shape(), values);
    }
    let Some(mut values) = tensor.to_integers().map(|values| values.into_owned()) else {
        return tensor.clone();
    };
    values.copy_within(from..from + len, to);
    Tensor::wrapping(tensor.element(), tensor.shape(), values)
}

fn with_values(tensor: &Tensor, values: Vec<f32>) -> Tensor {
    match tensor.element().is_float() {
        true => Tensor::new(tensor.element(), tensor.shape(), values),
        false => Tensor::wrapping(
            tensor.element(),
            tensor.shape(),
            values.into_iter().map(|value| value as i64),
        ),
    }
}
