//! `LSTM`, `GRU` and `RNN`, with sequence lengths, peepholes and either layout; and ONNX
//! Runtime's `DynamicQuantizeLSTM`.

use super::call::{Call, extents};
use super::movement::permuted;
use super::packed::Floats;
use super::quantize::{Grid, dynamic};
use super::value::Value;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

const QUANTIZED: &str = "DynamicQuantizeLSTM";

type Activation = fn(f32) -> f32;

fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

/// The weights of one direction.
struct Cell<'a> {
    call: &'a Call<'a>,
    size: usize,
    /// One matrix for each gate.
    recurrence: Vec<Floats>,
    recurrence_bias: &'a [f32],
    peepholes: &'a [f32],
    activations: &'a [Activation],
}

impl Cell<'_> {
    /// Advances the states of one sample. `input` is its product with the weights, and their bias.
    /// `seen` is the hidden state as the recurrent weights see it.
    fn step(
        &self,
        input: &[f32],
        seen: &[f32],
        hidden: &mut [f32],
        cell: &mut [f32],
    ) -> Result<()> {
        let (node, size) = (self.call.node, self.size);
        let recurrent = |gate: usize, state: &[f32]| {
            let terms = self.recurrence[gate]
                .product(state)?
                .into_iter()
                .zip(&self.recurrence_bias[gate * size..]);
            Ok::<_, crate::error::Error>(Vec::from_iter(terms.map(|(term, bias)| term + bias)))
        };
        let bound = node.float("clip").filter(|&bound| bound > 0.0).unwrap_or(f32::INFINITY);
        let gate = |gate: usize, kind: usize, i: usize, term: f32| {
            self.activations[kind]((input[gate * size + i] + term).clamp(-bound, bound))
        };
        let first = recurrent(0, seen)?;
        match node.op_type() {
            "LSTM" | QUANTIZED => {
                let is_coupled = node.flag("input_forget");
                let [o, f, c] = [recurrent(1, seen)?, recurrent(2, seen)?, recurrent(3, seen)?];
                for i in 0..size {
                    let peep = |gate: usize, cell: f32| self.peepholes[gate * size + i] * cell;
                    let enter = gate(0, 0, i, first[i] + peep(0, cell[i]));
                    let keep = if is_coupled {
                        1.0 - enter
                    } else {
                        gate(2, 0, i, f[i] + peep(2, cell[i]))
                    };
                    cell[i] = keep * cell[i] + enter * gate(3, 1, i, c[i]);
                    hidden[i] =
                        gate(1, 0, i, o[i] + peep(1, cell[i])) * self.activations[2](cell[i]);
                }
            }
            "GRU" => {
                let terms = recurrent(1, hidden)?;
                let reset = |values: &[f32]| {
                    Vec::from_iter((0..size).map(|i| gate(1, 0, i, terms[i]) * values[i]))
                };
                let last = if node.flag("linear_before_reset") {
                    reset(&recurrent(2, hidden)?)
                } else {
                    recurrent(2, &reset(hidden))?
                };
                for i in 0..size {
                    let keep = gate(0, 0, i, first[i]);
                    hidden[i] = (1.0 - keep) * gate(2, 1, i, last[i]) + keep * hidden[i];
                }
            }
            _ => (0..size).for_each(|i| hidden[i] = gate(0, 0, i, first[i])),
        }
        Ok(())
    }
}

/// Those of every direction in turn.
fn activations(call: &Call, defaults: &[Activation], directions: usize) -> Result<Vec<Activation>> {
    let Some(names) = call.node.attribute("activations").filter(|names| !names.strings.is_empty())
    else {
        return Ok(defaults.repeat(directions));
    };
    ensure!(names.strings.len() >= defaults.len() * directions, "too few activations are listed");
    let named =
        names.strings.iter().map(|name| match &*String::from_utf8_lossy(name).to_lowercase() {
            "sigmoid" => Ok(sigmoid as Activation),
            "tanh" => Ok(f32::tanh as Activation),
            "relu" => Ok((|x| x.max(0.0)) as Activation),
            name => call.unsupported(format!("the activation {name}")),
        });
    named.collect()
}

/// The values that 8-bit codes give back, with one scale for all that is chosen at run time.
fn rounded(call: &Call, x: Tensor) -> Result<Tensor> {
    let [codes, scale, zero] = dynamic(call, x)?;
    Grid::new(&scale, Some(&zero)).dequantize(call, codes)
}

/// An `LSTM` whose weights are transposed codes, and which rounds what it multiplies by them.
pub(super) fn dynamic_quantize_lstm(call: &mut Call) -> Result<Vec<Value>> {
    for (weights, scale, zero) in [(1, 8, 9), (2, 10, 11)] {
        let codes = call.take(weights)?;
        let &[directions @ (1..), _, _] = &codes.shape[..] else {
            return call.unsupported(format!("weights of shape {:?}", codes.shape));
        };
        // One for each direction, or for each of its columns.
        let spread = |index| {
            let parameter = call.input(index)?.clone();
            let columns = parameter.len() / directions;
            parameter.reshaped(&[directions, 1, columns])
        };
        let floats = Grid::new(&spread(scale)?, Some(&spread(zero)?)).dequantize(call, codes)?;
        call.inputs[weights] = permuted(&floats, &[0, 2, 1]).into();
    }
    let x = call.take(0)?;
    call.inputs[0] = rounded(call, x)?.into();
    recurrent(call)
}

