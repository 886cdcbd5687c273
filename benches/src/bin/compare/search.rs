//! The rows of the KL search: the median real tensor, and the worst input that we know.

use anyhow::Result;
use benches::call::Timed;
use benches::case::{Case, Input, Problem};
use benches::jobs::calibration::{counts_of, kl_search, literal_kl_search};
use benches::limit::reads;
use benches::results::{Row, Target, Tolerance};
use gi_intrinsics::Cpu;

use crate::Options;
use crate::peers::Peers;
use crate::race::{Field, Rival};

const MEDIAN: &str = "kl_search";
const WORST: &str = "kl_search/worst";
const LITERAL: &str = "literal search";

pub(crate) fn measure(cpu: Cpu, options: &Options, peers: &mut Peers) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    if !options.selects(WORST) {
        return Ok(rows);
    }
    let mut searches = Vec::new();
    for (name, tensor) in testkit::samples::tensors()? {
        let problem = Problem::new(MEDIAN, [1, tensor.len(), 1]);
        let case = Case { problem, inputs: vec![Input::new(&tensor)] };
        searches.push(row(cpu, &name, &counts_of(&tensor)?, |expected| {
            peers.enter(&case, |output, _| Ok(Tolerance::ONE_PERCENT.accepts(expected, output)))
        })?);
    }
    for (peer, ratio) in [(LITERAL, 800.0), ("ONNX Runtime", 10_000.0)] {
        let target = Target { peer: Some(peer), ratio };
        // Of an even number of tensors, the lower of the middle two.
        rows.push(ranked(&searches, target, MEDIAN, |count| (count - 1) / 2));
    }
    for (name, counts) in testkit::reference::hard_histograms() {
        searches.push(row(cpu, name, &counts, |_| Ok(Vec::new()))?);
    }
    rows.push(ranked(&searches, Target { peer: Some(LITERAL), ratio: 100.0 }, WORST, |_| 0));
    Ok(rows)
}

/// Races our search, the literal one and any `others`, which are given our output to check by.
fn row(
    cpu: Cpu,
    name: &str,
    counts: &[f64],
    others: impl FnOnce(&[f32]) -> Result<Vec<Rival<'static>>>,
) -> Result<Row> {
    let (mut ours, mut literal) =
        (Timed::new(kl_search(cpu, counts)), Timed::new(literal_kl_search(counts)));
    let expected = ours.first_output()?;
    let agrees = literal.first_output()? == expected;
    let mut rivals = vec![Rival { name: LITERAL.to_owned(), agrees, contender: Box::new(literal) }];
    rivals.extend(others(&expected)?);
    let field = Field { ours, limits: reads(&[bytemuck::cast_slice(counts)]), rivals };
    let row = field.race(name, counts.len(), Vec::new())?;
    eprintln!(
        "{MEDIAN} on {name}: {:.1} µs, {:.0}× the literal one",
        row.ours_ns / 1e3,
        row.peers[0].ns / row.ours_ns
    );
    Ok(row)
}

/// The search at `place(count)` among those that the target's peer could do, lowest ratio first.
fn ranked(searches: &[Row], target: Target, job: &str, place: fn(usize) -> usize) -> Row {
    let mut done: Vec<(f64, &Row)> =
        searches.iter().filter_map(|row| Some((row.ratio(target)?, row))).collect();
    done.sort_by(|a, b| a.0.total_cmp(&b.0));
    let row = if done.is_empty() { &searches[0] } else { done[place(done.len())].1 };
    let peers = row.rival(target).cloned().into_iter().collect();
    Row { job: job.to_owned(), peers, targets: vec![target], ..*row }
}
