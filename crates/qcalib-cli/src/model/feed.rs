//! Matches the tensors of one file to the model's inputs, and converts them for the runtime.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use qcalib::Cpu;
use rten::Value;
use rten_onnx::onnx::DataType;
use safetensors::Dtype;

use super::graph::{DUMP_ROUTE, Extent, Port};
use crate::input::{Batch, Contents, Kind, Window};
use crate::text::listed;

pub(super) struct Feed {
    /// One for each input of the model, with the shape of one run.
    tensors: Vec<(Batch, Vec<usize>)>,
    /// More than one if the model fixes its batch size and the file holds a stack.
    pub(super) runs: usize,
    pub(super) unused: Vec<String>,
}

impl Feed {
    pub(super) fn new(path: &Path, contents: Contents, ports: &[Port]) -> Result<Self> {
        contents.ensure_values(path)?;
        let Contents { mut batches, unreadable, .. } = contents;
        let found = listed(
            (batches.iter().map(|batch| batch.name.clone()))
                .chain(unreadable.iter().map(|(name, reason)| format!("{name} (which {reason})"))),
        );
        let is_lone = ports.len() == 1 && batches.len() == 1;
        let (mut tensors, mut stack) = (Vec::new(), None);
        for port in ports {
            let Some(index) = batches.iter().position(|b| is_lone || b.name == port.name) else {
                let (path, missing) = (path.display(), &port.name);
                let expected = listed(ports.iter().map(|port| &port.name));
                bail!("{path}: the input {missing} is missing: expected {expected}; found {found}");
            };
            let batch = batches.swap_remove(index);
            check_type(&batch, port)?;
            let (shape, runs) = fit(&batch, port)?;
            // A scalar has no batch axis, and goes to every run.
            if !shape.is_empty() {
                let (first, first_runs) = stack.get_or_insert((&port.name, runs));
                ensure!(
                    runs == *first_runs,
                    "{}: its shape {:?} makes {runs} of the model's batches, but {first} makes \
                     {first_runs}",
                    batch.place(),
                    batch.shape
                );
            }
            tensors.push((batch, shape));
        }
        let unused = batches.into_iter().map(|batch| batch.name);
        let unused = unused.chain(unreadable.into_iter().map(|(name, _)| name)).collect();
        Ok(Self { tensors, runs: stack.map_or(1, |(_, runs)| runs), unused })
    }

    /// Prepares for [`Self::values`], which reads from the middle of a stack.
    pub(super) fn load(mut self) -> Result<Self> {
        for (batch, _) in &mut self.tensors {
            *batch = batch.seekable()?;
        }
        Ok(self)
    }

    /// The inputs of one run.
    pub(super) fn values(&self, cpu: Cpu, run: usize, ports: &[Port]) -> Result<Vec<Value>> {
        let values = self.tensors.iter().zip(ports).map(|((batch, shape), port)| {
            let len: usize = shape.iter().product();
            let start = if shape.is_empty() { 0 } else { run * len };
            batch.read(&mut Window::default(), start, |reader| {
                if batch.kind() == Kind::Float {
                    return Ok(Value::from_shape(shape, reader.floats(cpu, len)?.to_vec())?);
                }
                let bytes = reader.bytes(len * batch.dtype.bitsize() / 8)?;
                Ok(match port.element {
                    DataType::INT8 => Value::from_shape(shape, integers::<i8>(batch, bytes)?)?,
                    DataType::UINT8 => Value::from_shape(shape, integers::<u8>(batch, bytes)?)?,
                    element => {
                        let values = integers::<i32>(batch, bytes)?;
                        let stray = values.iter().find(|&&value| value & !1 != 0);
                        if let (DataType::BOOL, Some(value)) = (element, stray) {
                            bail!("{}: expected booleans, found {value}", batch.place());
                        }
                        Value::from_shape(shape, values)?
                    }
                })
            })
        });
        values.collect()
    }
}

fn check_type(batch: &Batch, port: &Port) -> Result<()> {
    let Port { name, element, .. } = port;
    let fits = match *element {
        DataType::FLOAT | DataType::FLOAT16 | DataType::DOUBLE => batch.kind() == Kind::Float,
        DataType::INT64 | DataType::INT32 | DataType::INT8 | DataType::UINT8 | DataType::BOOL => {
            matches!(batch.kind(), Kind::Integer | Kind::Boolean)
        }
        _ => bail!(
            "the model's input {name} has the unsupported type {element}. Instead, {DUMP_ROUTE}"
        ),
    };
    ensure!(
        fits,
        "{}: wrong type for the input {name}: expected {element}, found {}",
        batch.place(),
        batch.dtype
    );
    Ok(())
}

/// The shape of one run, and how many runs the batch holds.
fn fit(batch: &Batch, port: &Port) -> Result<(Vec<usize>, usize)> {
    let (mut shape, mut runs) = (batch.shape.clone(), 1);
    let Some(expected) = &port.shape else { return Ok((shape, runs)) };
    if let (Some(&Extent::Fixed(size @ 1..)), Some(stack @ 1..)) =
        (expected.first(), shape.first_mut())
        && stack.is_multiple_of(size)
    {
        (runs, *stack) = (*stack / size, size);
    }
    let agrees = |(expected, found): (&Extent, &usize)| match expected {
        Extent::Fixed(extent) => extent == found,
        Extent::Free(_) => true,
    };
    ensure!(
        expected.len() == shape.len() && expected.iter().zip(&shape).all(agrees),
        "{}: wrong shape for the input {}: expected {expected:?}, found {:?}",
        batch.place(),
        port.name,
        batch.shape
    );
    Ok((shape, runs))
}

/// The runtime has no 64-bit integers, so each value must fit in `T`.
fn integers<T: TryFrom<i128>>(batch: &Batch, bytes: &[u8]) -> Result<Vec<T>> {
    let is_signed = matches!(batch.dtype, Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64);
    let values = bytes.chunks_exact(batch.dtype.bitsize() / 8).map(|word| {
        let is_negative = is_signed && word[word.len() - 1] >= 0x80;
        let mut wide = [if is_negative { 0xff } else { 0 }; 16];
        wide[..word.len()].copy_from_slice(word);
        let value = i128::from_le_bytes(wide);
        T::try_from(value).map_err(|_| {
            let target = std::any::type_name::<T>();
            anyhow!("{}: expected integers that fit in {target}, found {value}", batch.place())
        })
    });
    values.collect()
}