pub(super) fn recurrent(call: &mut Call) -> Result<Vec<Value>> {
    let (node, is_batch_first) = (call.node, call.node.flag("layout"));
    let (gates, defaults): (usize, &[Activation]) = match node.op_type() {
        "LSTM" | QUANTIZED => (4, &[sigmoid, f32::tanh, f32::tanh]),
        "GRU" => (3, &[sigmoid, f32::tanh]),
        _ => (1, &[f32::tanh]),
    };
    let swapped = |x: &Tensor| {
        if is_batch_first && x.shape.len() == 3 { permuted(x, &[1, 0, 2]) } else { x.clone() }
    };
    let (x, direction) = (swapped(call.input(0)?), node.text("direction").unwrap_or("forward"));
    let directions = if direction == "bidirectional" { 2 } else { 1 };
    let (&[steps, batch, width @ (1..)], &[_, _, size @ (1..)]) =
        (&x.shape[..], &call.input(2)?.shape[..])
    else {
        return call.unsupported(format!("an input of shape {:?}, or its weights' shape", x.shape));
    };
    call.reserve(&[steps.max(1), batch.max(1), directions + gates, size], size_of::<f32>())?;
    let floats = |index, shape: &[usize]| {
        let Some(input) = call.optional(index) else {
            return Ok(vec![0.0; call.reserve(shape, 4)?]);
        };
        let input = if matches!(index, 5 | 6) { swapped(input) } else { input.clone() };
        ensure!(
            input.shape == shape,
            "expected its input {index} of shape {shape:?}, found {:?}",
            input.shape
        );
        input.floats().map(Vec::from)
    };
    let (rows, state) = (gates * size, [directions, batch, size]);
    let (w, r) = (floats(1, &[directions, rows, width])?, floats(2, &[directions, rows, size])?);
    let (bias, peepholes) =
        (floats(3, &[directions, 2 * rows])?, floats(7, &[directions, 3 * size])?);
    let (mut hidden, mut cell) = (floats(5, &state)?, floats(6, &state)?);
    let lengths =
        call.optional(4).map_or(Ok(vec![steps; batch]), |lengths| extents(&lengths.integers()?))?;
    ensure!(
        lengths.len() == batch && lengths.iter().all(|&len| len <= steps),
        "the sequence_lens {lengths:?} do not suit the input"
    );
    let is_plain =
        lengths.iter().all(|&len| len == steps) && call.optional(7).is_none() && x.len() > 0;
    let is_quantized = node.op_type() == QUANTIZED;
    if is_plain
        && !is_quantized
        && (gates == 4 || node.flag("linear_before_reset"))
        && call.delegate.load(node).is_ok()
    {
        return call.pass_on();
    }

    let (activations, mut y) =
        (activations(call, defaults, directions)?, vec![0f32; steps * hidden.len()]);
    for way in 0..directions {
        let (input_bias, recurrence_bias) = bias[way * 2 * rows..].split_at(rows);
        let mut inputs = Floats::new(&w[way * rows * width..][..rows * width], [width, rows], true)
            .product(x.floats()?)?;
        inputs.iter_mut().zip(input_bias.iter().cycle()).for_each(|(input, bias)| *input += bias);
        let matrices = r.chunks(size * size).skip(way * gates).take(gates);
        let weights = Cell {
            call,
            size,
            recurrence: matrices.map(|matrix| Floats::new(matrix, [size, size], true)).collect(),
            recurrence_bias,
            peepholes: &peepholes[way * 3 * size..],
            activations: &activations[way * defaults.len()..],
        };
        let own = way * batch * size..(way + 1) * batch * size;
        let (hidden, cell) = (&mut hidden[own.clone()], &mut cell[own]);
        for turn in 0..steps {
            let mut seen = Tensor::new(Element::F32, &[hidden.len()], hidden.to_vec());
            if is_quantized {
                seen = rounded(call, seen)?;
            }
            for (sample, &len) in lengths.iter().enumerate().filter(|&(_, &len)| turn < len) {
                let step = if way == 1 || direction == "reverse" { len - 1 - turn } else { turn };
                let (input, at) = (&inputs[(step * batch + sample) * rows..], sample * size);
                let (hidden, cell) = (&mut hidden[at..][..size], &mut cell[at..][..size]);
                weights.step(input, &seen.floats()?[at..][..size], hidden, cell)?;
                y[(step * directions + way) * batch * size + at..][..size].copy_from_slice(hidden);
            }
        }
        for sample in (0..batch).filter(|&sample| lengths[sample] == 0) {
            hidden[sample * size..][..size].fill(0.0);
            cell[sample * size..][..size].fill(0.0);
        }
    }
    let y = Tensor::new(x.element, &[steps, directions, batch, size], y);
    let y = if is_batch_first { permuted(&y, &[2, 0, 1, 3]) } else { y };
    let [hidden, cell] =
        [hidden, cell].map(|values| swapped(&Tensor::new(x.element, &state, values)));
    Ok(vec![y.into(), hidden.into(), cell.into()])
}
