//! Our kernels beside themselves: on the scalar back end, at other sizes, and built downstream.

use anyhow::{Context, Result};
use benches::data::{Gaussians, LARGE};
use gi_intrinsics::{Backend, Cpu};

use crate::peers::Peers;
use crate::race::race_calls;
use crate::report::{figure, size_label, table};
use crate::{Options, kernels};

/// The least gain that a vector back end is expected to bring.
const LEAST_GAIN: f64 = 2.0;
/// The most that ten times the data may add to the time per element.
const MOST_GROWTH: f64 = 1.2;
const SHORT_LEN: usize = 16;
const MOST_SHORT_NS: f64 = 20.0;
/// The most time that a downstream build may take, as a multiple of the benchmark's.
const MOST_DOWNSTREAM: f64 = 1.1;

fn verdict(met: bool) -> String {
    if met { "met" } else { "missed" }.to_owned()
}

pub(crate) fn against_scalar(cpu: Cpu, options: &Options) -> Result<()> {
    let (scalar, mut gaussians) = (Cpu::new(Backend::Scalar)?, Gaussians::default());
    let mut lines = Vec::new();
    for job in options.jobs() {
        for size in options.sizes(&job) {
            let case = job.case(gaussians.of(size));
            let [ours, plain] =
                race_calls([(job.prepare)(cpu, &case)?, (job.prepare)(scalar, &case)?])?
                    .map(|ns| ns / case.problem.elements() as f64);
            let (gain, met) = (format!("{}×", figure(plain / ours)), plain / ours >= LEAST_GAIN);
            lines.push([
                job.name.clone(),
                size_label(size),
                figure(ours),
                figure(plain),
                gain,
                verdict(met),
            ]);
        }
    }
    let header = ["Job", "Size", &cpu.backend().to_string(), "scalar", "Gain", "At least 2×"];
    println!("Nanoseconds per element.\n\n{}", table(header, lines));
    Ok(())
}

pub(crate) fn across_sizes(cpu: Cpu, options: &Options) -> Result<()> {
    let (mut lines, mut gaussians) = (Vec::new(), Gaussians::default());
    for job in options.jobs().iter().filter(|job| job.sizes().contains(&LARGE)) {
        eprintln!("{}", job.name);
        let [large, huge] = [LARGE, 10 * LARGE].map(|size| job.case(gaussians.of(size)));
        let [large_ns, huge_ns] =
            race_calls([(job.prepare)(cpu, &large)?, (job.prepare)(cpu, &huge)?])?;
        let [large_ns, huge_ns] = [(large_ns, large), (huge_ns, huge)]
            .map(|(ns, case)| ns / case.problem.elements() as f64);
        let [short, short_verdict] = if job.is_light {
            let [ns] = race_calls([(job.prepare)(cpu, &job.case(gaussians.of(SHORT_LEN)))?])?;
            [figure(ns), verdict(ns < MOST_SHORT_NS)]
        } else {
            Default::default()
        };
        let flat = verdict(huge_ns <= MOST_GROWTH * large_ns);
        lines.push([
            job.name.clone(),
            figure(large_ns),
            figure(huge_ns),
            flat,
            short,
            short_verdict,
        ]);
    }
    let header = ["Job", "16M", "160M", "Within 20 %", "16 elements", "Under 20 ns"];
    println!("Nanoseconds per element, and per call of 16 elements.\n\n{}", table(header, lines));
    Ok(())
}

pub(crate) fn against_downstream(cpu: Cpu, options: &Options) -> Result<()> {
    let (mut peers, mut gaussians) = (Peers::start(&options.worker)?, Gaussians::default());
    let mut lines = Vec::new();
    for job in options.raced_jobs() {
        for size in options.sizes(&job) {
            let row = kernels::row(cpu, &job, &job.case(gaussians.of(size)), &mut peers)?;
            let downstream = row.rival().context("the downstream build gave another result")?.ns;
            let [ours, theirs] =
                [row.ours_ns, downstream].map(|ns| figure(ns / row.elements as f64));
            let met = verdict(downstream <= MOST_DOWNSTREAM * row.ours_ns);
            lines.push([row.job, size_label(size), ours, theirs, met]);
        }
    }
    let header = ["Job", "Size", "Benchmark", "Downstream", "Within 10 %"];
    println!("Nanoseconds per element.\n\n{}", table(header, lines));
    Ok(())
}
