//! Shows the effect of a few sites alone, by computing only what depends on them.

use std::collections::{BTreeSet, HashMap, HashSet};

use qcalib_plan::fidelity::Closeness;
use qcalib_plan::{Plan, Result, Stage, Target, try_map};

use super::prepared::Prepared;
use crate::check::{Reference, in_plan};
use crate::model::Model;
use crate::tensor::Tensor;

/// The float tensors of runs that are probed together may take this much, or those of one.
const BYTES_HELD: f64 = (64 << 20) as f64;

/// For each set of sites, how close the outputs are over these runs with that set alone quantized.
pub(super) fn probe(
    prepared: &Prepared,
    reference: &Reference,
    (plan, target): (&Plan, &Target),
    sets: &[Vec<usize>],
    runs: &[usize],
) -> Result<Vec<Closeness>> {
    let frontiers = Vec::from_iter(sets.iter().map(|sites| frontier(prepared, sites, reference)));
    let names = Vec::from_iter(BTreeSet::from_iter(frontiers.iter().flatten().cloned()));
    let bytes: f64 =
        names.iter().map(|name| size_of::<f32>() as f64 * prepared.survey.values(name)).sum();
    let stage =
        Stage::start(reference.runs().supervisor(), "weighing layers", sets.len() * runs.len());
    let mut totals = vec![Closeness::default(); sets.len()];
    for together in runs.chunks((BYTES_HELD / bytes.max(1.0)).max(1.0) as usize) {
        let recorded = reference.record(together)?;
        let in_float = reference.load(&prepared.model, &[], &names)?;
        let states = try_map(&recorded, |recorded| {
            let tensors = in_float.run(recorded, Vec::new())?;
            Ok(HashMap::<&String, Tensor>::from_iter(names.iter().zip(tensors)))
        })?;
        drop(in_float);
        let found = try_map(sets.iter().zip(&frontiers), |(sites, frontier)| {
            let alone = in_plan(prepared.rewritten(&plan.only(sites), target))?;
            let alone = Model::new(alone, prepared.model.files().into());
            let (rest, free) =
                (reference.load_measured(&alone, frontier)?, reference.free_on_demand(&alone));
            let of_runs = recorded.iter().zip(&states).map(|(recorded, state)| {
                let tensors =
                    rest.run(recorded, frontier.iter().map(|name| state[name].clone()).collect())?;
                stage.advance(1)?;
                reference.compare_forced(recorded, &tensors, || free(recorded))
            });
            of_runs.collect::<Result<Vec<_>>>()
        })?;
        for (total, of_runs) in totals.iter_mut().zip(found) {
            *total = Closeness::total([&*total].into_iter().chain(&of_runs));
        }
    }
    Ok(totals)
}

/// The float tensors of the main graph that do not depend on these sites, and from which all that
/// do can be computed.
fn frontier(prepared: &Prepared, sites: &[usize], reference: &Reference) -> Vec<String> {
    let (graph, index) = (prepared.model.proto().main(), prepared.index());
    let holders: BTreeSet<_> =
        sites.iter().map(|&site| index.places[prepared.layers[site].node].in_main).collect();
    let (mut changed, mut needed) = (HashSet::new(), Vec::new());
    for (position, node) in
        graph.node.iter().enumerate().skip(holders.first().copied().unwrap_or(0))
    {
        let reads = node.reads();
        if holders.contains(&position) || reads.iter().any(|name| changed.contains(name)) {
            needed.extend(reads.into_iter().filter(|name| !changed.contains(name)));
            changed.extend(node.outputs());
        }
    }
    needed.extend(reference.measured().filter(|name| !changed.contains(name)));

    let (mut frontier, mut seen) = (BTreeSet::new(), HashSet::new());
    while let Some(name) = needed.pop() {
        match index.producer(name).filter(|_| seen.insert(name) && !reference.is_choice(name)) {
            Some(_) if prepared.survey.get(name).is_some() => {
                frontier.insert(name.to_owned());
            }
            // Shapes and masks are computed again.
            Some(maker) => needed.extend(maker.reads()),
            None => {}
        }
    }
    frontier.into_iter().collect()
}
