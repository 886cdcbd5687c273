//! The catalogue of jobs: every kernel, with its data and its shape.

pub mod calibration;
mod elementwise;
mod formats;
mod job;
mod layers;
mod reductions;
mod softmax;
mod statistics;

use anyhow::{Context, Result};
pub use job::{Job, Layout, Prepare};
use qkernels::Cpu;

use crate::worker;

/// Every job.
pub fn all() -> Vec<Job> {
    [
        calibration::jobs,
        softmax::jobs,
        elementwise::jobs,
        reductions::jobs,
        statistics::jobs,
        formats::jobs,
        layers::jobs,
    ]
    .into_iter()
    .flat_map(|family: fn() -> Vec<Job>| family())
    .collect()
}

/// Serves our jobs as a worker, so that another build of them can be raced against this one.
pub fn serve() -> Result<()> {
    let jobs = all();
    worker::serve(|case| {
        let job = jobs.iter().find(|job| job.name == case.problem.job).context("no such job")?;
        Ok(vec![("ours", (job.prepare)(Cpu::detect(), case)?)])
    })
}
