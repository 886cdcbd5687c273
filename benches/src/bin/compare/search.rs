//! The rows of the KL search: the median real tensor, and the worst input that we know.

use anyhow::Result;
use benches::call::Timed;
use benches::jobs::calibration::{counts_of, kl_search, literal_kl_search};
use benches::limit::reads;
use benches::results::Row;
use gi_intrinsics::Cpu;

use crate::Options;
use crate::race::{Field, Rival};

const MEDIAN: &str = "kl_search";
const WORST: &str = "kl_search/worst";
const LITERAL: &str = "literal search";

pub(crate) fn measure(cpu: Cpu, options: &Options) -> Result<Vec<Row>> {
    if !options.selects(WORST) {
        return Ok(Vec::new());
    }
    let mut searches = Vec::new();
    for (name, tensor) in testkit::samples::tensors()? {
        searches.push(row(cpu, &name, &counts_of(&tensor)?)?);
    }
    // Of an even number of tensors, the lower of the middle two.
    let median = ranked(&searches, (searches.len() - 1) / 2, MEDIAN);
    for (name, counts) in testkit::reference::hard_histograms() {
        searches.push(row(cpu, name, &counts)?);
    }
    Ok(vec![median, ranked(&searches, 0, WORST)])
}

/// Races our search and the literal one.
fn row(cpu: Cpu, name: &str, counts: &[f64]) -> Result<Row> {
    let (mut ours, mut literal) =
        (Timed::new(kl_search(cpu, counts)), Timed::new(literal_kl_search(counts)));
    let agrees = literal.first_output()? == ours.first_output()?;
    let rivals = vec![Rival { name: LITERAL.to_owned(), agrees, contender: Box::new(literal) }];
    let field = Field { ours, limits: reads(&[bytemuck::cast_slice(counts)]), rivals };
    let row = field.race(name, counts.len())?;
    eprintln!(
        "{MEDIAN} on {name}: {:.1} µs, {:.0}× the literal one",
        row.ours_ns / 1e3,
        lead(&row)
    );
    Ok(row)
}

fn lead(row: &Row) -> f64 {
    row.peers[0].ns / row.ours_ns
}

/// The search at `place`, lowest lead first, as the row of `job`.
fn ranked(searches: &[Row], place: usize, job: &str) -> Row {
    let mut searches = Vec::from_iter(searches);
    searches.sort_by(|a, b| lead(a).total_cmp(&lead(b)));
    Row { job: job.to_owned(), ..searches[place].clone() }
}
