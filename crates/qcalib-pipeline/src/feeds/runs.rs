//! What all kinds of feeds share: they give some inputs, run by run.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcalib_onnx::{Extent, Port, Tensor};

use crate::error::{Result, bail, ensure};
use crate::job::Job;
use crate::text::counted;

/// Tensors by the name of their input.
pub(crate) type Inputs = Vec<(String, Tensor)>;

pub(super) trait Runs: Send + Sync {
    fn len(&self) -> usize;

    fn get(&self, index: usize) -> Result<Inputs>;

    /// The start of a message about a run.
    fn origin(&self, index: usize) -> Arc<Path>;

    /// Whether this input gets a mask that is made here, with 1 for each token.
    fn makes_mask(&self, _input: &str) -> bool {
        false
    }

    /// The files that were read to prepare the samples, such as a tokenizer.
    fn settings_files(&self) -> &[PathBuf] {
        &[]
    }
}

pub(super) fn rank(port: &Port) -> Option<usize> {
    port.shape.as_ref().map(Vec::len)
}

pub(crate) fn fixed(port: &Port, axis: usize) -> Option<usize> {
    match port.shape.as_ref()?.get(axis)? {
        &Extent::Fixed(extent @ 1..) => Some(extent),
        _ => None,
    }
}

/// Whether the axis is free, and its name has one of the words in it.
pub(super) fn is_called(port: &Port, axis: usize, words: &[&str]) -> bool {
    let extent = port.shape.as_ref().and_then(|shape| shape.get(axis));
    let Some(Extent::Free(name)) = extent else { return false };
    words.iter().any(|word| name.to_lowercase().contains(word))
}

/// Such as "FLOAT [n, 3]".
pub(super) fn declared(port: &Port) -> String {
    let shape = port.shape.as_ref().map_or("of any shape".into(), |shape| format!("{shape:?}"));
    format!("{} {shape}", port.element)
}

/// Single samples, joined into runs.
#[derive(Clone, Copy)]
pub(super) struct Groups {
    samples: usize,
    size: usize,
}

impl Groups {
    /// A `fixed` batch size wins over that which is `asked` for, and drops what does not fill it.
    pub(super) fn new(
        job: Job,
        samples: usize,
        fixed: Option<usize>,
        asked: Option<NonZeroUsize>,
    ) -> Result<Self> {
        let Some(size) = fixed else {
            return Ok(Self { samples, size: asked.map_or(1, Into::into) });
        };
        let found = counted(samples, "sample");
        ensure!(samples >= size, "the model takes {size} samples at a time, but found {found}");
        if let over @ 1.. = samples % size {
            job.note(format_args!("left out {over} of {found}: the model takes {size} at a time"));
        }
        Ok(Self { samples: samples - samples % size, size })
    }

    pub(super) fn len(self) -> usize {
        self.samples.div_ceil(self.size)
    }

    pub(super) fn samples(self, index: usize) -> Range<usize> {
        index * self.size..self.samples.min((index + 1).saturating_mul(self.size))
    }
}

/// Joins tensors of one type along their first axis. There is at least one.
pub(super) fn join(mut parts: Vec<Tensor>) -> Result<Tensor> {
    if parts.len() == 1 || parts[0].shape().is_empty() {
        return Ok(parts.swap_remove(0));
    }
    let (element, mut shape) = (parts[0].element(), parts[0].shape().to_vec());
    if let Some(other) = parts.iter().map(Tensor::shape).find(|other| *other != shape) {
        bail!("samples of the shapes {shape:?} and {other:?} cannot share a batch");
    }
    shape[0] *= parts.len();
    Ok(if element.is_float() {
        let floats = Vec::from_iter(parts.iter().filter_map(Tensor::as_floats));
        Tensor::from_floats(&shape, floats.concat())?
    } else {
        let integers = Vec::from_iter(parts.iter().filter_map(Tensor::to_integers));
        Tensor::from_integers(element, &shape, integers.concat())?
    })
}
