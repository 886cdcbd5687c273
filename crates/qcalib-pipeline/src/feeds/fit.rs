//! How one array is cut to suit one input, or why it cannot be.

use qcalib::Cpu;
use qcalib_io::{Array, Kind, Window};
use qcalib_onnx::{Port, Tensor};

use super::runs::{declared, fixed, rank};
use crate::error::{Context, Error, Result, bail, ensure};

/// An array that feeds an input.
pub(super) struct Fit {
    pub(super) array: Array,
    pub(super) port: Port,
    /// That of one run. The last run's first extent may be less.
    pub(super) shape: Vec<usize>,
    pub(super) runs: usize,
    pub(super) form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// It goes to every run.
    Scalar,
    /// One sample, which lacked its batch axis.
    Sample,
    /// Its first axis is free, so it may be cut further.
    Free,
    /// The model or an extra first axis says where to cut it.
    Fixed,
}

impl Fit {
    pub(super) fn new(array: Array, port: &Port) -> Result<Self> {
        check_type(&array, port)?;
        let (found, mut shape) = (array.shape(), array.shape().to_vec());
        let rank = rank(port).unwrap_or(found.len());
        let (form, runs) = match (found.first(), fixed(port, 0)) {
            _ if found.len() + 1 == rank => {
                shape.insert(0, fixed(port, 0).unwrap_or(1));
                (Form::Sample, 1)
            }
            (Some(1..), _) if found.len() == rank + 1 => (Form::Fixed, shape.remove(0)),
            (None, _) => (Form::Scalar, 1),
            (Some(&stack @ 1..), Some(size)) if stack.is_multiple_of(size) => {
                shape[0] = size;
                (Form::Fixed, stack / size)
            }
            (Some(_), Some(_)) => (Form::Fixed, 1),
            (Some(_), None) => (Form::Free, 1),
        };
        if !port.takes_shape(&shape) {
            return Err(wrong_shape(&array, port));
        }
        if form == Form::Sample {
            shape[0] = 1;
        }
        Ok(Self { array, port: port.clone(), shape, runs, form })
    }

    /// Runs a free first axis `size` at a time.
    pub(super) fn cut(&mut self, size: usize) {
        self.runs = self.shape[0].div_ceil(size);
        self.shape[0] = self.shape[0].min(size);
    }

    /// One that makes a single run goes to every run.
    pub(super) fn read(&self, cpu: Cpu, run: usize) -> Result<Tensor> {
        let step: usize = self.shape.iter().product();
        let start = if self.runs == 1 { 0 } else { run * step };
        let (len, mut shape) = (step.min(self.array.len() - start), self.shape.clone());
        if len < step {
            shape[0] = len / (step / shape[0]);
        }
        self.read_from(cpu, start, &shape)
    }

    /// Some rows along the first axis, before it is cut.
    pub(super) fn read_rows(&self, cpu: Cpu, first: usize, count: usize) -> Result<Tensor> {
        let row = &self.shape[1..];
        self.read_from(cpu, first * row.iter().product::<usize>(), &[&[count], row].concat())
    }

    fn read_from(&self, cpu: Cpu, start: usize, shape: &[usize]) -> Result<Tensor> {
        let (array, len) = (&self.array, shape.iter().product());
        array.read(&mut Window::default(), start, |reader| {
            let tensor = match self.port.element {
                element if element.is_float() => {
                    Tensor::from_floats(shape, reader.floats(cpu, len)?.to_vec())
                }
                element => Tensor::from_integers(element, shape, reader.integers(len)?),
            };
            tensor.map_err(Error::input).at(|| array)
        })
    }
}

fn check_type(array: &Array, port: &Port) -> Result<()> {
    let (Port { name, element, .. }, kind) = (port, array.element().kind());
    ensure!(
        element.is_float() || element.is_integer(),
        "the model's input {name} has the unsupported type {element}: dump the activations with \
         another runtime and calibrate the dump (see docs/models.md)"
    );
    let fix = match kind {
        Kind::Float if element.is_float() => return Ok(()),
        Kind::Integer | Kind::Boolean if element.is_integer() => return Ok(()),
        Kind::Integer if array.element().bits() == 8 && array.shape().len() >= 3 => {
            "If these are pixels, normalise them as in training, or give the photos with --preprocess"
        }
        _ if element.is_float() => "If this is the right array, save it with astype(np.float32)",
        _ => "If this is the right array, save it with astype(np.int64)",
    };
    bail!(
        "{array}: wrong type for the input {name}: expected {element}, found {} (the input is {}, \
         the array {:?}). {fix}",
        array.element(),
        declared(port),
        array.shape()
    )
}

pub(super) fn wrong_shape(array: &Array, port: &Port) -> Error {
    let (found, expected) = (array.shape(), port.shape.as_deref().unwrap_or_default());
    // Whether it would do, whatever its number of samples.
    let suits = |sample: &[usize]| {
        let batch = [fixed(port, 0).unwrap_or(1)];
        let whole = sample.get(1..).map(|rest| [&batch, rest].concat());
        port.takes_shape(&[&batch, sample].concat()) || whole.is_some_and(|s| port.takes_shape(&s))
    };
    let moved = |from: usize, to: usize| {
        let mut shape = found.to_vec();
        let extent = shape.remove(from);
        shape.insert(to, extent);
        suits(&shape)
    };
    let is_full = found.len() == expected.len();
    let (channel, last) = (usize::from(is_full), found.len().saturating_sub(1));
    let has_axis_at = |axis: usize| {
        let shape = found.split_at_checked(axis).map(|(a, b)| [a, &[1], b].concat());
        shape.is_some_and(|shape| shape.len() == expected.len() && suits(&shape))
    };
    let fix = if is_full && suits(found) {
        "A stack must hold a whole number of the model's batches".into()
    } else if last > channel && moved(last, channel) {
        format!("Its channels seem to be last: save np.moveaxis(x, -1, {channel})")
    } else if last > channel && moved(channel, last) {
        format!("Its channels seem to be first: save np.moveaxis(x, {channel}, -1)")
    } else if let Some(axis) = (1..=found.len()).find(|&axis| has_axis_at(axis)) {
        format!("It seems to lack an axis of length 1: save np.expand_dims(x, {axis})")
    } else {
        "Prepare it as the model's inputs were in training".into()
    };
    Error::Input(format!(
        "{array}: wrong shape for the input {}: expected {expected:?}, found {found:?}. {fix}",
        port.name
    ))
}
