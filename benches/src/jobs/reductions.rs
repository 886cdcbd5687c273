//! Reductions, each in the shapes that have a path of their own.

use qkernels::{bf16, f16, reduce};

use super::job::{Job, Layout, axis, params};
use crate::call::writing;
use crate::case::Problem;
use crate::data::Data::{Accumulators, Bf16, Codes, F16, Floats};
use crate::results::Tolerance;

/// A job that applies `reduce::$kernel` to `$input` elements, and writes `$output` elements.
macro_rules! reduction {
    ($name:literal, $kernel:ident, $data:expr, $input:ty => $output:ty) => {
        Job::new($name, &[$data], |cpu, case| {
            let (x, axis) = (case.input::<$input>(0), axis(case)?);
            let run = move |out: &mut [$output]| Ok(reduce::$kernel(cpu, x, axis, out)?);
            Ok(writing(case.problem.reduced(), run))
        })
    };
}

pub(super) fn jobs() -> Vec<Job> {
    let sum_error =
        |problem: &Problem| Tolerance { absolute: 1e-5 * problem.shape[1] as f32, relative: 0.0 };
    let sum = reduction!("sum_f32", sum, Floats, f32 => f32).within(sum_error);
    let mean = reduction!("mean_i8", mean, Codes, i8 => i8).within(|_| Tolerance::WITHIN_ONE);
    let compared = [
        sum,
        reduction!("max_f32", max, Floats, f32 => f32),
        reduction!("argmax_f32", argmax, Floats, f32 => u32),
        reduction!("max_i8", max, Codes, i8 => i8),
        mean,
    ];
    let others = [
        reduction!("sum_sqr_f32", sum_sqr, Floats, f32 => f32)
            .within(|_| Tolerance::ONE_PERCENT)
            .raced(),
        reduction!("mean_f32", mean, Floats, f32 => f32).within(|_| Tolerance::ONE_PERCENT).raced(),
        reduction!("product_f32", product, Floats, f32 => f32),
        reduction!("min_f32", min, Floats, f32 => f32).raced(),
        reduction!("argmin_f32", argmin, Floats, f32 => i64).raced(),
        reduction!("sum_f16", sum, F16, f16 => f32),
        reduction!("max_bf16", max, Bf16, bf16 => f32),
        reduction!("sum_i8", sum, Codes, i8 => i64).raced(),
        reduction!("argmax_i8", argmax, Codes, i8 => u32).raced(),
        reduction!("sum_i32", sum, Accumulators, i32 => i64).raced(),
        Job::new("mean_rescaled", &[Codes], |cpu, case| {
            let (x, axis) = (case.input(0), axis(case)?);
            let (from, to) = (params(case.problem.a)?, params(case.problem.out)?);
            let run = move |out: &mut _| Ok(reduce::mean_rescaled(cpu, x, axis, from, to, out)?);
            Ok(writing(case.problem.reduced(), run))
        }),
    ];

    let mut jobs = Vec::new();
    for job in compared {
        jobs.push(shaped(&job, "flat", Layout::Flat).raced());
        jobs.push(shaped(&job, "middle", Layout::Middle).raced());
        jobs.push(shaped(&job, "rgb", Layout::Channels(3)).raced());
        jobs.push(shaped(&job, "rows", Layout::Rows(49)));
    }
    jobs.extend(others.iter().map(|job| shaped(job, "flat", Layout::Flat)));
    jobs
}

fn shaped(job: &Job, variant: &str, layout: Layout) -> Job {
    let name = format!("{}/{variant}", job.name);
    Job { name, layout, is_light: layout == Layout::Flat, ..job.clone() }
}
