//! Statistics of one tensor and of a pair.

use alloc::vec::Vec;

use qstats::{Comparison, Cpu, RunningSummary, Summary, bf16, f16};

use super::fields::{Outcome, written};
use crate::case::Case;
use crate::expected::Output;

/// Evaluates `$body` with each of the named arrays of the case in a variable of its name.
macro_rules! with_arrays {
    ($case:expr, [$($array:ident),+], $body:expr) => {
        with_type!($case.types("f32")?.0, T in [f32, f16, bf16, i8, u8, i32], {
            $(let $array: &[T] = &$case.array(stringify!($array))?;)+
            $body
        })
    };
}

fn fields(summary: Summary, sparsity: f64) -> Output {
    Output::Fields(vec![
        ("min", summary.min.into()),
        ("max", summary.max.into()),
        ("mean", summary.mean.into()),
        ("std", summary.std.into()),
        ("sparsity", sparsity.into()),
    ])
}

pub(super) fn summary(cpu: Cpu, case: Case) -> Outcome {
    with_arrays!(case, [x], {
        let summary = qstats::summary(cpu, x)?;
        Ok(fields(summary, summary.sparsity))
    })
}

/// The summary from two pieces, with the sparsity from its own function.
pub(super) fn running_summary(cpu: Cpu, case: Case) -> Outcome {
    with_arrays!(case, [x], {
        let mut running = RunningSummary::new();
        for piece in x.chunks(x.len() / 2 + 1) {
            running.observe(cpu, piece)?;
        }
        Ok(fields(running.finish()?, qstats::sparsity(cpu, x)?))
    })
}

pub(super) fn quantiles(cpu: Cpu, case: Case) -> Outcome {
    let q = case.array("q")?;
    with_arrays!(case, [x], written(q.len(), |out| qstats::quantiles(cpu, x, &q, out)))
}

pub(super) fn quantile_by_quantile(cpu: Cpu, case: Case) -> Outcome {
    let q: Vec<f64> = case.array("q")?;
    if q.is_empty() {
        return quantiles(cpu, case);
    }
    with_arrays!(case, [x], {
        let each = q.iter().map(|&q| qstats::quantile(cpu, x, q));
        Ok(each.collect::<Result<Vec<f64>, _>>()?.into())
    })
}

/// A figure of two tensors.
pub(super) enum Pair {
    ClipRate,
    Cosine,
    Mse,
    Sqnr,
    Kld,
    RelativeEntropy,
}

/// A figure from its own function.
pub(super) fn alone(cpu: Cpu, case: Case, figure: Pair) -> Outcome {
    with_arrays!(case, [a, b], {
        let value = match figure {
            Pair::ClipRate => qstats::clip_rate(cpu, a, b),
            Pair::Cosine => qstats::cosine(cpu, a, b),
            Pair::Mse => qstats::mse(cpu, a, b),
            Pair::Sqnr => qstats::sqnr(cpu, a, b),
            Pair::Kld => qstats::kld(cpu, a, b),
            Pair::RelativeEntropy => qstats::relative_entropy(cpu, a, b),
        };
        Ok(value?.into())
    })
}

/// A figure from the call that gives them all.
pub(super) fn together(cpu: Cpu, case: Case, figure: fn(Comparison) -> f64) -> Outcome {
    with_arrays!(case, [a, b], Ok(figure(qstats::compare(cpu, a, b)?).into()))
}
