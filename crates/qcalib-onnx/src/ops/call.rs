//! What a kernel is given, and the checks that most kernels start with.

use super::delegate::Delegate;
use super::machine::Machine;
use super::packed::Packed;
use super::value::Value;
use crate::error::{Error, Result, ensure};
use crate::proto::NodeProto;
use crate::tensor::Tensor;
use crate::window::{Run, Window};

pub(super) struct Call<'a> {
    pub(super) node: &'a NodeProto,
    pub(super) inputs: Vec<Value>,
    /// The node's constant weights. A product's are then not among the inputs.
    pub(super) packed: Option<&'a Packed>,
    pub(super) machine: Machine<'a>,
    pub(super) delegate: &'a Delegate,
}

impl Call<'_> {
    pub(super) fn optional(&self, index: usize) -> Option<&Tensor> {
        self.inputs.get(index)?.tensor()
    }

    pub(super) fn input(&self, index: usize) -> Result<&Tensor> {
        self.optional(index).ok_or_else(|| missing(index))
    }

    /// Takes an input away, so that its memory can be reused if nothing else needs it.
    pub(super) fn take(&mut self, index: usize) -> Result<Tensor> {
        std::mem::take(self.inputs.get_mut(index).ok_or_else(|| missing(index))?).into_tensor()
    }

    /// Integers that are an input in newer opsets, and an attribute in older ones.
    pub(super) fn list(&self, index: usize, attribute: &str) -> Result<Option<Vec<i64>>> {
        match self.optional(index) {
            Some(input) => Ok(Some(input.integers()?.into_owned())),
            None => Ok(self.node.ints(attribute).map(Vec::from)),
        }
    }

    /// The attribute `axis`, counted from the front.
    pub(super) fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        position(self.node.int("axis").unwrap_or(default), rank)
    }

    /// See [`Machine::reserve`].
    pub(super) fn reserve(&self, shape: &[usize], width: usize) -> Result<usize> {
        self.machine.reserve(shape, width)
    }

    /// Makes sure of memory for a window's runs, and for a patch at every position of `planes`.
    pub(super) fn reserve_patches(&self, window: &Window, planes: usize) -> Result<()> {
        let (kernel, outputs) =
            (window.sizes(|axis| axis.kernel), window.sizes(|axis| axis.output));
        let shape = [vec![planes], kernel, outputs].concat();
        self.reserve(&shape[1..shape.len() - 1], size_of::<Run>())?;
        self.reserve(&shape, size_of::<f32>()).map(drop)
    }

    pub(super) fn unsupported<T>(&self, cause: impl Into<String>) -> Result<T> {
        Err(Error::unsupported(self.node, cause))
    }

    /// Leaves the node to rten. The caller has made sure of memory for the outputs.
    pub(super) fn pass_on(&mut self) -> Result<Vec<Value>> {
        self.delegate.run(self.node, std::mem::take(&mut self.inputs), self.machine)
    }

    pub(super) fn pass_on_one(&mut self) -> Result<Tensor> {
        self.pass_on()?.into_iter().next().unwrap_or_default().into_tensor()
    }
}

fn missing(index: usize) -> Error {
    Error::Invalid(format!("its input {index} is missing, or is not a tensor"))
}

/// An axis or an index among `len`, where negative ones count from the end.
pub(crate) fn position(index: i64, len: usize) -> Result<usize> {
    let from_front = if index < 0 { index.saturating_add(len as i64) } else { index };
    let inside = usize::try_from(from_front).ok().filter(|&position| position < len);
    inside.ok_or_else(|| Error::Invalid(format!("the axis or index {index} is not one of {len}")))
}

/// Which of `rank` axes are listed.
pub(super) fn marked(axes: &[i64], rank: usize) -> Result<Vec<bool>> {
    let mut marks = vec![false; rank];
    for &axis in axes {
        marks[position(axis, rank)?] = true;
    }
    Ok(marks)
}

/// The listed axes, counted from the front. None may come twice.
pub(super) fn distinct(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let count = marked(axes, rank)?.into_iter().filter(|&is_listed| is_listed).count();
    ensure!(count == axes.len(), "the axes {axes:?} repeat");
    axes.iter().map(|&axis| position(axis, rank)).collect()
}

pub(super) fn extents(values: &[i64]) -> Result<Vec<usize>> {
    ensure!(values.iter().all(|&value| value >= 0), "expected sizes, found {values:?}");
    Ok(values.iter().map(|&value| value.try_into().unwrap_or(usize::MAX)).collect())
}

/// The number of elements before an axis, its extent, and the number after it.
pub(super) fn around(shape: &[usize], axis: usize) -> (usize, usize, usize) {
    (shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product())
}
