//! What the operations share: groups of fields, and their outputs.

use alloc::vec::Vec;

use anyhow::Result;
use bytemuck::Pod;
use qkernels::Axis;

use crate::case::{Case, Failure};
use crate::expected::Output;

pub(crate) type Outcome = Result<Output, Failure>;

/// `len` values that `write` stores. They start as a pattern, so that a skipped zero shows.
pub(super) fn written<T: Pod, E>(
    len: usize,
    write: impl FnOnce(&mut [T]) -> Result<(), E>,
) -> Outcome
where
    Failure: From<E>,
    Output: From<Vec<T>>,
{
    let mut out = vec![T::zeroed(); len];
    bytemuck::cast_slice_mut::<T, u8>(&mut out).fill(0x5a);
    write(&mut out)?;
    Ok(out.into())
}

/// A shape and an axis, as yet unchecked.
pub(super) struct View {
    pub(super) shape: Vec<usize>,
    axis: i64,
}

impl View {
    pub(super) fn read(case: Case) -> Result<Self> {
        Ok(Self { shape: case.array("shape")?, axis: case.number("axis")? })
    }

    /// The view of a case whose axis is optional.
    pub(super) fn if_per_axis(case: Case) -> Result<Option<Self>> {
        case.optional("axis", |case, _| Self::read(case))
    }

    pub(super) fn axis(&self) -> Result<Axis, Failure> {
        Ok(Axis::of(&self.shape, self.axis.try_into()?)?)
    }
}

/// The length of an elementwise output: that of `shape` if there is one, so that the library
/// meets any mismatch with the input's `len`.
pub(super) fn output_len(case: Case, len: usize) -> Result<usize> {
    let shape: Option<Vec<usize>> = case.optional("shape", Case::array)?;
    let elements = shape.map(|shape| shape.into_iter().fold(1, usize::saturating_mul));
    Ok(elements.map_or(len, |elements| elements.min(len + 1)))
}

/// A scale and a zero point, as yet unchecked.
#[derive(Clone, Copy)]
pub(super) struct Affine(pub(super) f32, pub(super) i64);

impl Affine {
    /// The fields `s_SUFFIX` and `z_SUFFIX`.
    pub(super) fn read(case: Case, suffix: &str) -> Result<Self> {
        Ok(Self(case.number(&format!("s_{suffix}"))?, case.number(&format!("z_{suffix}"))?))
    }

    pub(super) fn params<Q: qkernels::Integer>(self) -> Result<qkernels::QuantParams<Q>, Failure> {
        Ok(qkernels::QuantParams::from_scale(self.0, self.1.try_into()?)?)
    }
}

/// Checks the types of an operation that has only one for its input and one for its output.
pub(super) fn only_types(case: Case, input: &str, output: &str) -> Result<()> {
    for (key, only) in [("type", input), ("out_type", output)] {
        let given = case.optional(key, Case::text)?.unwrap_or(only);
        anyhow::ensure!(given == only, "the operation has no {key} `{given}`");
    }
    Ok(())
}
