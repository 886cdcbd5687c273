//! The operations, each in every form that the public API has for it.
//!
//! An operation reads all its fields before it calls a library. A malformed case then cannot
//! pass as an expected error.

/// Evaluates `$body` with `$T` as the type that `$name` names, which must be one of those listed.
macro_rules! with_type {
    ($name:expr, $T:ident in [$($type:ident),+], $body:expr) => {
        match $name {
            $(stringify!($type) => {
                type $T = $type;
                $body
            })+
            other => Err(anyhow::anyhow!("the operation has no type `{other}`").into()),
        }
    };
}

mod affine;
mod calibration;
mod ranged;
mod reduce;
mod softmax;
mod statistics;

use anyhow::Result;
use bytemuck::Pod;
use gi_intrinsics::Cpu;
use qkernels::Axis;

use crate::case::{Case, Failure};
use crate::expected::Output;

type Outcome = Result<Output, Failure>;

/// One way to do an operation.
pub(crate) type Form = fn(Cpu, Case) -> Outcome;

pub(crate) fn forms(op: &str) -> Option<&'static [Form]> {
    use statistics::{Pair, alone, together};
    Some(match op {
        "widen" => &[affine::widen],
        "rebin" => &[calibration::rebin],
        "accumulate" => &[calibration::accumulate],
        "kl_search" => &[calibration::kl_search],
        "summary" => &[statistics::summary, statistics::running_summary],
        "quantile" => &[statistics::quantiles, statistics::quantile_by_quantile],
        "clip_rate" => {
            &[|c, x| alone(c, x, Pair::ClipRate), |c, x| together(c, x, |r| r.clip_rate)]
        }
        "cosine" => &[|c, x| alone(c, x, Pair::Cosine), |c, x| together(c, x, |r| r.cosine)],
        "mse" => &[|c, x| alone(c, x, Pair::Mse), |c, x| together(c, x, |r| r.mse)],
        "sqnr" => &[|c, x| alone(c, x, Pair::Sqnr), |c, x| together(c, x, |r| r.sqnr)],
        "kld" => &[|c, x| alone(c, x, Pair::Kld)],
        "relative_entropy" => &[|c, x| alone(c, x, Pair::RelativeEntropy)],
        "reduce" => &[reduce::reduce],
        "add_plain" => &[reduce::add_plain],
        "quantize_multiplier" => &[affine::quantize_multiplier],
        "mul" => &[affine::multiply, affine::multiply_one_by_one],
        "choose_params" => &[affine::choose_params],
        "quantize" => &[affine::quantize],
        "dequantize" => &[affine::dequantize],
        "requantize" => &[affine::requantize],
        "requantize_acc" => &[affine::requantize_acc],
        "add" => &[affine::add],
        "mean_rescaled" => &[reduce::mean_rescaled],
        "softmax_f32" => &[softmax::float, softmax::in_place],
        "softmax_table" => &[softmax::float_table],
        "softmax_u16" => &[softmax::integer_table],
        "to_float" => &[ranged::to_float],
        "from_float" => &[ranged::from_float],
        "used_range" => &[ranged::used_range],
        "requantize_range" => &[ranged::requantize_range],
        _ => return None,
    })
}

/// `len` values that `write` stores. They start as a pattern, so that a skipped zero shows.
fn written<T: Pod, E>(len: usize, write: impl FnOnce(&mut [T]) -> Result<(), E>) -> Outcome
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
struct View {
    shape: Vec<usize>,
    axis: i64,
}

impl View {
    fn read(case: Case) -> Result<Self> {
        Ok(Self { shape: case.array("shape")?, axis: case.number("axis")? })
    }

    /// The view of a case whose axis is optional.
    fn if_per_axis(case: Case) -> Result<Option<Self>> {
        case.optional("axis", |case, _| Self::read(case))
    }

    fn axis(&self) -> Result<Axis, Failure> {
        Ok(Axis::of(&self.shape, self.axis.try_into()?)?)
    }
}

/// The length of an elementwise output: that of `shape` if there is one, so that the library
/// meets any mismatch with the input's `len`.
fn output_len(case: Case, len: usize) -> Result<usize> {
    let shape: Option<Vec<usize>> = case.optional("shape", Case::array)?;
    let elements = shape.map(|shape| shape.into_iter().fold(1, usize::saturating_mul));
    Ok(elements.map_or(len, |elements| elements.min(len + 1)))
}

/// A scale and a zero point, as yet unchecked.
#[derive(Clone, Copy)]
struct Affine(f32, i64);

impl Affine {
    /// The fields `s_SUFFIX` and `z_SUFFIX`.
    fn read(case: Case, suffix: &str) -> Result<Self> {
        Ok(Self(case.number(&format!("s_{suffix}"))?, case.number(&format!("z_{suffix}"))?))
    }

    fn params<Q: qkernels::Integer>(self) -> Result<qkernels::QuantParams<Q>, Failure> {
        Ok(qkernels::QuantParams::from_scale(self.0, self.1.try_into()?)?)
    }
}

/// Checks the types of an operation that has only one for its input and one for its output.
fn only_types(case: Case, input: &str, output: &str) -> Result<()> {
    for (key, only) in [("type", input), ("out_type", output)] {
        let given = case.optional(key, Case::text)?.unwrap_or(only);
        anyhow::ensure!(given == only, "the operation has no {key} `{given}`");
    }
    Ok(())
}
