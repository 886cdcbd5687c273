//! Jobs of `qstats`.

use anyhow::Result;
use qstats::Cpu;

use super::job::Job;
use crate::call::{BoxedCall, returning, writing};
use crate::case::Case;
use crate::data::Data::{Codes, Floats, OtherFloats, OtherWeights, Relu, Weights};
use crate::results::Tolerance;

/// A job that applies `qstats::$figure` to two inputs.
macro_rules! of_pair {
    ($figure:ident, $inputs:expr) => {
        Job::new(stringify!($figure), &$inputs, |cpu, case| {
            let (a, b) = (case.input::<f32>(0), case.input::<f32>(1));
            Ok(returning(move || Ok([qstats::$figure(cpu, a, b)?])))
        })
        .within(|_| Tolerance::ONE_PERCENT)
    };
}

pub(super) fn jobs() -> Vec<Job> {
    vec![
        // The selection peers return one element, and do not interpolate.
        Job::new("quantile", &[Floats], median)
            .within(|_| Tolerance { absolute: 1e-3, relative: 0.0 })
            .raced(),
        Job::new("mean_std", &[Floats], |cpu, case| {
            let x = case.input::<f32>(0);
            Ok(returning(move || Ok(<[f64; 2]>::from(qstats::mean_std(cpu, x)?))))
        })
        .within(|_| Tolerance::ONE_PERCENT)
        .raced(),
        of_pair!(cosine, [Floats, OtherFloats]).raced(),
        of_pair!(kld, [Weights, OtherWeights]).raced(),
        of_pair!(relative_entropy, [Weights, OtherWeights]),
        of_pair!(mse, [Floats, OtherFloats]).raced(),
        of_pair!(sqnr, [Floats, OtherFloats]),
        of_pair!(clip_rate, [Floats, OtherFloats]),
        Job::new("compare", &[Floats, OtherFloats], |cpu, case| {
            let (a, b) = (case.input::<f32>(0), case.input::<f32>(1));
            Ok(returning(move || Ok([qstats::compare(cpu, a, b)?.sqnr])))
        }),
        Job::new("summary/f32", &[Floats], |cpu, case| {
            let x = case.input::<f32>(0);
            Ok(returning(move || Ok([qstats::summary(cpu, x)?.std])))
        }),
        Job::new("summary/i8", &[Codes], |cpu, case| {
            let x = case.input::<i8>(0);
            Ok(returning(move || Ok([qstats::summary(cpu, x)?.std])))
        }),
        Job::new("sparsity", &[Relu], |cpu, case| {
            let x = case.input::<f32>(0);
            Ok(returning(move || Ok([qstats::sparsity(cpu, x)?])))
        })
        .raced(),
        Job::new("quantile/relu", &[Relu], median),
        Job::new("quantiles/tails", &[Floats], |cpu, case| {
            let x = case.input::<f32>(0);
            Ok(writing(2, move |out| Ok(qstats::quantiles(cpu, x, &[0.0001, 0.9999], out)?)))
        }),
    ]
}

fn median(cpu: Cpu, case: &Case) -> Result<BoxedCall<'_>> {
    let x = case.input::<f32>(0);
    Ok(returning(move || Ok([qstats::quantile(cpu, x, 0.5)?])))
}
