//! The rows of the kernels.

use anyhow::Result;
use benches::call::Timed;
use benches::case::Case;
use benches::data::Gaussians;
use benches::jobs::Job;
use benches::results::{Row, Target};
use gi_intrinsics::Cpu;

use crate::Options;
use crate::peers::Peers;
use crate::race::Field;

/// A row for each selected job that has a target, at each selected size.
pub(crate) fn measure(cpu: Cpu, options: &Options, peers: &mut Peers) -> Result<Vec<Row>> {
    let (mut rows, mut gaussians) = (Vec::new(), Gaussians::default());
    for job in options.jobs() {
        for size in options.sizes(&job) {
            let targets = job.targets(size);
            if !targets.is_empty() {
                rows.push(row(cpu, &job, &job.case(gaussians.of(size)), targets, peers)?);
            }
        }
    }
    Ok(rows)
}

/// Checks the peers' outputs against ours, then races them.
pub(crate) fn row(
    cpu: Cpu,
    job: &Job,
    case: &Case,
    targets: Vec<Target>,
    peers: &mut Peers,
) -> Result<Row> {
    eprintln!("{} on {} elements", job.name, case.problem.elements());
    let mut ours = Timed::new((job.prepare)(cpu, case)?);
    let (expected, tolerance) = (ours.first_output()?, job.tolerance(&case.problem));
    let rivals = peers.enter(case, |output, assumed_scale| {
        let Some(scale) = assumed_scale else { return Ok(tolerance.accepts(&expected, output)) };
        let mut case = case.clone();
        case.problem.a.scale = scale;
        let expected = Timed::new((job.prepare)(cpu, &case)?).first_output()?;
        Ok(tolerance.accepts(&expected, output))
    })?;
    let field = Field { ours, limits: job.limit.calls(case), rivals };
    field.race(&job.name, case.problem.elements(), targets)
}
