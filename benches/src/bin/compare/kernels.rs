//! The rows of the kernels.

use anyhow::Result;
use benches::call::Timed;
use benches::case::Case;
use benches::data::Gaussians;
use benches::jobs::Job;
use benches::results::Row;
use gi_intrinsics::Cpu;

use crate::Options;
use crate::peers::Peers;
use crate::race::{Field, Rival};

/// A row for each selected job that is raced, at each selected size.
pub(crate) fn measure(cpu: Cpu, options: &Options, peers: &mut Peers) -> Result<Vec<Row>> {
    let (mut rows, mut gaussians) = (Vec::new(), Gaussians::default());
    for job in options.raced_jobs() {
        for size in options.sizes(&job) {
            rows.push(row(cpu, &job, &job.case(gaussians.of(size)), peers)?);
        }
    }
    Ok(rows)
}

/// Checks the peers' outputs against ours, then races them.
pub(crate) fn row(cpu: Cpu, job: &Job, case: &Case, peers: &mut Peers) -> Result<Row> {
    let mut ours = Timed::new((job.prepare)(cpu, case)?);
    let rivals = rivals(cpu, job, case, &ours.first_output()?, peers)?;
    let field = Field { ours, limits: job.limit.calls(case), rivals };
    field.race(&job.name, case.problem.elements())
}

/// Sets up the peers, and checks their outputs against the `expected` one.
pub(crate) fn rivals(
    cpu: Cpu,
    job: &Job,
    case: &Case,
    expected: &[f32],
    peers: &mut Peers,
) -> Result<Vec<Rival<'static>>> {
    eprintln!("{} on {} elements", job.name, case.problem.elements());
    let tolerance = job.tolerance(&case.problem);
    peers.enter(case, |output, assumed_scale| {
        let Some(scale) = assumed_scale else { return Ok(tolerance.accepts(expected, output)) };
        let mut case = case.clone();
        case.problem.a.scale = scale;
        let expected = Timed::new((job.prepare)(cpu, &case)?).first_output()?;
        Ok(tolerance.accepts(&expected, output))
    })
}
