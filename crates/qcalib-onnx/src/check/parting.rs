//! Finds the tensors at which two models part.

use std::collections::HashSet;

use qcalib_plan::fidelity::{Agreement, Closeness};
use qcalib_plan::{Result, Stage, try_map};

use super::reference::view;
use super::runs::Runs;
use crate::model::Model;
use crate::tensor::Tensor;

/// The runs in which the tensors inside the models are compared.
const TRACED_RUNS: usize = 8;
/// Tensors that agree to this many dB differ only by the order of their sums.
const SAME: f64 = 90.0;
/// A tensor is named if it is this many dB below all before it.
const DROP: f64 = 3.0;

/// Of the tensors that both models name alike, in order: the first that differs, and each that is
/// much worse than all before it, with its SQNR.
///
/// # Errors
/// If either model fails on a feed.
pub fn parting(runs: &Runs, other: &Model) -> Result<Vec<(String, f64)>> {
    let theirs: HashSet<_> = other.tensors().collect();
    let maps = runs.model().maps();
    let is_tensor = |name: &&str| !maps.contains(name);
    let names = Vec::from_iter(
        runs.model().tensors().filter(is_tensor).filter(|name| theirs.contains(name)),
    );
    let (first, second) = (runs.session(runs.model(), &names)?, runs.session(other, &names)?);
    let traced = runs.len().min(TRACED_RUNS);
    let stage = Stage::start(runs.supervisor(), "tracing", traced);
    let of_runs = try_map(0..traced, |run| {
        let feed = runs.feed(run)?;
        let wanted = runs.blame(run, runs.model(), first.run(&feed.inputs))?;
        let mut found = vec![Agreement::default(); names.len()];
        let compare = |at: usize, got: Tensor| {
            if let Some((wanted, got)) =
                view(&wanted[at]).zip(view(&got)).filter(|(a, b)| a.shape == b.shape)
            {
                let [wanted, got] = [wanted, got].map(|view| feed.padding.real_rows(view));
                found[at] = Agreement::of(runs.supervisor().cpu(), &wanted.values, &got.values);
            }
        };
        runs.blame(run, other, second.run_each(&runs.inputs_for(other, &feed), compare))?;
        stage.advance(1).map(|()| Closeness(found))
    })?;
    let mut bar = SAME;
    let is_new_low = |(name, total): (&str, Agreement)| {
        let sqnr = total.sqnr().filter(|&sqnr| sqnr < bar)?;
        bar = sqnr - DROP;
        Some((name.to_owned(), sqnr))
    };
    Ok(names.iter().copied().zip(Closeness::total(&of_runs).0).filter_map(is_new_low).collect())
}
