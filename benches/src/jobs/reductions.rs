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
    // Targets for the flat, middle and RGB shapes.
    let compared = [
        (sum, [1.0, 1.2], 1.2, [6.0, 1.7]),
        (reduction!("max_f32", max, Floats, f32 => f32), [1.0, 1.2], 1.2, [3.5, 2.5]),
        (reduction!("argmax_f32", argmax, Floats, f32 => u32), [1.3, 1.4], 10.0, [3.5, 2.5]),
        (reduction!("max_i8", max, Codes, i8 => i8), [1.4, 1.2], 1.7, [5.0, 3.0]),
        (mean, [1.4, 1.2], 1.7, [5.0, 3.0]),
    ];
    let others = [
        reduction!("sum_sqr_f32", sum_sqr, Floats, f32 => f32)
            .within(|_| Tolerance::ONE_PERCENT)
            .level(),
        reduction!("mean_f32", mean, Floats, f32 => f32).within(|_| Tolerance::ONE_PERCENT).level(),
        reduction!("product_f32", product, Floats, f32 => f32),
        reduction!("min_f32", min, Floats, f32 => f32).level(),
        reduction!("argmin_f32", argmin, Floats, f32 => i64).level(),
        reduction!("sum_f16", sum, F16, f16 => f32),
        reduction!("max_bf16", max, Bf16, bf16 => f32),
        reduction!("sum_i8", sum, Codes, i8 => i64).level(),
        reduction!("argmax_i8", argmax, Codes, i8 => u32).level(),
        reduction!("sum_i32", sum, Accumulators, i32 => i64).level(),
        Job::new("mean_rescaled", &[Codes], |cpu, case| {
            let (x, axis) = (case.input(0), axis(case)?);
            let (from, to) = (params(case.problem.a)?, params(case.problem.out)?);
            let run = move |out: &mut _| Ok(reduce::mean_rescaled(cpu, x, axis, from, to, out)?);
            Ok(writing(case.problem.reduced(), run))
        }),
    ];

    let mut jobs = Vec::new();
    for (job, flat, middle, rgb) in compared {
        jobs.push(shaped(&job, "flat", Layout::Flat).aiming_at(flat));
        jobs.push(shaped(&job, "middle", Layout::Middle).aiming_at([middle; 2]));
        jobs.push(shaped(&job, "rgb", Layout::Channels(3)).aiming_at(rgb));
        jobs.push(shaped(&job, "rows", Layout::Rows(49)));
    }
    jobs.extend(others.iter().map(|job| shaped(job, "flat", Layout::Flat)));
    jobs
}

fn shaped(job: &Job, variant: &str, layout: Layout) -> Job {
    let name = format!("{}/{variant}", job.name);
    Job { name, layout, is_light: layout == Layout::Flat, ..job.clone() }
}
